import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../../servers/postgres.ts';
import { createController, createLimiter } from '../../../src/index.ts';
import { feed } from '../../support/world.ts';

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

/** Keeps a backlog of one query going through an `enforce` limiter, in a process that always has room. */
function work(sql, { user = 'postgres', ...options } = {}) {
  const pool = new pg.Pool({ ...server.connection, user, max: 64 });
  const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const limiter = createLimiter({ mode: 'enforce', controller, maxConcurrency: 64, ...options });
  const decisions = [];
  controller.on('decision', (decision) => decisions.push(decision));
  const flow = feed(limiter, 100, () => pool.query(sql));
  onTestFinished(async () => {
    flow.stopped = true;
    await limiter.close();
    await pool.end();
  });
  return { limiter, decisions };
}

test('the limit rises for queries that only wait', async () => {
  const { limiter } = work('select pg_sleep(0.5)', { concurrency: 4 });
  await expect.poll(() => limiter.snapshot().limit, { timeout: 180_000 }).toBeGreaterThanOrEqual(32);
});

test('the limit falls for queries that queue on one lock', async () => {
  const { limiter } = work('select pg_advisory_xact_lock(1), pg_sleep(0.01)', { concurrency: 40 });
  await expect.poll(() => limiter.snapshot().limit, { timeout: 180_000 }).toBeLessThanOrEqual(8);
});

test('refused connections bring the limit down to what the role may open', async () => {
  await server.query('create role few login connection limit 5');
  const { decisions } = work('select pg_sleep(0.2)', { user: 'few' });
  await expect.poll(() => decisions.some(({ to, reason }) => to <= 5 && reason.includes('fail'))).toBe(true);
});
