// The claims of docs/guides/from-p-limit.md, checked against the libraries themselves.
import { AsyncLocalStorage } from 'node:async_hooks';
import pLimit, { limitFunction } from 'p-limit';
import PQueue from 'p-queue';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { createLimiter } from '../src/index.ts';

// All three libraries run on the same faked timers.
beforeEach(() => void vi.useFakeTimers({ now: 1e6 }));
afterEach(() => void vi.useRealTimers());

const flyball = (options) => createLimiter(options);
const sleep = (ms, value?) => new Promise((resolve) => setTimeout(resolve, ms, value));
const elapse = (ms) => vi.advanceTimersByTimeAsync(ms);
const adderOf = (queue) => (task, options?) => queue.add(task, options);

/** When each of `count` tasks of `taskMs` starts, and how each settles. */
async function schedule(run, count, taskMs) {
  const from = Date.now();
  const starts = [];
  const task = () => sleep(taskMs, starts.push(Date.now() - from));
  const settled = Promise.allSettled(Array.from({ length: count }, () => run(task)));
  await elapse(5000);
  return { starts, results: (await settled).map((result) => result.value ?? result.reason.name) };
}

describe('p-limit', () => {
  test.each(['fixed', 'observe'])('%s mode runs the same schedule', async (mode) => {
    const { run } = flyball({ concurrency: 3, mode });
    expect(await schedule(run, 100, 50)).toEqual(await schedule(pLimit(3), 100, 50));
  });

  test('errors and contexts pass through both', async () => {
    const storage = new AsyncLocalStorage();
    const error = new Error('mine');
    for (const run of [pLimit(1), flyball({ concurrency: 1 }).run]) {
      await expect(run(() => Promise.reject(error))).rejects.toBe(error);
      const seen = ['a', 'b'].map((id) => storage.run(id, () => run(async () => storage.getStore())));
      expect(await Promise.all(seen)).toEqual(['a', 'b']);
    }
  });

  test('observe advises, and enforce moves from the given number but not past the cap', async () => {
    const observer = flyball({ concurrency: 10, mode: 'observe' });
    const enforcer = flyball({ concurrency: 10, maxConcurrency: 12, mode: 'enforce' });
    expect(enforcer.snapshot().limit).toBe(10);
    const limits = new Set();
    for (let i = 0; i < 500; i++) {
      void observer.run(() => sleep(50));
      void enforcer.run(() => sleep(50, limits.add(enforcer.snapshot().limit)));
    }
    await elapse(5000);
    expect(observer.snapshot()).toMatchObject({
      limit: 10,
      advice: { limit: expect.any(Number), reason: expect.any(String) },
    });
    expect(Math.max(...limits)).toBe(12);
  });

  test('a swallowed 503 is a success, and a returned one is not', async () => {
    const limiter = flyball();
    await limiter.run(() => Promise.reject({ status: 503 }).catch(() => undefined));
    await limiter.run(() => ({ status: 503 }));
    expect(limiter.snapshot().outcomes).toMatchObject({ success: 1, overload: 1 });
  });

  test('wrap is limitFunction, and the counts agree', async () => {
    const [limit, limiter] = [pLimit(2), flyball({ concurrency: 2 })];
    const double = (n) => sleep(10, 2 * n);
    const all = [limitFunction(double, { concurrency: 2 }), limiter.wrap(double), (n) => limit(double, n)].map((fn) =>
      Promise.all([1, 2, 3].map(fn)),
    );
    const { activeCount, pendingCount, concurrency } = limit;
    expect(limiter.snapshot()).toMatchObject({ inFlight: activeCount, waiting: pendingCount, limit: concurrency });
    await elapse(20);
    for (const results of all) expect(await results).toEqual([2, 4, 6]);
  });

  test('only flyball starts a task before returning, and hands it a signal', async () => {
    const [theirs, ours] = [vi.fn(), vi.fn()];
    const both = [pLimit(1)(theirs), flyball().run(ours)];
    expect([theirs.mock.calls.length, ours.mock.calls.length]).toEqual([0, 1]);
    await Promise.all(both);
    expect(theirs).toHaveBeenCalledWith();
    expect(ours.mock.calls[0][0].signal).toBeInstanceOf(AbortSignal);
  });

  test("only flyball's map is lazy and stops at an error", async () => {
    const items = Array.from({ length: 100 }, (_, i) => i);
    const [theirs, ours] = [0, 1].map(() =>
      vi.fn((item) => (item === 1 ? Promise.reject(new Error('bad')) : sleep(1))),
    );
    const results = flyball({ concurrency: 2 }).map(items, ours);
    const theirEnd = pLimit(2).map(items, theirs).catch(String);
    await elapse(100);
    expect([theirs.mock.calls.length, ours.mock.calls.length]).toEqual([100, 0]);
    const ourEnd = results.next().then(() => results.next().catch(String));
    await elapse(100);
    expect([await theirEnd, await ourEnd]).toEqual(['Error: bad', 'Error: bad']);
    expect(ours.mock.calls.map(([item, , index]) => [item, index])).toEqual(theirs.mock.calls.slice(0, 2));
  });

  test('only p-limit takes Infinity', () => {
    expect(pLimit(Infinity).concurrency).toBe(Infinity);
    expect(() => flyball({ concurrency: Infinity })).toThrow(/concurrency/);
  });
});

describe('p-queue', () => {
  test('the defaults differ', () => {
    expect([new PQueue().concurrency, flyball().snapshot().limit]).toEqual([Infinity, 16]);
  });

  test('the counts agree, close waits as onIdle does, and maxWaiting rejects', async () => {
    const [queue, limiter] = [new PQueue({ concurrency: 2 }), flyball({ concurrency: 2, maxWaiting: 3 })];
    const tasks = Array.from({ length: 5 }, () => () => sleep(10));
    void Promise.all([queue.addAll(tasks), ...tasks.map((task) => limiter.run(task))]);
    expect(limiter.snapshot()).toMatchObject({ inFlight: queue.pending, waiting: queue.size });
    await expect(limiter.run(tasks[0])).rejects.toMatchObject({ code: 'FLYBALL_QUEUE_FULL' });
    const ends = [queue.onIdle(), limiter.close()].map((end) => end.then(() => Date.now() - 1e6));
    await elapse(100);
    expect(await Promise.all(ends)).toEqual([30, 30]);
    await expect(limiter.run(tasks[0])).rejects.toThrow(/closed/);
  });

  test('only flyball keeps the slot of a task that runs on after its timeout', async () => {
    const results = ['TimeoutError', 'TimeoutError'];
    const queue = new PQueue({ concurrency: 1, timeout: 100 });
    expect(await schedule(adderOf(queue), 2, 300)).toEqual({ starts: [0, 100], results });
    const limiter = flyball({ concurrency: 1, timeoutMs: 100 });
    expect(await schedule(limiter.run, 2, 300)).toEqual({ starts: [0, 300], results });
  });

  test('an abort rejects waiting calls in both, and a running one only in p-queue', async () => {
    const outcomes = [];
    for (const run of [adderOf(new PQueue({ concurrency: 1 })), flyball({ concurrency: 1 }).run]) {
      const stop = new AbortController();
      const task = ({ signal }) => sleep(100).then(() => `ran on, aborted: ${signal.aborted}`);
      const calls = [task, task].map((each) => run(each, { signal: stop.signal }).catch(String));
      stop.abort('stopped');
      await elapse(200);
      outcomes.push(await Promise.all(calls));
    }
    expect(outcomes).toEqual([
      ['stopped', 'stopped'],
      ['ran on, aborted: true', 'stopped'],
    ]);
  });

  test('priorities, a pause, a new concurrency and idle give the same schedule', async () => {
    const [queue, limiter] = [new PQueue({ concurrency: 1 }), flyball({ concurrency: 1 })];
    const starts = [[], []];
    queue.pause();
    limiter.pause();
    for (const [index, priority] of [0, 2, -1, 2, 1, 0].entries()) {
      const taskFor = (list) => () => sleep(10, list.push([index, Date.now()]));
      void queue.add(taskFor(starts[0]), { priority });
      void limiter.run(taskFor(starts[1]), { priority });
    }
    await elapse(50);
    queue.concurrency = 2;
    limiter.update({ concurrency: 2 });
    queue.start();
    limiter.resume();
    const ends = [queue.onIdle(), limiter.idle()].map((end) => end.then(() => Date.now() - 1e6));
    await elapse(100);
    expect([starts[1], await Promise.all(ends)]).toEqual([starts[0], [80, 80]]);
  });

  test('rate is even, where intervalCap bursts', async () => {
    const queue = new PQueue({ intervalCap: 10, interval: 1000 });
    expect((await schedule(adderOf(queue), 11, 1)).starts).toEqual([...Array(10).fill(0), 1000]);
    const even = Array.from({ length: 11 }, (_, i) => 100 * i);
    expect((await schedule(flyball({ rate: 10 }).run, 11, 1)).starts).toEqual(even);
  });
});
