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
