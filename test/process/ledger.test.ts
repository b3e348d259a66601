import { describe, expect, test, vi } from 'vitest';
import { generateMix } from '../../bench/process/mixed.ts';
import { ResultSizes } from '../../src/capacity/memory/result-sizes.ts';
import { sizeOf } from '../../src/capacity/memory/size-of.ts';
import { ProcessMonitor } from '../../src/capacity/monitor.ts';
import { ProcessReader } from '../../src/capacity/readings/sampler.ts';
import { createController, createKeyedLimiter, createLimiter } from '../../src/index.ts';
import { seededRandom } from '../../src/support/random.ts';
import { FULL } from '../support/full.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { createWorld, dialledLaw, feed } from '../support/world.ts';
import { createHeapWorld, MB } from './simulated-heap.ts';
import { simulateMix } from './simulated-mix.ts';

const greedy = { mode: 'enforce', law: dialledLaw({ limit: 1000 }) };
const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1);

const lane = {
  place: 'heap',
  concurrency: 16,
  callers: 60,
  startsAtMs: 0,
  taskMs: 300,
  bytes: 2 * MB,
  garbageBytes: 0,
};
const stalling = (seed, lanes) => ({ seed, lanes, lastsMs: 6000, stall: { atMs: 4000, ms: 1500 } });

test.each(seeds(3))('twelve lanes that stall together fit, and use the room (seed %i)', async (seed) => {
  const { fullest } = await simulateMix(stalling(seed, Array(12).fill({ ...lane, part: 0.5 })));
  expect(fullest).toBeLessThan(0.9);
  expect(fullest).toBeGreaterThan(0.6);
});

test.each(seeds(2))('twelve lanes do not each keep their own peak, under the default law (seed %i)', async (seed) => {
  const mix = { seed, lanes: Array(12).fill({ ...lane, part: 0.5 }), lastsMs: 10_000, stall: { atMs: 8000, ms: 1500 } };
  expect((await simulateMix(mix, { mode: 'enforce' })).fullest).toBeLessThan(0.8);
});

test.each(seeds(3))('tasks that hold memory for a tenth of their length fit in a stall (seed %i)', async (seed) => {
  const { fullest } = await simulateMix(stalling(seed, [{ ...lane, callers: 600, part: 0.1 }]));
  expect(fullest).toBeLessThan(0.9);
});

test.each(['heap', 'buffer'])('so do tasks that hold it for a hundredth, in the %s', async (place) => {
  for (const seed of seeds(3)) {
    const { fullest } = await simulateMix(stalling(seed, [{ ...lane, place, callers: 600, part: 0.01 }]));
    expect(fullest).toBeLessThan(0.95);
  }
});

test.each(seeds(5))('Buffers fit in a stall, and while its garbage waits to be freed (seed %i)', async (seed) => {
  const { fullest } = await simulateMix(stalling(seed, [{ ...lane, place: 'buffer', callers: 600, part: 0.5 }]));
  expect(fullest).toBeLessThan(0.95);
  expect(fullest).toBeGreaterThan(0.75);
});

describe.each([
  ['one lane', [{ ...lane, callers: 300, part: 0.5 }]],
  ['twelve lanes', Array(12).fill({ ...lane, part: 0.5 })],
  ['Buffers', [{ ...lane, place: 'buffer', callers: 400, part: 0.5 }]],
])('%s', (_, lanes) => {
  test.each(seeds(6))('a stall %i half-seconds into the growth leaves a margin', async (seed) => {
    const { fullest } = await simulateMix({ seed, lanes, lastsMs: 5000, stall: { atMs: 500 * seed, ms: 1500 } });
    expect(fullest).toBeLessThan(0.9);
  });
});

test('a stall costs no slots once it is over', async () => {
  const mix = { seed: 1, lanes: [{ ...lane, callers: 300, part: 1 }], lastsMs: 9000 };
  const [steady] = (await simulateMix(mix)).done;
  const [stalled] = (await simulateMix({ ...mix, lastsMs: 10_000, stall: { atMs: 3000, ms: 1000 } })).done;
  expect(stalled).toBeGreaterThan(0.95 * steady);
});

// In 108, a quick lane is charged for a slower one's memory. In 635, quick tasks are refused many times between looks.
test.each([...new Set([...seeds(FULL ? 200 : 20), 108, 635])])('a generated mix fits (seed %i)', async (seed) => {
  const { fullest, done } = await simulateMix(generateMix(seed, 'usual'));
  expect(fullest).toBeLessThan(1);
  expect(Math.min(...done)).toBeGreaterThan(0);
});

test('a second flood of costly tasks is foreseen, though cheap ones came between', async () => {
  const { clock, limiter, heap, hold } = createHeapWorld();
  let bytes = 4 * MB;
  feed(limiter(greedy), 600, () => hold(bytes));
  for (const next of [0, 4 * MB, 0]) {
    await clock.advance(8000);
    bytes = next;
  }
  expect(heap.peak).toBeLessThan(0.9 * heap.limit);
});

test('a lane leaves the ledger and joins it again with its slots out', async () => {
  const { clock, limiter, heap, hold } = createHeapWorld();
  const [moving, staying] = [limiter(greedy), limiter(greedy)];
  for (const each of [moving, staying]) feed(each, 200, () => hold(2 * MB));
  await clock.advance(4010);
  moving.update({ mode: 'fixed' });
  await clock.advance(4010);
  expect(moving.snapshot().inFlight).toBe(16);
  expect(staying.snapshot().inFlight).toBeGreaterThan(45);
  moving.update({ mode: 'enforce' });
  // A trial may halve it for a moment.
  const running = [];
  for (let second = 0; second < 7; second++)
    running.push(await clock.advance(1000).then(() => moving.snapshot().inFlight));
  expect(Math.max(...running)).toBeGreaterThan(25);
  expect(heap.peak).toBeLessThan(0.9 * heap.limit);
});

test('a lane whose tasks fit only one at a time always has one running', async () => {
  const { clock, limiter, hold } = createHeapWorld();
  const single = limiter({ ...greedy, concurrency: 1 });
  feed(single, 10, () => hold(120 * MB));
  for (let step = 0; step < 100; step++) {
    await clock.advance(200);
    expect(single.snapshot().inFlight).toBe(1);
  }
});

test('a lane that runs nothing during a trial keeps the process alive', async () => {
  const { clock, limiter, reading } = createWorld();
  const held = limiter({ ...greedy, concurrency: 4 });
  feed(held, 10, () => clock.sleep(100));
  reading.heap = 0.8;
  const running = new Set();
  for (let step = 0; step < 300; step++) {
    await clock.advance(50);
    running.add(held.snapshot().inFlight);
    expect(clock.keepingAlive).toBeGreaterThan(0);
  }
  expect(Math.max(...running)).toBeGreaterThanOrEqual(4);
  expect(held.snapshot().inFlight).toBeGreaterThanOrEqual(4);
});

test('observe advises what fits, and holds nothing back', async () => {
  const { clock, limiter, hold } = createHeapWorld();
  const observed = limiter({ ...greedy, mode: 'observe', concurrency: 100 });
  feed(observed, 600, () => hold(2 * MB));
  await clock.advance(4000);
  const { inFlight, advice } = observed.snapshot();
  expect([inFlight, advice.boundBy]).toEqual([100, 'memory']);
  expect(advice.limit).toBeCloseTo(88, -1);
});

test.each([
  ['a limit of Infinity', () => ({ memory: 0.1, heapLimitBytes: Infinity, memoryLimitBytes: Infinity })],
  ['a limit of NaN', () => ({ heapLimitBytes: NaN })],
  ['one figure of NaN', (count) => ({ heapPromoted: count === 5 ? NaN : 0 })],
])('a sampler that gives %s holds nothing back', async (_, more) => {
  let count = 0;
  const { clock, limiter } = createWorld({ sampler: () => ({ cpu: 0.1, heap: 0.1, ...more(count++) }) });
  const lane = limiter(greedy);
  feed(lane, 200, () => clock.sleep(100));
  await clock.advance(3000);
  expect(lane.snapshot().inFlight).toBe(200);
});

test('a loop so busy that looks come late still has every start noted', () => {
  const sampler = Object.assign(() => ({ cpu: 0.1, heap: 0.1 }), { note: vi.fn() });
  const monitor = ProcessMonitor.for(new VirtualClock(), sampler);
  monitor.look({ settings: {} }, 0, false);
  for (let now = 1; now <= 300; now++) monitor.note(now);
  expect(sampler.note).toHaveBeenCalledTimes(300);
  for (let start = 0; start < 10_000; start++) monitor.note(300);
  expect(sampler.note.mock.calls.length).toBeLessThan(1000);
});

test('tasks that end with none to follow them are noted', async () => {
  const sampler = Object.assign(() => ({ cpu: 0.1, heap: 0.1 }), { note: vi.fn() });
  const { clock, limiter } = createWorld({ sampler });
  const lane = limiter(greedy);
  for (let task = 0; task < 10; task++) void lane.run(() => clock.sleep(100));
  await clock.advance(50);
  sampler.note.mockClear();
  await clock.advance(100);
  expect(sampler.note).toHaveBeenCalledTimes(10);
});

test('controllers share one sampler and one ledger', async ({ onTestFinished }) => {
  const clock = new VirtualClock();
  let [held, most] = [0, 0];
  const read = vi.spyOn(ProcessReader.prototype, 'read').mockImplementation(() => ({ cpu: 0.1, heap: 0.1 + held }));
  onTestFinished(() => read.mockRestore());
  for (let count = 0; count < 12; count++) {
    feed(createLimiter({ ...greedy, controller: createController({ clock }) }), 60, async () => {
      most = Math.max(most, (held += 0.01));
      await clock.sleep(300);
      held -= 0.01;
    });
    await clock.advance(2);
  }
  read.mockClear();
  await clock.advance(5000);
  expect(read).toHaveBeenCalledTimes(5000 / 25);
  expect(0.1 + most).toBeLessThan(0.85);
  expect(0.1 + most).toBeGreaterThan(0.65);
});

describe.each(['plain', 'keyed'])('a %s map with results of 200 kB', (kind) => {
  function* endless() {
    for (let item = 0; ; item++) yield item;
  }

  /** Each result is on the heap until the consumer has taken it. */
  function start(taskMs, consumerMs) {
    const [world, random] = [createHeapWorld(), seededRandom(1)];
    const { clock, controller, keep } = world;
    const flow = { taken: 0 };
    async function task(item) {
      await clock.sleep(taskMs(item) * (0.8 + 0.4 * random()));
      return new Promise((resolve) => void keep(200_000, () => new Promise(resolve)));
    }
    const results =
      kind === 'plain'
        ? world.limiter(greedy).map(endless(), task)
        : createKeyedLimiter({ ...greedy, controller }).map(endless(), task, { key: (item) => item % 100 });
    void (async () => {
      for await (const free of results) {
        free();
        flow.taken++;
        if (consumerMs > 0) await clock.sleep(consumerMs);
      }
    })();
    return { ...world, flow };
  }

  test('does not grow while its consumer is slow, and keeps that busy', async () => {
    const { clock, heap, flow } = start(() => 300, 20);
    await clock.advance(20_000);
    expect(heap.peak).toBeLessThan(15 * MB + 200 * 200_000);
    expect(flow.taken).toBeGreaterThan(0.95 * 50 * 20);
  });

  test('fits while they pile up behind one slow item, and then goes on', async () => {
    const { clock, heap, flow } = start((item) => (item === 0 ? 20_000 : 300), 0);
    await clock.advance(15_000);
    expect(flow.taken).toBe(0);
    await clock.advance(15_000);
    expect(heap.peak).toBeLessThan(heap.limit);
    expect(flow.taken).toBeGreaterThan(2000);
  });
});

describe('garbage that no collection finds', () => {
  /** Each lane's task allocates `taskBytes` as it ends. `most(ms)` gives the most tasks that ran at once in that time. */
  function start(taskBytes, lanes = 1) {
    const flow = { taskBytes, allocated: 0, running: 0, most: 0, otherBytesPerLook: 0 };
    function sampler() {
      const heapAllocated = (flow.allocated + flow.otherBytesPerLook) / (256 * MB);
      flow.allocated = 0;
      return { cpu: 0.1, heap: 15 / 256, heapLimitBytes: 256 * MB, heapAllocated };
    }
    const { clock, limiter } = createHeapWorld({ sampler });
    const random = seededRandom(1);
    async function task() {
      flow.most = Math.max(flow.most, ++flow.running);
      await clock.sleep(1000 * (0.5 + random()));
      flow.allocated += flow.taskBytes;
      flow.running--;
    }
    for (let lane = 0; lane < lanes; lane++) feed(limiter(greedy), 1100, task);
    async function most(ms) {
      flow.most = 0;
      await clock.advance(ms);
      return flow.most;
    }
    return { flow, most };
  }

  test.each([1, 4])(
    "has room if it is the tasks', in case a stall leaves them holding it (%i lanes)",
    async (lanes) => {
      const { most } = start(MB, lanes);
      await most(10_000);
      const running = await most(60_000);
      expect(15 + running).toBeLessThan(0.9 * 256);
      expect(running).toBeGreaterThan(130);
    },
  );

  test('never cuts a lane below its concurrency, and lets it grow once its tasks are cheap', async () => {
    const { flow, most } = start(100 * MB);
    await most(30_000);
    expect(await most(60_000)).toBe(16);
    expect(flow.running).toBe(16);
    flow.taskBytes = 1000;
    expect(await most(120_000)).toBe(1000);
  });

  test.each([3, 6, 10, 30])("costs no slots if it is other work's, which later makes %i MB a look", async (mb) => {
    const { flow, most } = start(1000);
    await most(20_000);
    flow.otherBytesPerLook = mb * MB;
    await most(90_000);
    expect(flow.running).toBe(1000);
  });
});

describe.each(['plain', 'keyed'])('a %s map whose quick consumer stops', (kind) => {
  /** No reading shows a result, since each is dropped at once. Returns those that the stop leaves waiting. */
  async function pileUp(resultOf, stopsAtMs = 4000, newBytes) {
    const flow = { made: 0, taken: 0, running: 0, read: 0 };
    function sampler() {
      const heapAllocated = newBytes && ((flow.made - flow.read) * newBytes) / (256 * MB);
      flow.read = flow.made;
      return { cpu: 0.1, heap: 15 / 256, heapLimitBytes: 256 * MB, heapAllocated };
    }
    const { clock, controller, limiter } = createHeapWorld({ sampler });
    const random = seededRandom(1);
    const items = Array.from({ length: 1e5 }, (_, item) => item);
    async function task() {
      flow.running++;
      await clock.sleep(300 * (0.5 + random()));
      flow.running--;
      flow.made++;
      return resultOf();
    }
    const results =
      kind === 'plain'
        ? limiter(greedy).map(items, task, { ordered: false })
        : createKeyedLimiter({ ...greedy, controller }).map(items, task, { ordered: false, key: (item) => item % 100 });
    void (async () => {
      while (clock.now() < stopsAtMs) await results.next().then(() => flow.taken++);
    })();
    await clock.advance(stopsAtMs);
    const { running } = flow;
    await clock.advance(60_000);
    return { running, waiting: flow.made - flow.taken };
  }

  const text = 'x'.repeat(2 * MB);

  test.each([500, 1000, 4000])('has room for its results of 2 MB, at %i ms', async (stopsAtMs) => {
    const { waiting } = await pileUp(() => ({ text }), stopsAtMs);
    expect(15 + 2 * waiting).toBeLessThan(0.9 * 256);
  });

  test('uses that room', async () => {
    expect((await pileUp(() => ({ text }))).running).toBeGreaterThan(80);
  });

  test.each([2, 8])('has room for them though one part in %i of what they took was read', async (parts) => {
    const { waiting } = await pileUp(() => ({ text }), 4000, (2 * MB) / parts);
    expect(15 + 2 * waiting).toBeLessThan(0.9 * 256);
  });

  test.each([1000, 1500, 4000])('has room for results that a closure hides, at %i ms', async (stopsAtMs) => {
    const { waiting } = await pileUp(() => () => text, stopsAtMs, 2 * MB);
    expect(15 + 2 * waiting).toBeLessThan(0.9 * 256);
  });

  const file = Buffer.alloc(2 * MB);

  test.each([
    ['one string', () => text],
    ['views of one Buffer', () => file.subarray(1)],
  ])('loses no slot to results that are %s', async (_, resultOf) => {
    expect((await pileUp(resultOf, 4000, 1000)).running).toBeGreaterThan(950);
  });

  test('loses no slot to what its results share', async () => {
    const shared = { text };
    expect((await pileUp(() => ({ shared, id: 1 }))).running).toBeGreaterThan(950);
  });
});

test.each([true, false])(
  "a keyed map's calls that wait on quotas add no hidden results to a pile, and all run later (ordered: %s)",
  async (ordered) => {
    const [{ clock, controller, keep, heap }, random] = [createHeapWorld(), seededRandom(1)];
    const keyed = createKeyedLimiter({ controller, mode: 'enforce', quotas: [{ limit: 1, perMs: 1000 }] });
    const [items, started] = [seeds(2000), []];
    async function task(item) {
      started.push(item);
      await clock.sleep(200 + 200 * random());
      return new Promise((resolve) => void keep(MB, () => new Promise(resolve)));
    }
    let taken = 0;
    void (async () => {
      for await (const free of keyed.map(items, task, { key: (item) => item % 100, ordered })) {
        free();
        if (++taken === 600) await clock.sleep(120_000);
      }
    })();
    await clock.advance(200_000);
    expect(heap.peak).toBeLessThan(heap.limit);
    const byKey = (all) => all.toSorted((one, other) => (one % 100) - (other % 100));
    expect([taken, byKey(started)]).toEqual([2000, byKey(items)]);
  },
);

test('small results cost no slot to a map whose declared tasks fill the room', async () => {
  async function count(resultOf) {
    const { clock, limiter, hold } = createHeapWorld();
    const task = (item) => hold(4 * MB, 30, 200 + (item % 200)).then(resultOf);
    const results = limiter(greedy).map(seeds(1e4), task, { ordered: false, cost: () => ({ memoryBytes: 4 * MB }) });
    let taken = 0;
    void (async () => {
      while (!(await results.next()).done) taken++;
    })();
    await clock.advance(10_000);
    return taken;
  }
  expect(await count(() => ({ ok: true }))).toBe(await count(() => undefined));
});

describe('the size of a result', () => {
  const measure = (value) => sizeOf(value, new WeakSet(), 0.5);
  const page = () => ({ id: 1, body: 'x'.repeat(10_000) });
  const pages = () => Array.from({ length: 100 }, page);

  test.each([
    ['a string', 'x'.repeat(1e6)],
    ['numbers', Array(125_000).fill(0.5)],
    ['rows', { status: 200, data: { rows: pages() } }],
    ['a table', Object.fromEntries(pages().entries())],
    ['a Map', new Map(pages().entries())],
    ['a Set', new Set(pages())],
  ])('is estimated for %s', (_, value) => expect(measure(value).heapBytes / 1e6).toBeCloseTo(1, 1));

  test('is taken less often for a table of many keys', () => {
    const sizes = new ResultSizes();
    sizes.note(Object.fromEntries(seeds(50_000).entries()));
    const first = sizes.partOf(MB, MB);
    const parts = seeds(200).map(() => {
      sizes.look(1, 1, { heap: MB, buffers: 0 });
      sizes.note(1);
      return sizes.partOf(MB, MB);
    });
    expect([parts[90], parts[110]]).toEqual([first, 0]);
  });

  test('is still held to what was allocated after a look that did not say', () => {
    const sizes = new ResultSizes();
    for (const allocated of [undefined, { heap: 1000, buffers: 0 }]) {
      sizes.note('x'.repeat(MB));
      sizes.look(1, 1, allocated);
    }
    expect(sizes.partOf(MB, MB)).toBeLessThan(0.01);
  });

  test('has Buffers apart', () => {
    const { heapBytes, bufferBytes } = measure([Buffer.alloc(1e6), new ArrayBuffer(1e6)]);
    expect([heapBytes < 100, bufferBytes]).toEqual([true, 2e6]);
  });

  test('is found for a view of a buffer that was transferred', () => {
    const view = new DataView(new ArrayBuffer(8));
    structuredClone(view.buffer, { transfer: [view.buffer] });
    expect(measure(view).bufferBytes).toBe(0);
  });

  test("is found without running the user's code, or going round in circles", () => {
    const run = vi.fn();
    const { proxy: revoked, revoke } = Proxy.revocable({}, {});
    revoke();
    const value = { proxy: new Proxy({}, { ownKeys: run, getPrototypeOf: run }), revoked };
    Object.defineProperty(value, 'lazy', { enumerable: true, get: run });
    value.binary = [Buffer.alloc(1), new ArrayBuffer(1), new SharedArrayBuffer(1), new DataView(new ArrayBuffer(1))];
    for (const each of value.binary) Object.defineProperty(each, 'byteLength', { get: run });
    value.self = value;
    value.chain = Array.from({ length: 1e5 }).reduce((next) => ({ next }), {});
    expect(measure(value).heapBytes).toBeLessThan(1000);
    expect(run).not.toHaveBeenCalled();
  });
});
