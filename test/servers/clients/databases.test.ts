import { Redis } from 'ioredis';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../../servers/postgres.ts';
import { startRedis } from '../../../servers/redis.ts';
import { freePort, LOOPBACK } from '../../../servers/support/index.ts';
import { load, silentPort, verdictOf } from './support.ts';

const [{ MongoClient }, { createClient }] = await Promise.all([load('mongodb'), load('redis')]);
const host = LOOPBACK;
const ignore = () => {};
const outcomeOf = async (call) => (await verdictOf(call)).outcome;

function ioredis(options) {
  const client = new Redis({ host, ...options }).on('error', ignore);
  onTestFinished(() => client.disconnect());
  return client;
}

function mysqlBeyondItsPool(port, options) {
  const pool = mysql.createPool({ host, port, connectionLimit: 1, ...options });
  return Promise.race([1, 2, 3].map(() => pool.query('select 1')));
}

test.each([
  ["pg's connect timeout", (port) => new pg.Client({ host, port, connectionTimeoutMillis: 50 }).connect()],
  ["mysql2's queueLimit", (port) => mysqlBeyondItsPool(port, { queueLimit: 1 })],
  ['mysql2 with no waiting allowed', (port) => mysqlBeyondItsPool(port, { waitForConnections: false })],
  ['mongodb', (port) => MongoClient.connect(`mongodb://${host}:${port}`, { serverSelectionTimeoutMS: 100 })],
  ["ioredis's commandTimeout", (port) => ioredis({ port, commandTimeout: 50 }).get('a')],
])('a server that never answers: %s', async (_, call) => {
  const port = await silentPort();
  expect(await outcomeOf(() => call(port))).toBe('overload');
});

test.each([
  ['ioredis, out of retries', (port) => ioredis({ port, maxRetriesPerRequest: 0 }).get('a')],
  ['ioredis, not reconnecting', (port) => ioredis({ port, retryStrategy: () => null }).get('a')],
  ['ioredis, with no offline queue', (port) => ioredis({ port, enableOfflineQueue: false }).get('a')],
  [
    'redis, with no offline queue',
    (port) => {
      const client = createClient({ socket: { host, port }, disableOfflineQueue: true }).on('error', ignore);
      client.connect().catch(ignore);
      onTestFinished(() => client.destroy());
      return client.get('a');
    },
  ],
])('a server that is down: %s', async (_, call) => {
  const port = await freePort();
  expect(await outcomeOf(() => call(port))).toBe('overload');
});

test('Redis out of memory', async () => {
  const server = await startRedis();
  onTestFinished(() => server.stop());
  const client = ioredis(server.connection);
  await client.config('SET', 'maxmemory', '1');
  expect(await outcomeOf(() => client.set('a', 'b'))).toBe('overload');
});

test("PostgreSQL's timeouts, a cancelled query and bad data", async () => {
  const server = await startPostgres();
  const holder = new pg.Client(server.connection);
  onTestFinished(() => holder.end().then(() => server.stop()));
  await holder.connect();
  await holder.query('select pg_advisory_lock(1)');
  const verdictFor = (sql) => verdictOf(() => server.query(sql));

  expect((await verdictFor('set statement_timeout = 50; select pg_sleep(5)')).outcome).toBe('overload');
  expect((await verdictFor('set lock_timeout = 50; select pg_advisory_lock(1)')).outcome).toBe('overload');
  expect((await verdictFor('select pg_cancel_backend(pg_backend_pid()), pg_sleep(5)')).outcome).toBe('ignore');
  expect(await verdictFor(`select 'x'::int`)).toEqual({ outcome: 'failure', unrelatedToLoad: true });
});
