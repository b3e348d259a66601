// An ordinary pg-boss handler that finds its own concurrency, within the pool that it queries through.
// It needs PostgreSQL, in which it leaves the schema `pgboss`, and `npm install pg pg-boss`.
//
//   DATABASE_URL=postgres://postgres@127.0.0.1/postgres node examples/pg-boss.js
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { workPgBoss } from 'flyball/pg-boss';
import { linkPool } from 'flyball/pool';
import pg from 'pg';
import { PgBoss } from 'pg-boss';

const JOBS = 500;
const connectionString = process.env.DATABASE_URL ?? 'postgres://postgres@127.0.0.1/postgres';
const database = new pg.Pool({ connectionString, max: 25 });
const boss = new PgBoss({ connectionString });
await boss.start();

const queue = `flyball-example-${randomUUID()}`;
await boss.createQueue(queue);
await boss.insert(
  queue,
  Array.from({ length: JOBS }, (_, id) => ({ data: { id } })),
);

let processed = 0;
async function handler([job]) {
  await database.query('select pg_sleep(0.05), $1::int', [job.data.id]);
  processed++;
}

// Was: await boss.work(queue, { localConcurrency: 5 }, handler)
const worker = workPgBoss(boss, queue, { concurrency: 5, mode: 'enforce', pool: linkPool(database) }, handler);

while (processed < JOBS) {
  await sleep(500);
  const { limit, boundBy } = worker.snapshot();
  console.log(`${processed} processed, limit ${limit}, bound by ${boundBy}`);
}

await worker.close();
await boss.deleteQueue(queue);
await boss.stop();
await database.end();
