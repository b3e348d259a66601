import knex from 'knex';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../../servers/postgres.ts';
import { checkServerLimit } from '../../../src/integrations/pool/index.ts';

let server;
beforeAll(async () => {
  server = await startPostgres({ settings: { max_connections: 23, superuser_reserved_connections: 3 } });
  await server.query('create role app login; create role "Small Role" login connection limit 5');
  await server.query('create database small connection limit 7');
});
afterAll(() => server?.stop());

function poolOf(max, overrides) {
  const pool = new pg.Pool({ ...server.connection, user: 'app', max, ...overrides });
  onTestFinished(() => (pool.ending ? undefined : pool.end()));
  return pool;
}

const othersHaveLeft = () =>
  expect
    .poll(async () => (await server.query('select sum(numbackends)::int as open from pg_stat_database')).rows[0].open)
    .toBe(1);

test.each([
  ['max_connections', 20, {}, /raise max_connections to 24/],
  ['role', 5, { user: 'Small Role' }, /ALTER ROLE "Small Role" CONNECTION LIMIT 6/],
  ['database', 7, { database: 'small' }, /ALTER DATABASE small CONNECTION LIMIT 8/],
])('%s: the check and the server both allow exactly %i', async (limitedBy, allowed, login, fix) => {
  const [fits, tooLarge] = [poolOf(allowed, login), poolOf(allowed + 1, login)];
  expect(await checkServerLimit(fits)).toMatchObject({ needed: allowed, allowed, limitedBy });
  await expect(checkServerLimit(tooLarge)).rejects.toMatchObject({
    code: 'FLYBALL_SERVER_LIMIT',
    message: expect.stringMatching(fix),
  });
  await Promise.all([fits.end(), tooLarge.end()]);
  await othersHaveLeft();

  const [pool, clients] = [poolOf(allowed + 1, login), []];
  try {
    // A backend that is leaving may hold its place a moment longer.
    while (clients.length < allowed) await expect.poll(async () => clients.push(await pool.connect())).toBeTruthy();
    await expect(pool.connect()).rejects.toMatchObject({ code: '53300' });
  } finally {
    for (const client of clients) client.release();
  }
  await pool.end();
  await expect.poll(() => server.query('select 1')).toBeTruthy();
  await othersHaveLeft();
});

test('replicas multiply, and the error gives each fix', async () => {
  const pool = poolOf(10);
  expect(await checkServerLimit(pool, { replicas: 2 })).toMatchObject({ needed: 20, allowed: 20 });
  await expect(checkServerLimit(pool, { replicas: 3 })).rejects.toThrow(
    [
      'A pool of 10 × 3 replicas needs 30 connections, but PostgreSQL allows 20 (max_connections is 23, of which 3 are reserved).',
      'Do one of these:',
      "  - lower the pool's size to 6 or less",
      '  - run at most 2 replicas',
      '  - raise max_connections to 33 or more',
    ].join('\n'),
  );
});

test("a superuser is exempt from the database's limit", async () => {
  const pool = poolOf(20, { user: 'postgres', database: 'small' });
  expect(await checkServerLimit(pool)).toMatchObject({ allowed: 20, limitedBy: 'max_connections' });
});

test('knex and a custom pool can be checked', async () => {
  const db = knex({ client: 'pg', connection: { ...server.connection, user: 'Small Role' }, pool: { min: 0, max: 4 } });
  onTestFinished(() => db.destroy());
  expect(await checkServerLimit(db)).toMatchObject({ needed: 4, allowed: 5 });
  const custom = { size: 9, usage: () => ({ inUse: 0, waiters: 0 }) };
  expect(await checkServerLimit(custom, { query: (sql) => server.query(sql) })).toMatchObject({
    needed: 9,
    allowed: 20,
  });
});

test('a server that refuses us is told apart from a limit', async () => {
  await expect(checkServerLimit(poolOf(5, { user: 'nobody' }))).rejects.toMatchObject({
    code: 'FLYBALL_SERVER_LIMIT_UNKNOWN',
    message: expect.stringContaining('role "nobody" does not exist'),
  });
});
