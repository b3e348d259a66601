import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createWorld, dialledLaw, feed, stillLaw } from '../support/world.ts';
import { createHeapWorld, MB } from './simulated-heap.ts';

/** Only memory holds this lane back. */
const greedy = { mode: 'enforce', law: dialledLaw({ limit: 1000 }) };
const wide = { mode: 'enforce', concurrency: 200, law: stillLaw };

describe('what is learned', () => {
  describe.each([
    { share: 0.02, largeMb: 20, smallMb: 0.05 },
    { share: 0.1, largeMb: 8, smallMb: 0.1 },
  ])('$share of tasks hold $largeMb MB, and the rest $smallMb', ({ share, largeMb, smallMb }) => {
    test.each([
      ['are all as long', 50, ({ hold }, bytes) => hold(bytes)],
      ['end in batches', 75, ({ keep, clock }, bytes) => keep(bytes, () => clock.sleep(300 - (clock.now() % 100)))],
      ['differ in length', 80, ({ hold }, bytes, random) => hold(bytes, 30, 150 + 300 * random())],
    ])('if they %s, every run fits, with over %i at once', async (_, least, task) => {
      let done = 0;
      for (let seed = 1; seed <= 20; seed++) {
        const [world, random] = [createHeapWorld(), seededRandom(seed)];
        const bytes = () => (random() < share ? largeMb : smallMb) * MB;
        const flow = feed(world.limiter(greedy), 600, () => task(world, bytes(), random));
        await world.clock.advance(15_000);
        expect(world.heap.peak, `seed ${seed}`).toBeLessThan(world.heap.limit);
        done += flow.done;
      }
      expect(done / 20 / (15_000 / 300)).toBeGreaterThan(least);
    });
  });

  // The default law stays at its first limit for some rounds, in which tasks may seem alike.
  test.each([
    { share: 0.005, largeMb: 30 },
    { share: 0.02, largeMb: 20 },
    { share: 0.3, largeMb: 10 },
    { share: 0.5, largeMb: 12 },
  ])('under the default law, every run fits if $share of tasks hold $largeMb MB', async ({ share, largeMb }) => {
    for (let seed = 21; seed <= 40; seed++) {
      const [{ clock, limiter, heap, keep }, random] = [createHeapWorld(), seededRandom(seed * 7919)];
      const nextBatch = () => clock.sleep(300 - (clock.now() % 100));
      feed(limiter({ mode: 'enforce' }), 600, () => keep((random() < share ? largeMb : 0.05) * MB, nextBatch));
      await clock.advance(6000);
      expect(heap.peak, `seed ${seed}`).toBeLessThan(heap.limit);
    }
  });

  test.each([1, 2, 3])('a concurrency that fits is kept, though its tasks differ (seed %i)', async (seed) => {
    const [{ clock, limiter, hold }, random] = [createHeapWorld(), seededRandom(seed)];
    const lane = limiter({ ...greedy, concurrency: 16 });
    const flow = feed(lane, 100, () => hold((random() < 0.5 ? 11 : 0.1) * MB, 30, 150 + 300 * random()));
    await clock.advance(9000);
    expect(flow.done / (9000 / 300)).toBeGreaterThan(15);
  });

  test('what a stall adds to the heap has room in a container that is smaller than the heap', async () => {
    const [{ clock, limiter, resident, keep }, random] = [createHeapWorld(), seededRandom(1)];
    const stall = { until: undefined };
    resident.limit = 200 * MB;
    feed(limiter(greedy), 600, async () => {
      await clock.sleep(250 * (0.5 + random()));
      await keep(2 * MB, () => clock.sleep(50).then(() => stall.until));
    });
    await clock.advance(6000);
    stall.until = clock.sleep(2000);
    await clock.advance(1900);
    expect(resident.peak).toBeLessThan(resident.limit);
  });

  test('a lane gets its slots back from a trial, though the allocator kept their memory', async () => {
    const [{ clock, limiter, reading }, random] = [createWorld(), seededRandom(1)];
    const lane = limiter(greedy);
    const running = [];
    feed(lane, 300, async () => {
      reading.memory = Math.max(reading.memory ?? 0, 0.1 + 0.01 * lane.snapshot().inFlight);
      await clock.sleep(300 * (0.5 + random()));
    });
    for (let look = 0; look < 300; look++) running.push(await clock.advance(50).then(() => lane.snapshot().inFlight));
    const halved = running.findIndex((tasks, look) => look > 200 && tasks < 45);
    expect(halved).toBeGreaterThan(0);
    expect(running[halved + 24]).toBeGreaterThan(65);
  });

  test.each([1, 3])('a cheap lane grows beside one with rare, large tasks (seed %i)', async (seed) => {
    const [{ clock, limiter, hold }, random] = [createHeapWorld(), seededRandom(seed)];
    const task = (megabytes) => hold(megabytes * MB, 30, 150 + 300 * random());
    feed(limiter({ mode: 'enforce', concurrency: 2, maxConcurrency: 2 }), 4, () => task(random() < 0.1 ? 30 : 0.05));
    await clock.advance(10_000);
    const cheap = limiter({ ...greedy, concurrency: 10 });
    feed(cheap, 300, () => task(0.01));
    await clock.advance(60_000);
    expect(cheap.snapshot().inFlight).toBeGreaterThan(200);
  });

  test("calls that wait on their keys' quotas take no room from a keyed map's other keys", async () => {
    const { clock, controller, hold } = createHeapWorld();
    const keyed = createKeyedLimiter({ controller, mode: 'enforce', quotas: [{ limit: 1, perMs: 1000 }] });
    const items = Array.from({ length: 8000 }, (_, item) => item);
    const results = keyed.map(items, () => hold(MB), { key: (item) => Math.floor(item / 40), ordered: false });
    let taken = 0;
    void (async () => {
      while (!(await results.next()).done) taken++;
    })();
    await clock.advance(15_000);
    expect(taken).toBeGreaterThan(0.75 * 200 * 15);
  });

  test('uneven garbage is given no room', async () => {
    const [{ clock, limiter, hold }, random] = [createHeapWorld(), seededRandom(1)];
    const lane = limiter(greedy);
    feed(lane, 1000, () => clock.sleep(100).then(() => random() < 0.0005 && hold(20 * MB, 0, 0)));
    await clock.advance(2000);
    expect(lane.snapshot().inFlight).toBe(1000);
  });

  test.each(['beside', 'after'])('a new lane of 4 MB tasks %s a cheap one earns its own room', async (order) => {
    const { clock, limiter, heap, hold } = createHeapWorld();
    const cheap = feed(limiter(greedy), 300, () => clock.sleep(200));
    await clock.advance(3000);
    cheap.stopped = order === 'after';
    const lane = limiter(greedy);
    const costly = feed(lane, 300, () => hold(4 * MB));
    await clock.advance(9000);
    expect(heap.peak).toBeLessThan(heap.limit);
    expect(costly.done / (9000 / 300)).toBeGreaterThan(35);
    expect(lane.snapshot().boundBy).toBe('memory');
  });

  test('a keyed limiter with no maxTotal earns its room, as any lane does', async () => {
    const { clock, controller, heap, hold } = createHeapWorld();
    const keyed = createKeyedLimiter({ controller, mode: 'enforce' });
    let done = 0;
    for (let call = 0; call < 3000; call++) void keyed.run(call % 100, () => hold(4 * MB)).then(() => done++);
    await clock.advance(9000);
    expect(heap.peak).toBeLessThan(heap.limit);
    expect(done / (9000 / 300)).toBeGreaterThan(36);
    expect(keyed.snapshot().boundBy).toBe('memory');
  });

  test('cheap calls of many keys soon reach the default maxTotal, though the first key hangs', async () => {
    const { clock, controller } = createHeapWorld();
    const keyed = createKeyedLimiter({ controller, mode: 'enforce' });
    for (let call = 0; call < 16; call++) void keyed.run('hung', () => clock.sleep(1e6));
    for (let call = 0; call < 20_000; call++) void keyed.run(call % 100, () => clock.sleep(300));
    await clock.advance(3000);
    expect(keyed.snapshot().inFlight).toBe(1000);
  });

  test('a new lane gets its share beside one that has filled memory', async () => {
    const { clock, limiter, heap, hold } = createHeapWorld();
    feed(limiter(greedy), 300, () => hold(4 * MB, 0));
    await clock.advance(5000);
    const cheap = limiter(greedy);
    feed(cheap, 300, () => clock.sleep(200));
    await clock.advance(15_000);
    expect(heap.peak).toBeLessThan(heap.limit);
    expect(cheap.snapshot().inFlight).toBeGreaterThan(32);
  });

  test.each([0.12, 0.05, 0.02])('idle children that keep %f each are not added to after every lull', async (cost) => {
    const { clock, limiter, reading } = createWorld();
    reading.memory = 0.15;
    feed(limiter({ ...wide, concurrency: 100 }), 100, () => clock.sleep(5000));
    const lane = limiter({ ...greedy, concurrency: 4 });
    let idle = 0;
    async function inPooledChild() {
      if (idle > 0) idle--;
      else await clock.sleep(200).then(() => (reading.memory += cost));
      await clock.sleep(300);
      idle++;
    }
    for (const lullMs of [5000, 35_000, 5000]) {
      const flow = feed(lane, 100, inPooledChild);
      await clock.advance(12_000);
      flow.stopped = true;
      await clock.advance(lullMs);
    }
    expect(reading.memory).toBeGreaterThan(0.7);
    expect(reading.memory).toBeLessThan(0.9);
  });

  test("a lane's room lapses while it is idle, although another keeps the process busy", async () => {
    const { clock, limiter, heap, hold } = createHeapWorld();
    const lane = limiter(greedy);
    feed(limiter(greedy), 100, () => clock.sleep(1000));
    const early = feed(lane, 100, () => clock.sleep(200));
    await clock.advance(3000);
    early.stopped = true;
    await clock.advance(35_000);
    feed(lane, 100, () => hold(4 * MB));
    await clock.advance(3000);
    expect(heap.peak).toBeLessThan(heap.limit);
  });
});

describe('cost: { memoryBytes }', () => {
  const cost = (megabytes) => ({ cost: { memoryBytes: megabytes * MB } });

  test('a flood of costly tasks after cheap ones fits, and uses the room', async () => {
    const { clock, limiter, heap, hold } = createHeapWorld();
    const lane = limiter(greedy);
    const cheap = feed(lane, 500, () => clock.sleep(100));
    await clock.advance(2000);
    cheap.stopped = true;
    const calls = Array.from({ length: 400 }, () => lane.run(() => hold(4 * MB), cost(4)));
    await clock.advance(1000);
    expect(lane.snapshot().boundBy).toBe('memory');
    await clock.advance(2500);
    await Promise.all(calls);
    expect(heap.peak / heap.limit).toBeCloseTo(0.75, 1);
  });

  test("a worker's jobs reserve it, with no quota declared", async () => {
    const { clock, controller, heap, hold } = createHeapWorld();
    const jobs = Array.from({ length: 50 }, (_, id) => ({ id }));
    let done = 0;
    createWorker({
      ...wide,
      controller,
      source: { poll: async ({ count }) => jobs.splice(0, count), report: async () => done++ },
      cost: () => ({ memoryBytes: 40 * MB }),
      handler: () => hold(40 * MB),
    });
    await clock.advance(6000);
    expect([done, heap.peak]).toEqual([50, (15 + 4 * 40) * MB]);
  });

  test("a keyed limiter's keys share the room", async () => {
    const { clock, controller, heap, hold } = createHeapWorld();
    const hosts = createKeyedLimiter({ mode: 'enforce', controller });
    const calls = Array.from({ length: 50 }, (_, key) => hosts.run(String(key), () => hold(40 * MB), cost(40)));
    await clock.advance(6000);
    await Promise.all(calls);
    expect(heap.peak).toBe((15 + 4 * 40) * MB);
  });

  test('a task larger than the room runs alone, and small ones of another lane do not starve it', async () => {
    const { clock, limiter } = createHeapWorld();
    const [small, large] = [limiter(wide), limiter(wide)];
    for (let index = 0; index < 1000; index++) void small.run(() => clock.sleep(100 + index), cost(10));
    void large.run(() => clock.sleep(60_000), cost(1));
    let ran = false;
    void large.run(() => (ran = true), cost(150));
    await clock.advance(500);
    expect(ran).toBe(true);

    const alone = createHeapWorld();
    const lane = alone.limiter(wide);
    const calls = [1, 2].map(() => lane.run(() => alone.clock.sleep(100), cost(1000)));
    expect(lane.snapshot().inFlight).toBe(1);
    await alone.clock.advance(200);
    await Promise.all(calls);
  });

  test('an inner call is not left waiting on the tasks that wait on it', async () => {
    const { clock, limiter } = createHeapWorld();
    const [outer, inner] = [limiter(wide), limiter(wide)];
    const task = () => inner.run(() => clock.sleep(10).then(() => 1), cost(80));
    const calls = Array.from({ length: 10 }, () => outer.run(task, cost(80)));
    await clock.advance(1000);
    expect(await Promise.all(calls)).toHaveLength(10);
  });

  test('a call that is aborted while it waits holds up no other lane', async () => {
    const { clock, limiter } = createHeapWorld();
    const [first, second] = [limiter(wide), limiter(wide)];
    const abort = new AbortController();
    for (const lane of [first, second]) void lane.run(() => clock.sleep(60_000), cost(10));
    first.run(() => {}, { ...cost(170), signal: abort.signal }).catch(() => {});
    void second.run(() => clock.sleep(60_000), cost(10));
    expect(second.snapshot().inFlight).toBe(1);
    abort.abort();
    await clock.advance(50);
    expect(second.snapshot().inFlight).toBe(2);
  });

  test.each(['fixed', 'observe'])('it holds nothing back in %s mode', (mode) => {
    const { clock, limiter } = createHeapWorld();
    const lane = limiter({ mode });
    for (let index = 0; index < 16; index++) void lane.run(() => clock.sleep(100), cost(100));
    expect(lane.snapshot().inFlight).toBe(16);
  });
});

test.each([{ maxCapacity: 100 }, {}])(
  'an inner limiter gets its half when capacity is short, at %o',
  async (options) => {
    const { clock, limiter, reading } = createWorld(options);
    reading.cpu = 0.85;
    const [outer, inner] = [0, 1].map(() => limiter({ ...wide, concurrency: 100 }));
    const flow = feed(outer, 5000, () => inner.run(() => clock.sleep(100)));
    await clock.advance(3000);
    const before = flow.done;
    await clock.advance(2000);
    // Each piece of work takes two slots, so 100 slots allow 50 at once.
    expect((flow.done - before) / 20).toBeGreaterThan(45);
  },
);
