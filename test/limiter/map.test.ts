import { expect, test } from 'vitest';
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
