import type pg from 'pg';

const ACCOUNTS = 100_000;
const HOT_ROWS = 4;

export const SCHEMA = `
  create table accounts (id int primary key, balance int not null) with (fillfactor = 70);
  insert into accounts select id, 0 from generate_series(1, ${ACCOUNTS}) as id;
  create table counters (id int primary key, hits int not null);
  insert into counters select id, 0 from generate_series(1, ${HOT_ROWS}) as id;
  analyze`;

export type Workload = (pool: pg.Pool) => Promise<unknown>;

const anyOf = (count: number): number => 1 + Math.floor(Math.random() * count);

async function inTransaction(pool: pg.Pool, work: (client: pg.PoolClient) => Promise<void>): Promise<void> {
  const client = await pool.connect();
  try {
    await client.query('begin');
    await work(client);
    await client.query('commit');
    client.release();
  } catch (error) {
    client.release(true);
    throw error;
  }
}

/** Bound in turn by CPU, by locks and by nothing but the pool, so each has a very different best limit. */
export const WORKLOADS = {
  'select and update': (pool) =>
    inTransaction(pool, async (client) => {
      const id = anyOf(ACCOUNTS);
      await client.query('select balance from accounts where id = $1', [id]);
      await client.query('update accounts set balance = balance + 1 where id = $1', [id]);
    }),
  'hot rows': (pool) =>
    inTransaction(pool, async (client) => {
      await client.query('update counters set hits = hits + 1 where id = $1', [anyOf(HOT_ROWS)]);
      await client.query('select pg_sleep(0.005)');
    }),
  sleep: (pool) => pool.query('select pg_sleep(0.05)'),
} satisfies Record<string, Workload>;
