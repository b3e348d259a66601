import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { LATEST_PG_BOSS, schemaOf, startBoss } from '../../../servers/pg-boss.ts';
import { startPostgres } from '../../../servers/postgres.ts';
import { npmPackages } from '../../../servers/support/index.ts';
import { createController } from '../../../src/index.ts';
import { workPgBoss } from '../../../src/queues/pg-boss/index.ts';
import { linkPool } from '../../../src/integrations/pool/index.ts';
import { range } from '../../conformance/suite.ts';
import { FULL } from '../../support/full.ts';
import { httpError, never } from '../../support/world.ts';
import { runExample } from '../support.ts';

let postgres;
let serial = 0;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

async function setUp(version, context, { jobs, queueOptions, sendOptions = () => ({}), bossOptions }) {
  const boss = await startBoss(version, { ...postgres.connection, supervise: false, ...bossOptions });
  context.onTestFinished(() => boss.stop({ graceful: false }));
  const name = `queue-${serial++}`;
  await boss.createQueue(name, queueOptions);
  for (const id of range(jobs)) await boss.send(name, { id }, sendOptions(id));
  const controller = createController();
  const warnings = [];
  controller.on('warning', ({ code }) => warnings.push(code));
  const select = `SELECT state, retry_count, output FROM ${schemaOf(version)}.job WHERE name = '${name}' ORDER BY created_on`;
  const rows = async () => (await postgres.query(select)).rows;
  return {
    boss,
    name,
    warnings,
    rows,
    states: async () => (await rows()).map(({ state }) => state),
    work: (options, handler) =>
      workPgBoss(boss, name, { controller, pollingIntervalSeconds: 0.5, ...options }, handler),
  };
}

const all = (count, state) => range(count).map(() => state);

// Each end of each major, and one between.
const OLDER = FULL ? ['10.0.0', '10.4.2', '11.0.0', '11.1.2', '12.0.0', '12.20.0'] : [];
describe.concurrent.for([...OLDER, LATEST_PG_BOSS])('pg-boss %s', (version) => {
  const check = (title, body) =>
    test(title, { concurrent: !FULL }, (context) => body((queue) => setUp(version, context, queue), context));

  check('records outputs and failures as its own worker does', async (start, { expect }) => {
    const { work, rows } = await start({ jobs: 2, sendOptions: () => ({ retryLimit: 1 }) });
    work({}, ([{ data }]) => (data.id === 0 ? { total: 42 } : Promise.reject(new Error('no'))));
    await expect.poll(rows).toMatchObject([
      { state: 'completed', retry_count: 0, output: { total: 42 } },
      { state: 'failed', retry_count: 1, output: { message: 'no' } },
    ]);
  });

  check('spaces the attempts of a job by the polling interval, as its own worker does', async (start, { expect }) => {
    const { work, states } = await start({ jobs: 20, sendOptions: () => ({ retryLimit: 2, retryDelay: 0 }) });
    const starts = [];
    work({ concurrency: 2 }, ([{ data, startedOn }]) => {
      starts.push({ id: data.id, at: Number(startedOn) });
      if (data.id === 0) throw new Error('no');
    });
    await expect.poll(states).toEqual(['failed', ...all(19, 'completed')]);
    const [first, second, third] = starts.filter(({ id }) => id === 0).map(({ at }) => at);
    // A `Date` drops the database's microseconds.
    expect(Math.min(second - first, third - second)).toBeGreaterThanOrEqual(499);
  });

  check('leaves no job active whose result cannot be stored', async (start, { expect }) => {
    const { work, rows, warnings } = await start({ jobs: 3, sendOptions: () => ({ retryLimit: 0 }) });
    const results = [() => ({ text: '\0' }), () => Promise.reject(new Error('\0')), () => ({ total: 1n })];
    work({}, ([{ data }]) => results[data.id]());
    // Some releases store a BigInt as text.
    const ended = { state: expect.stringMatching(/failed|completed/) };
    await expect.poll(rows).toMatchObject([ended, { state: 'failed' }, ended]);
    expect(warnings).toEqual([]);
  });

  check('settles each job by its own result, with perJobResults', async (start, { expect }) => {
    const { work, rows } = await start({ jobs: 4, sendOptions: () => ({ retryLimit: 1 }) });
    const statuses = ['completed', 'failed', 'deadletter'];
    work({ batchSize: 4, perJobResults: true }, (jobs) =>
      jobs.map(({ id, data }) => ({ id, status: statuses[data.id], output: data })),
    );
    await expect.poll(rows).toMatchObject([
      { state: 'completed', retry_count: 0, output: { id: 0 } },
      { state: 'failed', retry_count: 1, output: { id: 1 } },
      { state: 'failed', retry_count: 0, output: { id: 2 } },
      { state: 'failed', retry_count: 1, output: { message: 'no disposition returned by handler' } },
    ]);
  });

  check('gives batches, and keeps to the pool that handlers use', async (start, { expect, onTestFinished }) => {
    const { work, states } = await start({ jobs: 30 });
    const pool = new pg.Pool({ ...postgres.connection, max: 4 });
    onTestFinished(() => pool.end());
    const sizes = [];
    let waited = 0;
    work({ batchSize: 3, mode: 'enforce', pool: linkPool(pool, { safetyMargin: 1 }) }, async (jobs) => {
      sizes.push(jobs.length);
      waited += pool.totalCount - pool.idleCount >= 3;
      await pool.query('select pg_sleep(0.03)');
    });
    await expect.poll(states).toEqual(all(30, 'completed'));
    expect([sizes, waited]).toEqual([all(10, 3), 0]);
  });

  check('lets no late report settle another attempt', async (start, { expect }) => {
    const { boss, name, work, rows } = await start({ jobs: 2, sendOptions: () => ({ retryLimit: 5 }) });
    let open;
    const opened = new Promise((resolve) => (open = resolve));
    const ids = [];
    const worker = work({ concurrency: 2 }, async ([{ id, data }]) => {
      ids.push(id);
      await opened;
      if (data.id === 1) throw new Error('late');
    });
    await expect.poll(() => ids.length).toBe(2);
    const closed = worker.close();
    await boss.fail(name, ids, 'expired');
    await expect.poll(async () => (await boss.fetch(name, { batchSize: 2 })).length).toBe(2);
    open();
    await closed;
    expect(await rows()).toMatchObject(all(2, { state: 'active', retry_count: 1 }));
  });

  check('uses no retry in an outage, or for a job that a stop cuts short', async (start, { expect }) => {
    const { boss, name, work, rows, warnings } = await start({ jobs: 4, sendOptions: () => ({ retryLimit: 1 }) });
    const calls = [];
    const handler = ([{ data }]) =>
      calls.push(data.id) <= 5 ? Promise.reject(httpError(503)) : data.id < 3 || never();
    work({ outageGraceMs: 600_000 }, handler);
    await expect.poll(() => calls.length).toBe(9);
    await boss.stop({ timeout: 100 });
    expect((await rows()).map(({ state, retry_count }) => `${state} ${retry_count}`)).toEqual([
      'completed 1',
      'completed 0',
      'completed 0',
      'retry 0',
    ]);
    await boss.start();
    expect(await boss.fetch(name, { includeMetadata: true })).toMatchObject([{ retryCount: 0 }]);
    expect(warnings).toEqual(['FLYBALL_JOB_POSTPONED']);
  });

  check('fails a job with no retries that a stop cuts short, as its own worker does', async (start, { expect }) => {
    for (const isOurs of [false, true]) {
      const { boss, name, work, states } = await start({ jobs: 1, sendOptions: () => ({ retryLimit: 0 }) });
      let calls = 0;
      const handler = () => (calls++, sleep(5000));
      await (isOurs ? work({}, handler) : boss.work(name, handler));
      await expect.poll(() => calls).toBe(1);
      await boss.stop({ timeout: 1000 });
      await expect.poll(states).toEqual(['failed']);
    }
  });

  check('tells a database that is away from an empty queue', async (start, { expect, onTestFinished }) => {
    const pool = new pg.Pool(postgres.connection);
    let isAway = false;
    const db = { executeSql: (...args) => (isAway ? Promise.reject(new Error('away')) : pool.query(...args)) };
    onTestFinished(() => pool.end());
    const { work, warnings, states } = await start({ jobs: 1, bossOptions: { db } });
    isAway = true;
    const worker = work({}, () => {});
    await expect.poll(() => warnings).toContain('FLYBALL_POLL_FAILED');
    expect(worker.snapshot().polls.empty).toBe(0);
    isAway = false;
    await expect.poll(states).toEqual(['completed']);
  });

  check("keeps a singleton queue's policy, and does not take its refusals for errors", async (start, { expect }) => {
    const { work, states, warnings } = await start({ jobs: 6, queueOptions: { policy: 'singleton' } });
    const inFlight = new Set();
    const worker = work({ concurrency: 4 }, () => sleep(20).then(() => inFlight.add(worker.snapshot().inFlight)));
    await expect.poll(states).toEqual(all(6, 'completed'));
    expect([[...inFlight], warnings]).toEqual([[1], []]);
  });
});

describe.concurrent('the latest release', () => {
  test('gets heartbeats, and a job that was taken away is aborted', async (context) => {
    const { boss, name, work } = await setUp(LATEST_PG_BOSS, context, {
      jobs: 1,
      queueOptions: { heartbeatSeconds: 10 },
    });
    let job;
    work({ heartbeatRefreshSeconds: 0.2 }, ([given]) => ((job = given), never()));
    const beatAfterMs = async () => (await boss.getJobById(name, job.id)).heartbeatOn - job.startedOn;
    await context.expect.poll(beatAfterMs).toBeGreaterThan(0);
    context.expect(job.signal.aborted).toBe(false);
    await boss.cancel(name, job.id);
    await context.expect.poll(() => job.signal.aborted).toBe(true);
  });

  test('keeps to groupConcurrency', async (context) => {
    const sendOptions = (id) => ({ group: { id: `${id % 2}` } });
    const { work, states } = await setUp(LATEST_PG_BOSS, context, { jobs: 20, sendOptions });
    let most = 0;
    const worker = work({ concurrency: 10, groupConcurrency: 2 }, async () => {
      await sleep(100);
      most = Math.max(most, worker.snapshot().inFlight);
    });
    await context.expect.poll(states).toEqual(all(20, 'completed'));
    context.expect(most).toBeLessThanOrEqual(4);
  });

  test('has options that are refused by name', async (context) => {
    const { work } = await setUp(LATEST_PG_BOSS, context, { jobs: 0 });
    context.expect(() => work({ transactional: true }, never)).toThrow("has no option 'transactional'");
  });

  test('runs the example', async ({ expect }) => {
    const folder = await npmPackages('pg-boss', [`pg-boss@${LATEST_PG_BOSS}`]);
    expect(await runExample('pg-boss.js', { DATABASE_URL: postgres.url }, folder)).toContain('500 processed');
  });
});
