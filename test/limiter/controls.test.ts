import { describe, expect, test, vi } from 'vitest';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { settle } from '../support/virtual-clock.ts';
import { createWorld, dialledLaw, feed, httpError, never, stillLaw } from '../support/world.ts';

describe('pause', () => {
  test.each(['fixed', 'enforce'])(
    'in %s mode lets running calls finish, starts none, and is no stall',
    async (mode) => {
      const { clock, limiter, warnings } = createWorld();
      const lane = limiter({ mode, concurrency: 2 });
      const flow = feed(lane, 5, () => clock.sleep(100));
      lane.pause();
      lane.pause();
      await clock.advance(100_000);
      expect(lane.snapshot()).toMatchObject({ inFlight: 0, waiting: 5, boundBy: 'paused' });
      await clock.advance(100_000);
      lane.resume();
      expect([flow.done, lane.snapshot().inFlight >= 2, warnings]).toEqual([2, true, []]);
    },
  );

  test.each(['limiter', 'controller'])('does not hold up the close of the %s', async (closer) => {
    const { controller, limiter } = createWorld();
    const lanes = [limiter(), limiter()];
    const calls = lanes.map((lane) => (lane.pause(), lane.run(() => 'ran')));
    await Promise.all((closer === 'limiter' ? lanes : [controller]).map((each) => each.close()));
    expect(await Promise.all(calls)).toEqual(['ran', 'ran']);
  });
});

test('idle waits for calls in a retry delay and for calls that tasks add', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ retry: true });
  await lane.idle();
  const child = () => void lane.run(() => clock.sleep(1000));
  void lane.run(vi.fn().mockRejectedValueOnce(httpError(503)).mockImplementation(child));
  const idle = Promise.all([lane.idle(), lane.idle()]).then(() => clock.time);
  await settle();
  expect(lane.snapshot()).toMatchObject({ inFlight: 0, waiting: 0, retrying: 1 });
  await clock.advance(2000);
  expect(await idle).toBeGreaterThan(1050);
});

describe('update', () => {
  test.each(['fixed', 'observe', 'enforce'])('moves the limit of a lane in %s mode, and cancels nothing', (mode) => {
    const lane = createWorld().limiter({ mode, concurrency: 2 });
    for (let count = 0; count < 50; count++) void lane.run(never);
    lane.update({ concurrency: 30 });
    expect(lane.snapshot()).toMatchObject({ mode, limit: 30, inFlight: 30 });
    lane.update({ concurrency: 1 });
    expect(lane.snapshot()).toMatchObject({ limit: 1, inFlight: 30 });
  });

  test('holds the law to a new range, from where it is, and reports that', async () => {
    const { clock, limiter, decisions } = createWorld({ minCapacity: 100 });
    const lane = limiter({ mode: 'enforce', concurrency: 16, maxConcurrency: 20, law: dialledLaw({ limit: 50 }) });
    feed(lane, 100, () => clock.sleep(10));
    await clock.advance(100);
    lane.update({ maxConcurrency: 40 });
    expect(lane.snapshot().limit).toBe(20);
    await clock.advance(100);
    lane.update({ maxConcurrency: 4 });
    expect(decisions.at(-1)).toMatchObject({ from: 40, to: 4, boundBy: 'ceiling' });
  });

  test('sets, changes and removes a rate, also during a wait', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter();
    const starts = [];
    lane.update({ rate: 0.01 });
    for (let count = 0; count < 5; count++) void lane.run(() => starts.push(clock.time));
    await clock.advance(50);
    lane.update({ rate: 10 });
    await clock.advance(200);
    lane.update({ rate: Infinity });
    await clock.advance(1);
    expect(starts).toEqual([0, 100, 200, 250, 250]);
  });

  test.each([
    [{ rate: 5, concurrency: 0 }, /concurrency must be/],
    [{ rate: 5, minConcurrency: 9 }, /minConcurrency \(9\) is above maxConcurrency/],
    [{ minConcurrency: 11, maxConcurrency: 12 }, /maxCapacity/],
    [{ mode: 'off' }, /mode must be one of/],
    [{ law: 'knee' }, /no option 'law'/],
    [undefined, /object of options/],
  ])('refuses %o, and changes nothing', (changes, message) => {
    const lane = createWorld({ maxCapacity: 10 }).limiter({ mode: 'enforce', maxConcurrency: 8, law: stillLaw });
    expect(() => lane.update(changes)).toThrow(message);
    lane.update({});
    for (let count = 0; count < 20; count++) void lane.run(never);
    expect(lane.snapshot()).toMatchObject({ limit: 8, inFlight: 8 });
  });

  test('is checked against the pool, and keeps its claim on it when refused', () => {
    const { limiter } = createWorld();
    const pool = linkPool({ size: 20, usage: () => ({ inUse: 0, waiters: 0 }) }, { safetyMargin: 0 });
    const lane = limiter({ pool, concurrency: 10 });
    lane.update({ concurrency: 15 });
    expect(() => lane.update({ concurrency: 21 })).toThrow(/pool/i);
    expect(lane.snapshot().limit).toBe(15);
    expect(() => limiter({ pool, concurrency: 6 })).toThrow(/pool/i);
    lane.update({ concurrency: 14 });
    expect(limiter({ pool, concurrency: 6 }).snapshot().limit).toBe(6);
  });
});

describe('a settling map', () => {
  async function collect(results) {
    const all = [];
    for await (const result of results) all.push(result);
    return all;
  }

  test('goes on past errors and timeouts, which are still retried and sampled', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ timeoutMs: 100, retry: { attempts: 2 } });
    const tasks = {
      good: () => 1,
      bad: () => Promise.reject(new Error('bad')),
      slow: () => clock.sleep(150),
      last: () => 4,
    };
    const results = collect(lane.map(Object.keys(tasks), (name) => tasks[name](), { settle: true }));
    await clock.advance(1000);
    expect(await results).toMatchObject([
      { ok: true, value: 1, item: 'good', index: 0 },
      { ok: false, error: { message: 'bad' }, item: 'bad', index: 1 },
      { ok: false, error: { code: 'FLYBALL_TIMEOUT' }, item: 'slow', index: 2 },
      { ok: true, value: 4, item: 'last', index: 3 },
    ]);
    expect(lane.snapshot().outcomes).toMatchObject({ success: 2, failure: 1, overload: 2 });
  });

  test("still ends at the input's error, the signal and a close", async () => {
    const { map, close } = createWorld().limiter();
    function* broken() {
      yield 1;
      throw new Error('unreadable');
    }
    await expect(collect(map(broken(), String, { settle: true }))).rejects.toThrow('unreadable');
    await expect(collect(map([1], String, { settle: true, signal: AbortSignal.abort('enough') }))).rejects.toBe(
      'enough',
    );
    await close();
    await expect(collect(map([1], String, { settle: true }))).rejects.toMatchObject({ code: 'FLYBALL_CLOSED' });
  });

  test('reports progress at the recent rate, and survives a listener that throws', async () => {
    const { clock, limiter, warnings } = createWorld();
    const seen = [];
    const onProgress = (progress) => seen.push(progress) > 1 || expect.unreachable();
    const task = (item) =>
      clock.sleep(item < 500 ? 10 : 100).then(() => item % 100 || Promise.reject(new Error('bad')));
    const { map } = limiter({ concurrency: 1 });
    const results = collect(map([...Array(1000).keys()], task, { settle: true, onProgress }));
    await clock.advance(60_000);
    await results;
    expect(seen[99]).toEqual({ done: 100, failed: 1, total: 1000, rate: 100, remainingMs: 9000 });
    expect(seen[899]).toMatchObject({ rate: 10, remainingMs: 10_000 });
    expect(seen.at(-1)).toMatchObject({ done: 1000, failed: 10, remainingMs: 0 });
    expect(warnings).toMatchObject([{ code: 'FLYBALL_LISTENER_FAILED' }]);
    await collect(map([1].values(), String, { onProgress }));
    expect(seen.at(-1)).toMatchObject({ done: 1, total: undefined, remainingMs: undefined });
  });
});

test('update reaches a worker, which polls for the new room at once', async () => {
  const { clock, controller } = createWorld();
  const source = { poll: async ({ count }) => Array(count).fill('job'), report: async () => {} };
  const worker = createWorker({ controller, concurrency: 2, source, handler: never });
  await clock.advance(100);
  worker.update({ concurrency: 9 });
  await clock.advance(100);
  expect(worker.snapshot()).toMatchObject({ limit: 9, inFlight: 9 });
  await Promise.all([worker.close({ timeoutMs: 0 }), clock.advance(2000)]);
  expect(() => worker.update({ concurrency: 1 })).toThrow(/closed/);
});
