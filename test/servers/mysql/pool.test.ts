import knex from 'knex';
import mysql from 'mysql2/promise';
import { afterAll, beforeAll, describe } from 'vitest';
import { startMysql } from '../../../servers/mysql.ts';
import { knexDriver, showTheLink } from '../../pool/on-a-server.ts';

let server;
beforeAll(async () => {
  server = await startMysql();
});
afterAll(() => server?.stop());

const drivers = {
  mysql2(connectionLimit) {
    const pool = mysql.createPool({ ...server.connection, connectionLimit });
    async function use(work) {
      const connection = await pool.getConnection();
      try {
        return await work((sql) => connection.query(sql));
      } finally {
        connection.release();
      }
    }
    return { pool, use, end: () => pool.end() };
  },
  knex: (max) =>
    knexDriver(
      knex({ client: 'mysql2', connection: { ...server.connection }, pool: { min: 0, max }, log: { warn() {} } }),
    ),
};

describe.each(Object.entries(drivers))('%s', (_name, open) => {
  showTheLink({ server: () => server, open, sleep: (seconds) => `select sleep(${seconds})` });
});
