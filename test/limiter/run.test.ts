import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LAWS } from '../../src/core/lane/laws.ts';
import { createKeyedLimiter, createLimiter } from '../../src/index.ts';
import { seededRandom } from '../../src/support/random.ts';
import { settle } from '../support/virtual-clock.ts';
import { createWorld, httpError, never, stillLaw } from '../support/world.ts';

const caught = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

describe.each(['fixed', 'observe', 'enforce'])('in %s mode', (mode) => {
  const adaptive = mode === 'fixed' ? {} : { law: stillLaw };

  test('tasks start in order, and never above the limit', async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ mode, concurrency: 3, ...adaptive });
    const starts = [];
    const all = Array.from({ length: 7 }, (_, index) =>
      run(() => (starts.push([index, clock.time]), clock.sleep(100).then(() => index))),
    );
    await clock.advance(300);
    expect(await Promise.all(all)).toEqual([0, 1, 2, 3, 4, 5, 6]);
    expect(starts).toEqual([0, 0, 0, 100, 100, 100, 200].map((time, index) => [index, time]));
  });

  test('a declared rate spaces starts, and an idle spell saves up no burst', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ mode, rate: 10, ...adaptive });
    const starts = [];
    const submit = () => [1, 2, 3].forEach(() => void lane.run(() => starts.push(clock.time)));
    submit();
    expect(lane.snapshot().boundBy).toBe('quota');
    expect(clock.keepingAlive).toBe(1);
    await clock.advance(5000);
    submit();
    await clock.advance(5000);
    expect(starts).toEqual([0, 100, 200, 5000, 5100, 5200]);
    expect(clock.keepingAlive).toBe(0);
  });

  test("each task sees its own caller's async context, also on a retry", async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ mode, concurrency: 1, retry: { attempts: 2 }, ...adaptive });
    const storage = new AsyncLocalStorage();
    const seen = [];
    const task = (name) => async () => {
      seen.push([name, storage.getStore()]);
      throw httpError(503);
    };
    const calls = [...['a', 'b'].map((name) => storage.run(name, run, task(name))), run(task(undefined))].map(caught);
    await clock.advance(1000);
    await Promise.all(calls);
    expect(seen).toHaveLength(6);
    for (const [name, store] of seen) expect(store).toBe(name);
  });
});

test.each([new Error('mine'), 'text', undefined])('a thrown %s passes through untouched', async (thrown) => {
  const { run, snapshot } = createWorld().limiter({ concurrency: 1 });
  const throwing = () => {
    throw thrown;
  };
  expect(await caught(run(throwing))).toBe(thrown);
  expect(await caught(run(() => Promise.reject(thrown)))).toBe(thrown);
  expect(snapshot()).toMatchObject({ inFlight: 0, reserved: 0, outcomes: { failure: 2 } });
});

test('a long queue of synchronous tasks does not overflow the stack', async () => {
  const { run } = createWorld().limiter({ concurrency: 1 });
  const results = await Promise.all(Array.from({ length: 50_000 }, (_, index) => run(() => index)));
  expect(results.at(-1)).toBe(49_999);
});

test('a call made by a running task goes behind those already waiting', async () => {
  const { run } = createWorld().limiter({ concurrency: 1 });
  const order = [];
  void run(() => order.push('first'));
  void run(() => void run(() => order.push('nested')));
  void run(() => order.push('third'));
  await settle();
  expect(order).toEqual(['first', 'third', 'nested']);
});

test('wrap keeps this and the arguments', async () => {
  const account = {
    base: 10,
    add: createWorld()
      .limiter()
      .wrap(function (a, b) {
        return this.base + a + b;
      }),
  };
  expect(await account.add(1, 2)).toBe(13);
});

test('a task that is no function, or an unknown run option, is rejected by name', async () => {
  const { run } = createWorld().limiter();
  await expect(run(Promise.resolve())).rejects.toThrow(/the task must be a function/);
  await expect(run(() => 1, { timeoutMs: 5 })).rejects.toThrow(/no option 'timeoutMs'/);
});

describe('a signal', () => {
  test('rejects waiting calls at once, with one listener for them all', async () => {
    const lane = createWorld().limiter({ concurrency: 1 });
    const abort = new AbortController();
    void lane.run(never);
    const calls = Array.from({ length: 50 }, () => caught(lane.run(expect.unreachable, { signal: abort.signal })));
    expect(getEventListeners(abort.signal, 'abort')).toHaveLength(1);
    abort.abort('enough');
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['enough']));
    expect(lane.snapshot().waiting).toBe(0);
    expect(getEventListeners(abort.signal, 'abort')).toHaveLength(0);
  });

  test('that is already aborted runs nothing', async () => {
    const { run } = createWorld().limiter();
    expect(await caught(run(expect.unreachable, { signal: AbortSignal.abort('late') }))).toBe('late');
  });

  test('reaches a running task, even one that looks later, and its error is no sample', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter();
    const abort = new AbortController();
    const call = caught(
      lane.run((task) => clock.sleep(10).then(() => task.signal.throwIfAborted()), { signal: abort.signal }),
    );
    abort.abort(httpError(503));
    await clock.advance(10);
    expect(await call).toBe(abort.signal.reason);
    expect(lane.snapshot().outcomes).toMatchObject({ ignore: 1, overload: 0 });
  });

  test("that empties a paced queue cancels the pacer's timer", async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ rate: 0.001 });
    const abort = new AbortController();
    await run(() => {});
    const call = caught(run(() => {}, { signal: abort.signal }));
    abort.abort();
    await call;
    expect(clock.pending).toBe(0);
  });
});

test('timeoutMs counts running time only, and the slot stays held until the handler ends', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 1, timeoutMs: 100 });
  let signal;
  const slow = caught(lane.run((task) => ((signal = task.signal), clock.sleep(500))));
  const next = lane.run(() => clock.sleep(90).then(() => clock.time));
  await clock.advance(100);
  expect(await slow).toMatchObject({ name: 'TimeoutError', code: 'FLYBALL_TIMEOUT' });
  expect(signal.reason).toBe(await slow);
  expect(lane.snapshot()).toMatchObject({ inFlight: 1, waiting: 1 });
  await clock.advance(1000);
  expect(await next).toBe(590);
  expect(lane.snapshot().outcomes).toMatchObject({ overload: 1, success: 1 });
  expect(clock.pending).toBe(0);
});

test.each([0, 2])('maxWaiting %i rejects only the calls beyond it', async (maxWaiting) => {
  const lane = createWorld().limiter({ concurrency: 1, maxWaiting });
  for (let count = 0; count <= maxWaiting; count++) void lane.run(never);
  await expect(lane.run(never)).rejects.toMatchObject({ code: 'FLYBALL_QUEUE_FULL' });
  expect(lane.snapshot()).toMatchObject({ inFlight: 1, waiting: maxWaiting });
});

describe('retry', () => {
  test('backs off with jitter, holds no slot meanwhile, and samples each attempt', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 1, retry: { attempts: 4, baseMs: 100 } });
    const times = [];
    const call = caught(lane.run(() => Promise.reject(httpError(503, { attempt: times.push(clock.time) }))));
    await settle();
    expect(await lane.run(() => 'meanwhile')).toBe('meanwhile');
    await clock.advance(1000);
    expect((await call).headers.attempt).toBe(4);
    [100, 200, 400].forEach((span, index) => {
      expect(times[index + 1] - times[index]).toBeGreaterThan(span / 2);
      expect(times[index + 1] - times[index]).toBeLessThan(span);
    });
    expect(lane.snapshot()).toMatchObject({ serviceMs: 0, outcomes: { overload: 4 } });
  });

  test('leaves a plain failure alone', async () => {
    const lane = createWorld().limiter({ retry: true });
    await expect(lane.run(() => Promise.reject(httpError(400)))).rejects.toThrow('400');
    expect(lane.snapshot().outcomes.failure).toBe(1);
  });

  test('waits out Retry-After, frees each refused body, and returns the last response', async () => {
    const { clock, limiter } = createWorld();
    const responses = [];
    const call = limiter({ retry: { attempts: 2 } }).run(() => {
      responses.push(new Response('busy', { status: 429, headers: { 'Retry-After': '3' } }));
      return responses.at(-1);
    });
    await clock.advance(3000);
    expect(responses).toHaveLength(1);
    await clock.advance(100);
    expect(await (await call).text()).toBe('busy');
    expect(responses[0].bodyUsed).toBe(true);
  });

  test('stops when the signal aborts during the wait', async () => {
    const { clock, limiter } = createWorld();
    const abort = new AbortController();
    const call = caught(limiter({ retry: true }).run(() => Promise.reject(httpError(503)), { signal: abort.signal }));
    await settle();
    abort.abort('enough');
    expect(await call).toBe('enough');
    expect(clock.pending).toBe(0);
  });
});

describe('close', () => {
  test('finishes accepted work, refuses new work, and leaves the controller', async () => {
    const { clock, controller, limiter } = createWorld();
    const lane = limiter({ concurrency: 1 });
    const calls = [1, 2].map((value) => lane.run(() => clock.sleep(100).then(() => value)));
    const closing = lane.close();
    await expect(lane.run(() => 3)).rejects.toMatchObject({ code: 'FLYBALL_CLOSED' });
    await clock.advance(200);
    expect(await Promise.all([...calls, closing])).toEqual([1, 2, { running: 0, waiting: 0 }]);
    expect(controller.snapshot().lanes).toEqual([]);
  });

  test('says at its timeout what was left, even after a patient close', async () => {
    const { clock, limiter } = createWorld();
    const lane = limiter({ concurrency: 1 });
    let signal;
    void lane.run((task) => ((signal = task.signal), never()));
    const waiting = caught(lane.run(expect.unreachable));
    const closings = [lane.close(), lane.close({ timeoutMs: 50 })];
    await clock.advance(50);
    for (const closing of closings) expect(await closing).toEqual({ running: 1, waiting: 1 });
    expect(await waiting).toMatchObject({ code: 'FLYBALL_CLOSED' });
    expect(signal.aborted).toBe(true);
  });

  test.each([false, true])(
    "of the controller lets a task's calls into another limiter finish (inner busy: %s)",
    async (busy) => {
      const { clock, controller, limiter } = createWorld();
      const [inner, outer] = [limiter(), limiter({ concurrency: 1 })];
      if (busy) void inner.run(() => clock.sleep(10));
      const calls = [1, 2].map((value) => outer.run(() => clock.sleep(100).then(() => inner.run(() => value))));
      const closing = controller.close();
      await clock.advance(200);
      expect(await Promise.all([...calls, closing])).toEqual([1, 2, { running: 0, waiting: 0 }]);
      await expect(inner.run(() => 3)).rejects.toMatchObject({ code: 'FLYBALL_CLOSED' });
      expect(() => limiter()).toThrow(/closed/);
    },
  );
});

test('a call that timed out is not tried again until its handler has ended', async () => {
  const { clock, limiter } = createWorld();
  const { run } = limiter({ timeoutMs: 1000, retry: { attempts: 3 } });
  const starts = [];
  const slow = run(() => clock.sleep(starts.push(clock.time) < 3 ? 5000 : 1));
  const hung = run(never).catch((error) => [error.code, clock.time < 12_000]);
  await clock.advance(60_000);
  await slow;
  expect([starts, await hung]).toEqual([
    [0, 5000, 10_000],
    ['FLYBALL_TIMEOUT', true],
  ]);
});

test('a run of empty tasks seldom reads the clock, yet counts stay exact and a slow task is timed', async () => {
  const { clock, limiter } = createWorld();
  const { run, snapshot } = limiter({ mode: 'enforce' });
  let reads = 0;
  clock.now = () => ++reads && clock.time;
  for (let call = 0; call < 1000; call++) await run(() => ({ call }));
  expect(reads).toBeLessThan(400);
  await run(() => ({ status: 500 }));
  for (let call = 0; call < 100; call++) await run(() => {});
  void run(() => clock.sleep(500));
  await clock.advance(500);
  expect(snapshot()).toMatchObject({ serviceMs: 500 / 64, outcomes: { success: 1101, failure: 1 } });
});

/** The samples that the built-in law is given. A law of the user's would be given every call. */
function spyOnLaw() {
  const samples = [];
  const spy = vi.spyOn(LAWS, 'knee').mockReturnValue({ record: (sample) => void samples.push(sample) });
  onTestFinished(() => spy.mockRestore());
  return samples;
}

test('the law hears of a fair sample of empty tasks, and its ordinals count them all', async () => {
  const samples = spyOnLaw();
  const { run } = createWorld().limiter({ mode: 'enforce' });
  const random = seededRandom(1);
  for (let call = 0; call < 50_000; call++) await run(() => ({ status: random() < 0.005 ? 500 : undefined }));
  expect(samples.length).toBeLessThan(25_000);
  expect(samples.filter(({ outcome }) => outcome === 'failure').length / samples.length).toBeCloseTo(0.005, 2.5);
  expect(samples.at(-1).ordinal).toBeGreaterThan(49_850);
});

test('the law hears of every call while a slow one runs', async () => {
  const samples = spyOnLaw();
  const { clock, limiter } = createWorld();
  const { run } = limiter({ mode: 'enforce' });
  void run(never);
  await clock.advance(5);
  for (let call = 0; call < 1000; call++) await run(() => {});
  expect(samples).toHaveLength(1000);
});

test.each([
  ['a lane', (options) => createLimiter(options).run],
  [
    'a key',
    (options, { run } = createKeyedLimiter(options)) =>
      (task) =>
        run(task.name, task),
  ],
])('the law of %s hears of slow calls that come between runs of brief ones', async (_, create) => {
  const samples = spyOnLaw();
  const { clock, controller } = createWorld();
  const run = create({ controller, mode: 'enforce' });
  const [cached, slow] = [() => {}, () => clock.sleep(5)];
  for (let round = 0; round < 10; round++) {
    for (let call = 0; call < 500; call++) await run(cached);
    for (let call = 0; call < 8; call++) void run(slow);
    await clock.advance(10);
  }
  expect(samples.filter(({ latencyMs }) => latencyMs === 5).length).toBeGreaterThanOrEqual(9 * 8);
});

test.each(['fixed', 'enforce'])('no attempt of a %s map overlaps one that has timed out', async (mode) => {
  const { clock, limiter } = createWorld();
  const { map } = limiter({ mode, concurrency: 8, timeoutMs: 100, retry: { attempts: 4, baseMs: 10 } });
  const [running, seen] = [new Set(), { attempts: 0, overlaps: 0 }];
  async function ignoreSignal(ms) {
    seen.attempts++;
    if (running.has(ms)) seen.overlaps++;
    running.add(ms);
    await clock.sleep(ms);
    running.delete(ms);
  }
  const done = (async () => {
    for await (const _ of map([101, 105, 150, 2000], ignoreSignal, { settle: true }));
  })();
  await clock.advance(120_000);
  await done;
  expect(seen).toEqual({ attempts: 16, overlaps: 0 });
});
