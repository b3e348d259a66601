import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type Postgres, startPostgres } from '../../servers/postgres.ts';
import { LOOPBACK } from '../../servers/support/index.ts';

const ROWS = 100_000;
const BATCH = 500;
/** What the job spends on a batch outside the database. */
const PREPARE_MS = 20;

export const SCHEMA = `
  create table users (id int primary key, email text, note text) with (fillfactor = 50);
  insert into users select id, 'User' || id || '@example.com' from generate_series(1, ${ROWS}) id;
  create table heartbeat (at float8); insert into heartbeat values (0);`;

export interface Case {
  readonly name: string;
  readonly max: number;
  read(): Promise<number>;
  stop(): Promise<unknown>;
}

let batches = 0;

export async function writeBatch(pool: pg.Pool): Promise<void> {
  const from = (batches++ * BATCH) % ROWS;
  await sleep(PREPARE_MS);
  await pool.query('update users set note = md5(email || $1) where id > $1::int and id <= $2', [from, from + BATCH]);
}

/** Users' queries come 200 a second, and the reading is their p99 in ms since the last reading. */
export async function foregroundP99({ connection }: Postgres): Promise<Case> {
  const pool = new pg.Pool({ ...connection, max: 20, idleTimeoutMillis: 0 });
  let times: number[] = [];
  const timer = setInterval(() => {
    const startedAt = performance.now();
    const query = pool.query('update users set email = email where id = $1', [Math.ceil(Math.random() * ROWS)]);
    void query.then(() => times.push(performance.now() - startedAt));
  }, 5);
  async function read(): Promise<number> {
    const sorted = times.toSorted((a, b) => a - b);
    times = [];
    return sorted[Math.ceil(0.99 * sorted.length) - 1] ?? 0;
  }
  return { name: 'foreground p99', max: 20, read, stop: async () => [clearInterval(timer), await pool.end()] };
}

/** The bytes a second that reach the replica. A few writers fill it. */
const LINK_BYTES = 8e6;

async function* throttled(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let freeAt = 0;
  for await (const chunk of chunks) {
    freeAt = Math.max(freeAt, performance.now() - 20) + (1000 * chunk.length) / LINK_BYTES;
    if (freeAt > performance.now()) await sleep(freeAt - performance.now());
    yield chunk;
  }
}

/** A streaming replica behind a slow link. The reading is the age in seconds of the last heartbeat that it has applied. */
export async function replicaLag(primary: Postgres): Promise<Case> {
  const link = createServer((replica) => {
    const source = connect(primary.connection.port, LOOPBACK);
    Promise.all([pipeline(replica, source), pipeline(source, throttled, replica)]).catch(() => {});
  }).listen(0, LOOPBACK);
  await once(link, 'listening');
  const server = await startPostgres({ replicaOf: (link.address() as AddressInfo).port });
  const [writer, reader] = [new pg.Pool({ ...primary.connection, max: 1 }), new pg.Pool(server.connection)];
  const timer = setInterval(() => void writer.query('update heartbeat set at = $1', [Date.now()]), 100);
  const read = async (): Promise<number> =>
    (Date.now() - (await reader.query('select at from heartbeat')).rows[0].at) / 1000;
  async function stop(): Promise<void> {
    clearInterval(timer);
    await Promise.all([writer.end(), reader.end()]);
    await server.stop();
    link.close();
  }
  return { name: 'replica lag', max: 2, read, stop };
}
