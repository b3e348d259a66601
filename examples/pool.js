// Two lanes share a pool that a config file sizes, and a heartbeat always finds a connection.
//
//   node examples/pool.js                               on a stand-in, with no database
//   DATABASE_URL=postgres://... node examples/pool.js   on PostgreSQL, where it only sleeps
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'flyball';
import { applyConfig, loadConfig } from 'flyball/config';
import { checkServerLimit, linkPool } from 'flyball/pool';

async function postgres(size) {
  const { default: pg } = await import('pg');
  const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: size });
  await checkServerLimit(pool, { replicas: 2 });
  return { pool, query: (ms) => pool.query('select pg_sleep($1)', [ms / 1000]), end: () => pool.end() };
}

// Any pool can be linked that gives its size and its usage.
function standIn(size) {
  let inUse = 0;
  async function query(ms) {
    if (inUse === size) throw new Error('No connection is free.');
    inUse++;
    await sleep(ms);
    inUse--;
  }
  return { pool: { size, usage: () => ({ inUse, waiters: 0 }) }, query, end() {} };
}

const config = loadConfig(new URL('pool.ini', import.meta.url));
const controller = applyConfig(config);
controller.on('notice', ({ message }) => console.log(message));

const database = process.env.DATABASE_URL ? await postgres(config.poolSize) : standIn(config.poolSize);
const pool = linkPool(database.pool, { name: 'main', heartbeatMs: 500 });
const orders = createLimiter({ name: 'orders', pool });
const reports = createLimiter({ name: 'reports', pool });

try {
  createLimiter({ name: 'one-too-many', concurrency: 1, pool });
} catch (error) {
  console.log(`${error.message}\n`);
}

const heartbeats = [];
const timer = setInterval(() => heartbeats.push(database.query(0)), 100);
const results = await Promise.all([
  ...Array.from({ length: 300 }, () => orders.run(() => database.query(50))),
  ...Array.from({ length: 30 }, () => reports.run(() => Promise.all([database.query(150), database.query(150)]))),
]);
clearInterval(timer);
await Promise.all(heartbeats);
console.log(`${results.length} tasks finished, and ${heartbeats.length} heartbeats were answered.`);

await controller.close();
await database.end();
