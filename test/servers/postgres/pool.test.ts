import knex from 'knex';
import pg from 'pg';
import { afterAll, beforeAll, describe } from 'vitest';
import { startPostgres } from '../../../servers/postgres.ts';
import { knexDriver, showTheLink } from '../../pool/on-a-server.ts';

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());

// A killed server makes pg emit errors beside rejecting its queries.
const ignore = () => {};

const drivers = {
  pg(max) {
    const pool = new pg.Pool({ ...server.connection, max });
    pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
    async function use(work) {
      const client = await pool.connect();
      let failure;
      try {
        return await work((sql) => client.query(sql));
      } catch (error) {
        failure = error;
        throw error;
      } finally {
        client.release(failure);
      }
    }
    return { pool, use, end: () => pool.end() };
  },
  knex: (max) =>
    knexDriver(knex({ client: 'pg', connection: server.connection, pool: { min: 0, max }, log: { warn: ignore } })),
};

describe.each(Object.entries(drivers))('%s', (_name, open) => {
  showTheLink({ server: () => server, open, sleep: (seconds) => `select pg_sleep(${seconds})` });
});
