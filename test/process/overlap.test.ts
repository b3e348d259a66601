import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { createWorld, dialledLaw, feed } from '../support/world.ts';
import { createHeapWorld, MB } from './simulated-heap.ts';

const greedy = { mode: 'enforce', law: dialledLaw({ limit: 1000 }) };

/** Its tasks hold their bytes for the second half of about 300 ms. `stall` makes each hold them a second longer. */
function createStallWorld() {
  const [world, random] = [createHeapWorld(), seededRandom(1)];
  let stallMs = 0;
  function task(bytes) {
    const ms = 300 * (0.5 + random());
    return world.hold(bytes, ms / 2, ms + stallMs);
  }
  async function stall() {
    stallMs = 1000;
    await world.clock.advance(2000);
    return world.heap.peak / world.heap.limit;
  }
  return { ...world, task, stall };
}

describe('room for all tasks to hold their memory at once', () => {
  describe.each([
    [0.5, 0.85],
    [0.25, 0.95],
  ])('tasks that hold 2 MB for %f of their length', (part, fullest) => {
    test.each([1, 2, 3])('fit when a stall leaves them all holding it (seed %i)', async (seed) => {
      const { clock, limiter, heap, hold } = createHeapWorld();
      const random = seededRandom(seed);
      let stallMs = 0;
      const flow = feed(limiter(greedy), 600, () => {
        const ms = 300 * (0.5 + random());
        return hold(2 * MB, (1 - part) * ms, ms + stallMs);
      });
      await clock.advance(6000);
      expect(flow.done / (6000 / 300)).toBeGreaterThan(55);
      stallMs = 1000;
      await clock.advance(2000);
      expect(heap.peak).toBeLessThan(fullest * heap.limit);
    });
  });

  test('alike tasks get nearly all of it, once enough rounds have shown that they are alike', async () => {
    const { clock, limiter, task, stall } = createStallWorld();
    const flow = feed(limiter(greedy), 600, () => task(2 * MB));
    await clock.advance(24_000);
    const { done } = flow;
    await clock.advance(6000);
    expect((flow.done - done) / (6000 / 300)).toBeGreaterThan(80);
    expect(await stall()).toBeLessThan(0.85);
  });

  test.each([0, 0.15])('Buffers held for half of each task fit in a stall, beside %f that stay', async (staying) => {
    const [random, size] = [seededRandom(1), 0.005];
    let [held, allocated, most, stallMs] = [0, 0, 0, 0];
    function sampler() {
      const reading = {
        cpu: 0.1,
        heap: 0.1,
        memory: 0.2 + held,
        offHeapLive: staying + held,
        offHeapAllocated: allocated,
      };
      allocated = 0;
      return reading;
    }
    const { clock, limiter } = createWorld({ sampler });
    feed(limiter(greedy), 600, async () => {
      await clock.sleep(150 * (0.5 + random()));
      allocated += size;
      most = Math.max(most, (held += size));
      await clock.sleep(150 * (0.5 + random()) + stallMs);
      held -= size;
    });
    // With no notes between readings, it takes many rounds to show that the tasks are alike.
    await clock.advance(10_000);
    stallMs = 1000;
    await clock.advance(2000);
    expect(0.2 + most).toBeGreaterThan(0.75);
    expect(0.2 + most).toBeLessThan(0.925);
  });

  test.each(['heapPromoted', 'offHeapAllocated'])('garbage that shows as %s is given no room', async (figure) => {
    const world = createWorld();
    world.reading[figure] = 0.5;
    const lane = world.limiter(greedy);
    feed(lane, 1000, () => world.clock.sleep(100));
    await world.clock.advance(2000);
    expect(lane.snapshot().inFlight).toBe(1000);
  });

  test("a lane of slow, cheap tasks loses no slot to another lane's memory", async () => {
    const { clock, limiter, heap, hold } = createHeapWorld();
    const cheap = limiter(greedy);
    feed(cheap, 300, () => clock.sleep(2000));
    // By then all 300 have run from start to end.
    await clock.advance(14_000);
    feed(limiter(greedy), 60, () => hold(2 * MB));
    await clock.advance(10_000);
    expect(heap.peak).toBe((15 + 60 * 2) * MB);
    expect(cheap.snapshot().inFlight).toBe(300);
  });

  test('a lane that grew on cheap tasks gives slots back once they hold memory for half of their length', async () => {
    const { clock, limiter, heap, hold } = createHeapWorld();
    const random = seededRandom(1);
    let [bytes, stallMs] = [0, 0];
    feed(limiter(greedy), 150, () => {
      const ms = 300 * (0.5 + random());
      return hold(bytes, ms / 2, ms + stallMs);
    });
    await clock.advance(3000);
    bytes = 2 * MB;
    await clock.advance(20_000);
    stallMs = 1000;
    await clock.advance(2000);
    expect(heap.peak).toBeLessThan(0.95 * heap.limit);
  });

  test.each(['fixed', 'enforce'])('a lane of slow, cheap tasks grows beside a %s one that allocates', async (mode) => {
    const { clock, limiter, hold } = createHeapWorld();
    const random = seededRandom(1);
    const cheap = limiter(greedy);
    feed(cheap, 100, () => clock.sleep(2000 * (0.5 + random())));
    feed(limiter({ mode, concurrency: 35 }), 35, () => hold(2 * MB, 1, 300 * (0.5 + random())));
    await clock.advance(70_000);
    expect(cheap.snapshot().inFlight).toBe(100);
  });

  test('what a sampler said was allocated is not counted again while it throws', async () => {
    const readings = [
      { cpu: 0.1, heap: 0.05 },
      { cpu: 0.1, heap: 0.3, heapPromoted: 0.02 },
    ];
    const { clock, limiter } = createWorld({ sampler: () => readings.shift() });
    const lane = limiter(greedy);
    feed(lane, 200, () => clock.sleep(1000));
    await clock.advance(10_000);
    expect(lane.snapshot().inFlight).toBe(200);
  });
});

describe('a trial of whose memory it is', () => {
  test('adds no slots to a concurrency that only just fits', async () => {
    const { clock, limiter, task, stall } = createStallWorld();
    feed(limiter({ ...greedy, concurrency: 100 }), 300, () => task(2 * MB));
    await clock.advance(12_000);
    const fullest = await stall();
    expect(fullest).toBeLessThanOrEqual((15 + 100 * 2) / 256);
    expect(fullest).toBeGreaterThanOrEqual((15 + 80 * 2) / 256);
  });

  test("does not let three lanes each take the memory for the others'", async () => {
    const { clock, limiter, task, stall } = createStallWorld();
    for (let lane = 0; lane < 3; lane++) feed(limiter(greedy), 200, () => task(2 * MB));
    await clock.advance(23_000);
    expect(await stall()).toBeLessThan(0.95);
  });

  test('comes soon when tasks turn costly for a second time', async () => {
    const { clock, limiter, task, stall } = createStallWorld();
    let bytes = 2 * MB;
    feed(limiter(greedy), 150, () => task(bytes));
    await clock.advance(70_000);
    bytes = 0;
    await clock.advance(10_000);
    bytes = 2 * MB;
    await clock.advance(20_000);
    expect(await stall()).toBeLessThan(0.95);
  });

  test('goes on through the lulls between batches', async () => {
    const [{ clock, limiter, hold }, random] = [createHeapWorld(), seededRandom(1)];
    const cheap = limiter(greedy);
    feed(limiter({ mode: 'fixed', concurrency: 35 }), 35, () => hold(2 * MB, 1, 300 * (0.5 + random())));
    let most = 0;
    function task() {
      most = Math.max(most, cheap.snapshot().inFlight);
      return clock.sleep(2000 * (0.5 + random()));
    }
    const batch = () => Promise.all(Array.from({ length: 200 }, () => cheap.run(task))).then(batch);
    void batch();
    await clock.advance(90_000);
    expect(most).toBeGreaterThan(100);
  });

  test('does not charge a cache to tasks that only make garbage', async () => {
    const [{ clock, limiter, hold }, random] = [createHeapWorld(), seededRandom(1)];
    const lane = limiter(greedy);
    feed(lane, 300, () => clock.sleep(300 * (0.5 + random())).then(() => hold(MB / 4, 0, 0)));
    await clock.advance(5000);
    void hold(70 * MB, 1, 1e9);
    await clock.advance(25_000);
    expect(lane.snapshot().inFlight).toBe(300);
  });
});
