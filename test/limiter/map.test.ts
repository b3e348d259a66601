import { expect, test } from 'vitest';
import { limiterOf, openDispatcher } from '../../src/feeders/limiter/limiter.ts';
import { createKeyedLimiter, createLimiter } from '../../src/index.ts';
import { settle } from '../support/virtual-clock.ts';
import { createWorld, never } from '../support/world.ts';

async function collect(results, into = []) {
  for await (const value of results) into.push(value);
  return into;
}

function counting(length = Infinity) {
  const input = { taken: 0, closed: false };
  input.items = (function* () {
    try {
      while (input.taken < length) yield input.taken++;
    } finally {
      input.closed = true;
    }
  })();
  return input;
}

async function* slowly(items) {
  for (const item of items) yield await Promise.resolve(item);
}

test.each([
  [true, [30, 10, 20]],
  [false, [10, 20, 30]],
])('ordered: %s, over sync and async input', async (ordered, expected) => {
  const { clock, limiter } = createWorld();
  const { map } = limiter();
  const runs = [[30, 10, 20], slowly([30, 10, 20])].map((items) =>
    collect(map(items, (ms) => clock.sleep(ms).then(() => ms), { ordered })),
  );
  await clock.advance(30);
  expect(await Promise.all(runs)).toEqual([expected, expected]);
});

test('passes the index, and an empty input yields nothing', async () => {
  const { map } = createWorld().limiter();
  expect(await collect(map('ab', (letter, _task, index) => letter + index))).toEqual(['a0', 'b1']);
  expect(await collect(map(slowly([]), never))).toEqual([]);
});

test('a million items pass through a bounded window', async () => {
  const input = counting(1_000_000);
  let [seen, widest] = [0, 0];
  for await (const item of createWorld()
    .limiter({ concurrency: 8 })
    .map(input.items, (item) => item)) {
    if (item === seen) seen++;
    widest = Math.max(widest, input.taken - seen);
  }
  expect(seen).toBe(1_000_000);
  expect(widest).toBeLessThanOrEqual(32);
});

test('takes nothing until asked, and little behind a slow first item', async () => {
  const input = counting();
  const results = createWorld()
    .limiter({ concurrency: 4 })
    .map(input.items, (item) => item || never(), { maxBuffered: 10 });
  await settle();
  expect(input.taken).toBe(0);
  void results.next();
  await settle();
  expect(input.taken).toBe(10);
});

test('a break aborts and awaits the running tasks, starts no more, and closes the input', async () => {
  const lane = createWorld().limiter({ concurrency: 2 });
  const input = counting();
  const started = [];
  const mapper = (item, { signal }) => {
    started.push(item);
    return item === 0 ? 'first' : new Promise((_, reject) => signal.addEventListener('abort', reject));
  };
  for await (const _ of lane.map(input.items, mapper)) break;
  expect(started).toEqual([0, 1, 2]);
  expect(input.closed).toBe(true);
  expect(lane.snapshot()).toMatchObject({ inFlight: 0, waiting: 0, outcomes: { ignore: 2, failure: 0 } });
});

test('an error starts nothing more, and comes after the results before it', async () => {
  const { clock, limiter } = createWorld();
  const input = counting();
  const [started, seen, error] = [[], [], new Error('mine')];
  const mapper = async (item) => {
    started.push(item);
    if (item === 1) throw error;
    return clock.sleep(100).then(() => item);
  };
  const ended = collect(limiter({ concurrency: 2 }).map(input.items, mapper), seen).catch((thrown) => thrown);
  await clock.advance(100);
  expect(await ended).toBe(error);
  expect({ started, seen, closed: input.closed }).toEqual({ started: [0, 1], seen: [0], closed: true });
});

test.each([true, false])("the input's error comes after its items (ordered: %s)", async (ordered) => {
  async function* broken() {
    yield* [1, 2];
    throw new Error('input');
  }
  const seen = [];
  await expect(
    collect(
      createWorld()
        .limiter()
        .map(broken(), (item) => item, { ordered }),
      seen,
    ),
  ).rejects.toThrow('input');
  expect(seen).toEqual([1, 2]);
});

test("an input that fails to close does not hide the mapper's error", async () => {
  const items = {
    [Symbol.iterator]: () => ({ next: () => ({ value: 1 }), return: () => Promise.reject(new Error('closing')) }),
  };
  await expect(
    collect(
      createWorld()
        .limiter()
        .map(items, () => Promise.reject(new Error('mine'))),
    ),
  ).rejects.toThrow('mine');
});

test('an input that goes quiet holds up neither a result nor a break', async () => {
  async function* quiet() {
    yield 1;
    await never();
  }
  const seen = [];
  for await (const item of createWorld()
    .limiter()
    .map(quiet(), (item) => item)) {
    seen.push(item);
    break;
  }
  expect(seen).toEqual([1]);
});

test('a signal stops it with its reason', async () => {
  const { clock, limiter } = createWorld();
  const abort = new AbortController();
  const input = counting();
  const ended = collect(limiter().map(input.items, () => clock.sleep(10), { signal: abort.signal })).catch(
    (error) => error,
  );
  await clock.advance(25);
  abort.abort('enough');
  await clock.advance(10);
  expect(await ended).toBe('enough');
  expect(input.closed).toBe(true);
});

test('it is not refused by maxWaiting, and bad arguments fail at the call', async () => {
  const { map } = createWorld().limiter({ concurrency: 1, maxWaiting: 0 });
  expect(await collect(map([1, 2, 3], (item) => item))).toEqual([1, 2, 3]);
  expect(() => map(5, never)).toThrow(/input must be an iterable/);
  expect(() => map([], never, { order: true })).toThrow(/no option 'order'/);
});

test.each([true, false])(
  'ordered: %s, a close lets the items that it accepted finish, and then throws',
  async (ordered) => {
    const { clock, limiter } = createWorld();
    const { map, close } = limiter({ concurrency: 2 });
    const [started, aborted, seen] = [[], [], []];
    const mapper = async (item, { signal }) => {
      started.push(item);
      await clock.sleep(item % 2 ? 300 : 100);
      if (signal.aborted) aborted.push(item);
      return item;
    };
    const ended = collect(map(counting(10).items, mapper, { ordered }), seen).catch((error) => error.code);
    await clock.advance(50);
    const closed = close({ timeoutMs: 25_000 });
    await clock.advance(1000);
    expect([await ended, await closed, aborted]).toEqual(['FLYBALL_CLOSED', { running: 0, waiting: 0 }, []]);
    expect([started, seen.toSorted((a, b) => a - b)]).toEqual([
      [0, 1, 2, 3],
      [0, 1, 2, 3],
    ]);
  },
);

test.each([
  [true, false],
  [false, false],
  [true, true],
  [false, true],
])('ordered: %s, keyed: %s, stop starts nothing more and yields all that was started', async (ordered, isKeyed) => {
  const { clock, controller } = createWorld();
  const { map, snapshot } = (isKeyed ? createKeyedLimiter : createLimiter)({ controller, concurrency: 3 });
  const [stop, input, started] = [new AbortController(), counting(200), []];
  const mapper = async (item, { signal }) => {
    started.push(item);
    await clock.sleep(item === 0 ? 5000 : 100);
    signal.throwIfAborted();
    return item;
  };
  const key = isKeyed ? { key: (item) => Math.floor(item / 50), maxBuffered: 120 } : {};
  const results = collect(map(input.items, mapper, { ordered, stop: stop.signal, ...key }));
  await clock.advance(250);
  stop.abort();
  const before = started.toSorted((a, b) => a - b);
  await clock.advance(6000);
  const values = await results;
  expect(ordered ? values : values.toSorted((a, b) => a - b)).toEqual(before);
  expect([started.length, input.closed, snapshot().waiting]).toEqual([before.length, true, 0]);
});

test('a stop that came first starts nothing, and one ends a map whose input is silent', async () => {
  const { map } = createWorld().limiter();
  expect(await collect(map([1, 2], never, { stop: AbortSignal.abort() }))).toEqual([]);
  const stop = new AbortController();
  const silent = { [Symbol.asyncIterator]: () => ({ next: never }) };
  const results = collect(map(silent, never, { stop: stop.signal }));
  await settle();
  stop.abort();
  expect(await results).toEqual([]);
});

test('size reaches the law, and a bad one is refused by name', async () => {
  const sizes = [];
  const law = () => ({ record: ({ size }) => void sizes.push(size) });
  const { map, run } = createWorld().limiter({ mode: 'enforce', concurrency: 1, law });
  await Promise.all([run(() => {}, { size: 7 }), run(() => {})]);
  await collect(map(['ab', ''], () => {}, { size: (item) => item.length }));
  expect(sizes).toEqual([7, undefined, 2, 0]);
  await expect(run(() => {}, { size: -1 })).rejects.toThrow('run: size must be a number of at least 0, but is -1');
  await expect(collect(map([1], () => {}, { size: () => undefined }))).rejects.toThrow("the size function's result");
});

test.each([false, true])('keyed: %s, remainingMs counts the wait for a quota', async (isKeyed) => {
  const { clock, controller } = createWorld();
  const quotas = [{ limit: 10, perMs: 10_000 }];
  const { map } = (isKeyed ? createKeyedLimiter : createLimiter)({ controller, concurrency: 2, quotas });
  const left = [];
  const options = { onProgress: ({ remainingMs }) => left.push(remainingMs), ...(isKeyed && { key: () => 'a' }) };
  void collect(map(Array.from({ length: 20 }), () => clock.sleep(20), options));
  await clock.advance(100);
  expect(left).toHaveLength(10);
  expect(left.at(-1)).toBeCloseTo(10_000, -3);
});

test('a map that begins while memory allows its lane no task goes on afterward', async () => {
  const { clock, controller } = createWorld();
  const dispatcher = openDispatcher('limiter', { controller, mode: 'enforce' });
  const { account } = dispatcher.lane.gates.process;
  account.trialSlots = account.leastSlots = 0;
  const values = [];
  void collect(
    limiterOf(dispatcher).map([1, 2, 3], (item) => item),
    values,
  );
  await clock.advance(100);
  expect(values).toEqual([]);
  account.trialSlots = Infinity;
  await clock.advance(2000);
  expect(values).toEqual([1, 2, 3]);
});

test('requests that are made without waiting are answered in order, and none after a return', async () => {
  const results = createWorld()
    .limiter()
    .map([0, 1, 2, 3, 4, 5, 6], (item) => item);
  await results.next();
  const early = [results.next(), results.next(), results.return(), results.next()];
  const steps = [...(await Promise.all(early)), await results.next()];
  expect(steps.map(({ value, done }) => (done ? 'done' : value))).toEqual([1, 2, 'done', 'done', 'done']);
});
