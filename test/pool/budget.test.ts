import fc from 'fast-check';
import { expect, test } from 'vitest';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { FakePool, setUp, times } from './support.ts';

test('whatever the lanes, every task finishes, none waits in the pool, and the margin stays free', async () => {
  const laneShape = fc.record({
    mode: fc.constantFrom('fixed', 'observe', 'enforce'),
    connectionsPerTask: fc.integer({ min: 1, max: 4 }),
    tasks: fc.integer({ min: 1, max: 40 }),
    ms: fc.integer({ min: 1, max: 50 }),
    fails: fc.boolean(),
  });
  const sizes = fc.integer({ min: 9, max: 60 });
  const property = fc.asyncProperty(
    sizes,
    fc.array(laneShape, { minLength: 1, maxLength: 5 }),
    async (size, shapes) => {
      const [{ clock, controller, limiter, hold }, pool] = [setUp(), new FakePool(size)];
      let finished = 0;
      for (const { mode, connectionsPerTask, tasks, ms, fails } of shapes) {
        const lane = limiter({ mode, pool: linkPool(pool, { connectionsPerTask }) });
        const task = async () => {
          await hold(pool, connectionsPerTask, ms);
          if (fails) throw new Error('no such row');
        };
        const count = () => finished++;
        times(tasks, () => lane.run(task).then(count, count));
      }
      await clock.advance(60_000);
      expect(finished).toBe(shapes.reduce((sum, { tasks }) => sum + tasks, 0));
      expect(pool.waited).toBe(0);
      expect(pool.peak).toBeLessThanOrEqual(size - 5);
      expect(controller.snapshot()).toMatchObject({ anomalies: 0, pools: [{ reserved: 0 }] });
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 60 });
});

test('an adaptive lane grows to the pool and no further, and says what bounds it', async () => {
  const [{ clock, limiter, hold }, pool] = [setUp(), new FakePool(50)];
  const lane = limiter({ mode: 'enforce', pool: linkPool(pool) });
  times(5000, () => lane.run(() => hold(pool, 1, 100)));
  const bounds = new Set();
  for (let step = 0; step < 50; step++) {
    await clock.advance(100);
    const { limit, boundBy } = lane.snapshot();
    bounds.add(`${limit} ${boundBy}`);
  }
  expect(pool.peak).toBe(45);
  expect(bounds).toContain('45 pool');
});

test('tasks of three connections get their turn beside a flood of small ones', async () => {
  const [{ clock, limiter, hold }, pool] = [setUp(), new FakePool(10)];
  const small = limiter({ pool: linkPool(pool) });
  const large = limiter({ pool: linkPool(pool, { connectionsPerTask: 3 }) });
  times(1000, () => small.run(() => hold(pool, 1)));
  let finishedAt;
  void large.run(() => hold(pool, 3)).then(() => (finishedAt = clock.now()));
  await clock.advance(100);
  expect(finishedAt).toBeLessThanOrEqual(50);
});

test('a task that timed out keeps its connections until its handler ends', async () => {
  const [{ clock, limiter, hold }, pool] = [setUp(), new FakePool(6)];
  const link = linkPool(pool);
  const run = limiter({ timeoutMs: 10, pool: link })
    .run(() => hold(pool, 1, 100))
    .catch((error) => error.code);
  await clock.advance(50);
  expect([await run, link.snapshot().reserved]).toEqual(['FLYBALL_TIMEOUT', 1]);
  await clock.advance(50);
  expect(link.snapshot().reserved).toBe(0);
});

test.each(['fixed', 'enforce'])('%s workers poll only for jobs whose connections are reserved', async (mode) => {
  const [{ clock, controller, hold }, pool] = [setUp(), new FakePool(25)];
  const count = { claimed: 0, mostClaimed: 0, reported: 0 };
  for (const name of ['a', 'b', 'c']) {
    const queue = times(100, (job) => job);
    const source = {
      async poll(request) {
        const jobs = queue.splice(0, request.count);
        count.claimed += jobs.length;
        count.mostClaimed = Math.max(count.mostClaimed, count.claimed - count.reported);
        await clock.sleep(2);
        return jobs;
      },
      report: async () => count.reported++,
    };
    const link = linkPool(pool, { connectionsPerTask: 2 });
    createWorker({ name, mode, controller, source, pool: link, handler: () => hold(pool, 2) });
  }
  await clock.advance(30_000);
  expect(count).toEqual({ claimed: 300, mostClaimed: 10, reported: 300 });
  expect(pool.waited).toBe(0);
});
