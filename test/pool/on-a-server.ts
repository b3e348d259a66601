// What every driver must show against its real server. Run by test/servers/postgres and test/servers/mysql.
import { expect, onTestFinished, test } from 'vitest';
import { createController, createLimiter } from '../../src/index.ts';
import { gaugeOf } from '../../src/integrations/pool/gauges.ts';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { times } from './support.ts';

const SIZE = 50;

function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** knex's public way to hold a connection is a transaction. */
export const knexDriver = (db) => ({
  pool: db,
  end: () => db.destroy(),
  use: (work) => db.transaction((transaction) => work((sql) => transaction.raw(sql))),
});

/**
 * `open(size)` gives `{ pool, use(work), end() }`, where `use` holds a connection while `work(query)` runs.
 * Connections are counted here, apart from the link, and no test depends on how long anything takes.
 */
export function showTheLink({ server, open, sleep }) {
  function setUp() {
    const driver = open(SIZE);
    const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    const warnings = [];
    controller.on('warning', (warning) => warnings.push(warning));
    const count = { held: 0, waiting: 0, mostAsked: 0, finished: 0 };
    const rescue = gate();
    onTestFinished(async () => {
      rescue.open();
      await controller.close();
      await driver.end();
    });

    /** Gives its connection back when the test ends, even from a deadlock. */
    function use(work) {
      count.mostAsked = Math.max(count.mostAsked, count.held + ++count.waiting);
      return driver.use((query) => {
        count.waiting--;
        count.held++;
        return Promise.race([work(query), rescue.opened]).finally(() => count.held--);
      });
    }

    const runAll = (tasks, lane, task) => Promise.all(times(tasks, () => lane.run(task).then(() => count.finished++)));
    const heartbeat = () => driver.use((query) => query('select 1'));
    const limiter = (options) => createLimiter({ controller, ...options });
    return { pool: driver.pool, controller, warnings, count, rescue, use, runAll, heartbeat, limiter };
  }

  /** Runs tasks that each hold three connections; none asks for its second until `together` have their first. */
  function nested({ use, count }, together) {
    const start = gate();
    return () =>
      use(async (query) => {
        await query('select 1');
        if (count.held >= together) start.open();
        await start.opened;
        await use(() => use((third) => third(sleep(0.01))));
      });
  }

  async function beatUntil(done, heartbeat) {
    const state = { running: true, beats: 0 };
    const finished = done.finally(() => (state.running = false));
    for (; state.running; state.beats++) await heartbeat();
    await finished;
    return state.beats;
  }

  test('without the link, 100 tasks on 50 connections starve a heartbeat', async () => {
    const { count, use, runAll, heartbeat, limiter } = setUp();
    const turns = [];
    const task = () => use((query) => query('select 1').then(() => new Promise((resolve) => turns.push(resolve))));
    const done = runAll(100, limiter({ concurrency: 100 }), task);
    await expect.poll(() => turns.length).toBe(SIZE);
    let answered = false;
    const beat = heartbeat().then(() => (answered = true));

    // Half of the tasks finish, the other half take their connections, and the heartbeat still waits.
    for (const finish of turns.splice(0)) finish();
    await expect.poll(() => turns.length).toBe(SIZE);
    expect([answered, count.held]).toEqual([false, SIZE]);

    for (const finish of turns) finish();
    await Promise.all([done, beat]);
  });

  test('the link refuses those 100 tasks at start-up', () => {
    const { pool, limiter } = setUp();
    expect(() => limiter({ concurrency: 100, pool: linkPool(pool) })).toThrow(
      /105 connections needed, but the pool has 50/,
    );
  });

  test.each(['fixed', 'enforce'])('with the link (%s), all 100 finish and no heartbeat waits', async (mode) => {
    const { pool, count, use, runAll, heartbeat, limiter, controller, warnings } = setUp();
    const hold = gate();
    const lane = limiter({
      mode,
      concurrency: 45,
      minConcurrency: mode === 'fixed' ? undefined : 45,
      pool: linkPool(pool),
    });
    const done = runAll(100, lane, () => use((query) => hold.opened.then(() => query(sleep(0.05)))));
    await expect.poll(() => count.held).toBe(45);

    // No task can let go, so these are answered from the margin or never.
    expect(controller.snapshot().pools).toMatchObject([
      { size: 50, reserved: 45, inUse: 45, waiters: 0, utilisation: 0.9 },
    ]);
    expect(lane.snapshot()).toMatchObject({ waiting: 55, boundBy: 'pool' });
    await Promise.all(times(5, heartbeat));
    await expect.poll(() => warnings.map(({ code }) => code)).toContain('FLYBALL_POOL_HIGH_USE');

    hold.open();
    expect(await beatUntil(done, heartbeat)).toBeGreaterThan(0);
    expect(count).toMatchObject({ finished: 100, mostAsked: 45 });
  });

  test('without the link, 45 tasks of three connections deadlock in silence', async () => {
    const context = setUp();
    const { count, runAll, limiter, warnings, rescue } = context;
    const done = runAll(45, limiter({ concurrency: 45 }), nested(context, 45));
    // Every connection is held by a task, and every task waits for another.
    await expect.poll(() => count).toMatchObject({ held: SIZE, waiting: 45, finished: 0 });
    expect(warnings).toEqual([]);
    rescue.open();
    await done;
  });

  test('a link that was told of one connection a task reports that deadlock', async () => {
    const context = setUp();
    const { pool, count, runAll, limiter, warnings, rescue } = context;
    const lane = limiter({ name: 'orders', concurrency: 45, pool: linkPool(pool, { deadlockMs: 500 }) });
    const done = runAll(45, lane, nested(context, 45));
    await expect.poll(() => count).toMatchObject({ held: SIZE, waiting: 45 });
    await expect
      .poll(() => warnings.find(({ code }) => code === 'FLYBALL_POOL_DEADLOCK')?.message)
      .toMatch(/nested acquires.*1 in "orders"/);
    expect(lane.snapshot().pool).toMatchObject({ inUse: SIZE, waiters: 45 });
    rescue.open();
    await done;
  });

  test('with the link told of three, all 45 finish, in two lanes, and no heartbeat waits', async () => {
    const context = setUp();
    const { pool, count, runAll, heartbeat, limiter } = context;
    const [fixed, adaptive] = ['fixed', 'enforce'].map((mode) =>
      limiter({ mode, pool: linkPool(pool, { connectionsPerTask: 3 }) }),
    );
    const task = nested(context, 15);
    const done = Promise.all([runAll(25, fixed, task), runAll(20, adaptive, task)]);
    expect(await beatUntil(done, heartbeat)).toBeGreaterThan(0);
    expect(count.finished).toBe(45);
    expect(count.mostAsked).toBeLessThanOrEqual(45);
  });

  test('a full pool that hands a connection on shows progress, so it is no deadlock', async () => {
    const { pool, count, use, rescue } = setUp();
    const [gauge, turns] = [gaugeOf(pool), []];
    const done = Promise.all(times(SIZE + 2, () => use(() => new Promise((resolve) => turns.push(resolve)))));
    await expect.poll(() => count.held).toBe(SIZE);
    const { progress } = gauge.usage();
    turns[0]();
    await expect.poll(() => turns.length).toBe(SIZE + 1);
    expect(gauge.usage()).toMatchObject({ inUse: SIZE, waiters: 1 });
    expect(gauge.usage().progress).not.toBe(progress);
    rescue.open();
    await done;
  });

  test.each(['fixed', 'enforce'])('killing the server mid-run (%s) leaks no permit', async (mode) => {
    const { pool, count, use, runAll, limiter, controller } = setUp();
    const lane = limiter({
      mode,
      concurrency: 45,
      minConcurrency: mode === 'fixed' ? undefined : 45,
      pool: linkPool(pool),
    });
    let seconds = 600;
    const results = Promise.allSettled(times(60, () => lane.run(() => use((query) => query(sleep(seconds))))));
    await expect.poll(() => count.held).toBe(45);
    seconds = 0;
    await server().kill();
    await server().restart();

    const failed = (await results).filter(({ status }) => status === 'rejected');
    expect(failed.length).toBeGreaterThanOrEqual(45);
    expect(controller.snapshot()).toMatchObject({
      anomalies: 0,
      lanes: [{ inFlight: 0, waiting: 0 }],
      pools: [{ reserved: 0 }],
    });

    // The whole budget is there again: 45 tasks hold a live connection at once.
    await lane.run(() => use((query) => query('select 1')));
    const hold = gate();
    const done = runAll(45, lane, () => use((query) => hold.opened.then(() => query('select 1'))));
    await expect.poll(() => count.held).toBe(45);
    hold.open();
    await done;
  });
}
