import knex from 'knex';
import mysql from 'mysql2';
import pg from 'pg';
import { expect, test } from 'vitest';
import { checkServerLimit, linkPool } from '../../src/integrations/pool/index.ts';
import { FakePool, thrownBy } from './support.ts';

// None of these pools connects until it is asked to.

test.each([
  ['pg', () => new pg.Pool({ max: 23 })],
  ['pg, sized from the environment', () => new pg.Pool({ max: '23' })],
  ['mysql2', () => mysql.createPool({ connectionLimit: 23 })],
  ['mysql2/promise', () => mysql.createPool({ connectionLimit: 23 }).promise()],
  ['knex', () => knex({ client: 'pg', connection: {}, pool: { min: 0, max: 23 } })],
  ['knex on a pg pool', () => knex({ client: 'pg', connectionPool: new pg.Pool({ max: 23 }) })],
])('%s is known by its shape', (_name, create) => {
  expect(linkPool(create()).snapshot()).toMatchObject({ size: 23, inUse: 0, waiters: 0, utilisation: 0 });
});

test('every handle on one pool has the same budget', () => {
  const [pgPool, mysqlPool] = [new pg.Pool(), mysql.createPool({})];
  const db = knex({ client: 'pg', connection: {} });
  expect(linkPool(mysqlPool.promise()).budget).toBe(linkPool(mysqlPool).budget);
  expect(linkPool(knex({ client: 'pg', connectionPool: pgPool })).budget).toBe(linkPool(pgPool).budget);
  expect(linkPool(db.withUserParams({})).budget).toBe(linkPool(db).budget);
  expect(linkPool(new pg.Pool()).budget).not.toBe(linkPool(pgPool).budget);
});

test('linking often adds one listener', () => {
  const pool = new pg.Pool();
  for (let count = 0; count < 20; count++) linkPool(pool);
  expect(pool.listenerCount('acquire')).toBe(1);
});

test.each([
  [undefined, /but got undefined/],
  [new pg.Client(), /but got a value of type Client/],
  [Promise.resolve(), /of type Promise/],
  [mysql.createPool({ connectionLimit: 0 }), /Give it a connectionLimit/],
  [new FakePool(Infinity), /size must be a whole number/],
])('what is no bounded pool is refused (%#)', (pool, message) => {
  expect(() => linkPool(pool)).toThrow(message);
});

test('a connection string is refused without being repeated', () => {
  expect(thrownBy(() => linkPool('postgres://app:hunter2@127.0.0.1/app')).message).not.toContain('hunter2');
});

test('the server check refuses a pool that it cannot ask', async () => {
  await expect(checkServerLimit(new FakePool(10))).rejects.toThrow(/Give it the option query/);
  await expect(checkServerLimit(mysql.createPool({}))).rejects.toThrow(/PostgreSQL only/);
  await expect(checkServerLimit(knex({ client: 'mysql2', connection: {} }))).rejects.toThrow(/PostgreSQL only/);
  await expect(checkServerLimit(new FakePool(10), { replicas: 0 })).rejects.toThrow(/replicas must be/);
});
