import { afterEach, describe, expect, test, vi } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { httpError, never } from '../support/world.ts';

afterEach(() => vi.useRealTimers());

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const TIMERS = ['setTimeout', 'clearTimeout'];

// They share the default controller, as a user's tests do.
describe.each([
  ['everything', undefined],
  ['timers and Date', [...TIMERS, 'Date']],
  ['timers alone', TIMERS],
])('with %s faked', (_, toFake) => {
  const fake = () => vi.useFakeTimers(toFake && { toFake });

  test.each(['fixed', 'observe', 'enforce'])('a rate holds in %s mode', async (mode) => {
    fake();
    const { run, close } = createLimiter({ mode, rate: 2 });
    let ran = 0;
    for (let count = 0; count < 10; count++) void run(() => ran++);
    await vi.advanceTimersByTimeAsync(1200);
    expect(ran).toBe(3);
    await vi.advanceTimersByTimeAsync(3900);
    expect(ran).toBe(10);
    await close();
  });

  test('retries, Retry-After, maxWaitMs and timeoutMs follow fake time', async () => {
    fake();
    const { run } = createLimiter({ concurrency: 1, retry: { attempts: 2 }, timeoutMs: 10_000 });
    const task = vi
      .fn()
      .mockRejectedValueOnce(httpError(429, { 'retry-after': '20' }))
      .mockImplementation(never);
    const codes = [];
    run(task).catch(({ code }) => codes.push(code));
    await vi.advanceTimersByTimeAsync(21_000);
    expect(task).toHaveBeenCalledTimes(2);
    run(task, { maxWaitMs: 5000 }).catch(({ code }) => codes.push(code));
    await vi.advanceTimersByTimeAsync(10_000);
    expect(codes).toEqual(['FLYBALL_WAIT_TOO_LONG', 'FLYBALL_TIMEOUT']);
  });

  test('running all timers finishes a batch, and real time then works again', async () => {
    fake();
    const { run } = createLimiter({ mode: 'enforce', rate: 1000 });
    const batch = Promise.all(Array.from({ length: 200 }, (_, index) => run(() => sleep(1000).then(() => index))));
    await vi.runAllTimersAsync();
    expect(await batch).toHaveLength(200);
    vi.useRealTimers();
    expect(await Promise.all([1, 2, 3].map((value) => run(() => value)))).toEqual([1, 2, 3]);
  });
});

test('setting the fake date back does not stop a paced limiter', async () => {
  vi.useFakeTimers({ toFake: [...TIMERS, 'Date'] });
  const { run } = createLimiter({ rate: 1 });
  await run(() => {});
  vi.setSystemTime(0);
  const task = vi.fn();
  void run(task);
  await vi.advanceTimersByTimeAsync(1001);
  expect(task).toHaveBeenCalled();
});
