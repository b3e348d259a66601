import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../../servers/postgres.ts';

test('the launcher applies settings, and restarts a killed server on the same data', async () => {
  const server = await startPostgres({ settings: { max_connections: 25 } });
  onTestFinished(() => server.stop());
  await server.query('set synchronous_commit = on; create table kept as select 7 as value');

  await server.kill();
  await expect(server.query('select 1')).rejects.toMatchObject({ code: 'ECONNREFUSED' });

  await server.restart();
  const { rows } = await server.query(`select value, current_setting('max_connections') as max from kept`);
  expect(rows).toEqual([{ value: 7, max: '25' }]);
});

test('stopping lets a client that is still leaving leave', async () => {
  const server = await startPostgres();
  const client = new pg.Client(server.connection);
  const errors = [];
  await client.on('error', (error) => errors.push(error)).connect();

  await Promise.all([client.query('select pg_sleep(0.3)').finally(() => client.end()), server.stop()]);
  expect(errors).toEqual([]);
});
