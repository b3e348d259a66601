import { describe, expect, test } from 'vitest';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { FakePool, setUp, times } from './support.ts';

test('snapshots and the heartbeat show use and waiters, once for a pool however many lanes it has', async () => {
  const { clock, controller, limiter, said } = setUp();
  const pool = { size: 50, usage: () => ({ inUse: 20, waiters: 3 }) };
  void limiter({ pool: linkPool(pool, { name: 'main', connectionsPerTask: 2 }) }).run(() => clock.sleep(1e6));
  limiter({ pool: linkPool(pool) });
  await clock.advance(61_000);

  const figures = { size: 50, safetyMargin: 5, reserved: 2, inUse: 20, waiters: 3, utilisation: 0.4 };
  expect(controller.snapshot().pools).toEqual([{ name: 'main', ...figures }]);
  const message = '"main": 20 of 50 connections in use (40%), 3 waiting; tasks have reserved 2 of 45.';
  expect(said('FLYBALL_POOL_HEARTBEAT')).toEqual(
    times(2, () => ({ code: 'FLYBALL_POOL_HEARTBEAT', message, evidence: figures })),
  );
});

test.each([
  [250, 240],
  [Infinity, 0],
])('a heartbeatMs of %d gives %i lines a minute', async (heartbeatMs, lines) => {
  const { clock, limiter, said } = setUp();
  limiter({ pool: linkPool(new FakePool(50), { heartbeatMs }) });
  await clock.advance(60_000);
  expect(said('FLYBALL_POOL_HEARTBEAT')).toHaveLength(lines);
});

test('use above 80% is warned of once an episode, and a short dip does not end one', async () => {
  const [{ clock, limiter, said }, pool] = [setUp(), new FakePool(50)];
  limiter({ pool: linkPool(pool) });
  const counts = [];
  for (const [inUse, seconds] of [
    [40, 10],
    [41, 60],
    [40, 2],
    [45, 10],
    [10, 10],
    [45, 1],
  ]) {
    pool.inUse = inUse;
    await clock.advance(seconds * 1000);
    counts.push(said('FLYBALL_POOL_HIGH_USE').length);
  }
  expect(counts).toEqual([0, 1, 1, 1, 1, 2]);
  expect(said('FLYBALL_POOL_HIGH_USE')[0].message).toMatch(/41 of 50 .*82%.*more than the tasks and the safety margin/);
});

describe('a deadlock', () => {
  test('from nested acquires is reported once, with its cause and the lane', async () => {
    const [{ clock, limiter, said, hold }, pool] = [setUp(), new FakePool(50)];
    const lane = limiter({ name: 'orders', concurrency: 45, pool: linkPool(pool) });
    times(45, () =>
      lane.run(() =>
        pool
          .acquire()
          .then(() => clock.sleep(1))
          .then(() => hold(pool, 2)),
      ),
    );
    await clock.advance(4000);
    expect(said('FLYBALL_POOL_DEADLOCK')).toEqual([]);
    await clock.advance(60_000);
    expect(said('FLYBALL_POOL_DEADLOCK')).toMatchObject([
      {
        message: expect.stringMatching(/nested acquires.*connectionsPerTask \(now 1 in "orders"\)/),
        evidence: { waiters: 45 },
      },
    ]);
  });

  test('with no task running is put down to a leak', async () => {
    const [{ clock, limiter, said }, pool] = [setUp(), new FakePool(10)];
    limiter({ pool: linkPool(pool) });
    times(11, () => pool.acquire());
    await clock.advance(7000);
    expect(said('FLYBALL_POOL_DEADLOCK')[0].message).toMatch(/never released/);
  });

  test('is not a full pool whose tasks finish', async () => {
    const [{ clock, limiter, said, hold }, pool] = [setUp(), new FakePool(10)];
    const lane = limiter({ pool: linkPool(pool) });
    times(1000, () => lane.run(() => Promise.all(times(4, () => hold(pool, 1, 500)))));
    await clock.advance(30_000);
    expect(pool.usage()).toEqual({ inUse: 10, waiters: 10 });
    expect(said('FLYBALL_POOL_DEADLOCK')).toEqual([]);
  });

  test('is not a full pool that reports progress, nor one that nobody waits for', async () => {
    const { clock, limiter, said } = setUp();
    limiter({ pool: linkPool({ size: 10, usage: () => ({ inUse: 10, waiters: 9, progress: clock.now() }) }) });
    limiter({ pool: linkPool({ size: 10, usage: () => ({ inUse: 10, waiters: 0 }) }) });
    await clock.advance(30_000);
    expect(said('FLYBALL_POOL_DEADLOCK')).toEqual([]);
  });
});

test('a pool that cannot be read is reported, and harms neither tasks nor snapshots', async () => {
  const { clock, controller, limiter, said } = setUp();
  const usage = () => {
    throw new Error('pool is gone');
  };
  const lane = limiter({ pool: linkPool({ size: 10, usage }) });
  await clock.advance(10_000);
  expect(await lane.run(() => 'ran')).toBe('ran');
  expect(controller.snapshot().pools).toMatchObject([{ size: 10, inUse: 0 }]);
  expect(said('FLYBALL_POOL_UNREADABLE')).toMatchObject([{ message: expect.stringContaining('pool is gone') }]);
});

test('the monitor keeps no program alive, and stops with the last lane', async () => {
  const [{ clock, limiter }, pool] = [setUp(), linkPool(new FakePool(50))];
  const lanes = [limiter({ pool }), limiter({ pool })];
  expect([clock.pending, clock.keepingAlive]).toEqual([1, 0]);
  await lanes[0].close();
  expect(clock.pending).toBe(1);
  await lanes[1].close();
  expect(clock.pending).toBe(0);
});

test('lanes that come and go do not hold the monitor up', async () => {
  const [{ clock, limiter, said }, pool] = [setUp(), linkPool(new FakePool(50))];
  limiter({ pool });
  for (let step = 0; step < 62; step++) {
    await limiter({ pool }).close();
    await clock.advance(500);
  }
  expect(said('FLYBALL_POOL_HEARTBEAT')).toHaveLength(1);
});
