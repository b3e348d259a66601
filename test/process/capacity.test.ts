import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { divideCapacity } from '../../src/capacity/shares.ts';
import { createWorld, dialledLaw, feed, stillLaw } from '../support/world.ts';

/** A lane whose law wants far more than it starts with, under an endless backlog. */
function greedy(world, { concurrency = 100, ms = 500, ...options } = {}) {
  const lane = world.limiter({ mode: 'enforce', concurrency, law: dialledLaw({ limit: 1000 }), ...options });
  return { lane, flow: feed(lane, 1100, () => world.clock.sleep(ms)) };
}

async function capacitiesByTick({ clock, controller }, ticks) {
  const seen = [];
  for (let tick = 0; tick < ticks; tick++) {
    await clock.advance(5050);
    seen.push(controller.snapshot().capacity);
  }
  return seen;
}

describe('CPU', () => {
  test('far below the targets, capacity follows demand within a few tasks', async () => {
    const world = createWorld();
    const { lane } = greedy(world, { concurrency: 16, ms: 100 });
    await world.clock.advance(1000);
    expect(lane.snapshot().inFlight).toBe(1000);
  });

  test('near the target it grows 20% a tick, and at the target it holds', async () => {
    const world = createWorld();
    world.reading.cpu = 0.7;
    const { lane } = greedy(world);
    expect(await capacitiesByTick(world, 3)).toEqual([120, 144, 173]);
    world.reading.cpu = 0.85;
    expect(await capacitiesByTick(world, 2)).toEqual([173, 173]);
    expect(lane.snapshot()).toMatchObject({ limit: 173, boundBy: 'cpu', evidence: { cpu: 0.85 } });
  });

  test('sustained pressure cuts 25% a tick down to the minimum, and a spike cuts nothing', async () => {
    const world = createWorld({ minCapacity: 40 });
    world.reading.cpu = 0.85;
    greedy(world);
    await world.clock.advance(4000);
    world.reading.cpu = 0.99;
    expect(await capacitiesByTick(world, 5)).toEqual([100, 75, 56, 42, 40]);
  });

  test('a lane starts at its concurrency however busy the CPU is', () => {
    const world = createWorld();
    world.reading.cpu = 0.99;
    world.limiter({ mode: 'enforce' });
    expect(greedy(world).lane.snapshot().inFlight).toBe(100);
  });

  test.each([{ cpu: 0.82 }, { heap: 0.6 }, { memory: 0.7 }])(
    'what idleness took comes back at once, at %o',
    async (reading) => {
      const world = createWorld();
      Object.assign(world.reading, reading);
      const lane = world.limiter({ mode: 'enforce', concurrency: 100, law: stillLaw });
      await world.clock.advance(90_000);
      expect(world.controller.snapshot().capacity).toBe(4);
      feed(lane, 200, () => world.clock.sleep(1000));
      await world.clock.advance(300);
      expect(lane.snapshot().inFlight).toBe(100);
    },
  );

  test.each(['observe', 'enforce'])('a new %s lane does not undo a cut', async (mode) => {
    const world = createWorld();
    world.reading.cpu = 0.99;
    const { lane } = greedy(world);
    await world.clock.advance(70_000);
    greedy(world, { mode, concurrency: 200 });
    await world.clock.advance(2000);
    expect(lane.snapshot().inFlight).toBeLessThanOrEqual(4);
  });

  test('a loop that is busy but responsive keeps its slots', async () => {
    const world = createWorld();
    Object.assign(world.reading, { cpu: 1, processCpu: 0.5 });
    greedy(world);
    expect(await capacitiesByTick(world, 3)).toEqual([100, 100, 100]);
  });

  test('threads that fill the CPU take back what was added, and leave each lane its concurrency', async () => {
    const world = createWorld();
    const { lane } = greedy(world, { concurrency: 30 });
    await world.clock.advance(5000);
    expect(lane.snapshot().inFlight).toBe(1000);
    Object.assign(world.reading, { cpu: 1, processCpu: 1 });
    await world.clock.advance(120_000);
    expect(lane.snapshot().inFlight).toBe(30);

    greedy(world, { concurrency: 20, law: stillLaw });
    await world.clock.advance(20_000);
    expect(world.controller.snapshot()).toMatchObject({ capacity: 50, used: 50 });
  });

  test('a loop whose timers run late is cut below the concurrency', async () => {
    const world = createWorld();
    Object.assign(world.reading, { cpu: 1, processCpu: 0.5 });
    const lane = world.limiter({ mode: 'enforce', concurrency: 100, law: stillLaw });
    feed(lane, 200, () => world.clock.sleep(500));
    for (let second = 0; second < 30; second++) {
      world.clock.time += 200;
      await world.clock.advance(800);
    }
    expect(lane.snapshot().inFlight).toBeLessThan(40);
  });

  test('observe advises one cut, not a run of them', async () => {
    const world = createWorld();
    world.reading.cpu = 0.99;
    const { lane } = greedy(world, { mode: 'observe' });
    await world.clock.advance(30_000);
    expect(lane.snapshot()).toMatchObject({ inFlight: 100, advice: { limit: 75, boundBy: 'cpu' } });
  });

  test('handlers that never yield are made to let the event loop turn', async () => {
    const { clock, limiter } = createWorld();
    const { run } = limiter({ mode: 'enforce', concurrency: 1, law: stillLaw });
    let ran = 0;
    const calls = Array.from({ length: 100 }, () => run(() => void (ran++, (clock.time += 10))));
    await clock.advance(-1);
    expect(ran).toBeLessThan(6);
    expect(clock.keepingAlive).toBe(1);
    await clock.advance(2000);
    expect(await Promise.all(calls)).toHaveLength(100);
  });

  test('an idle process decays to the minimum, and then sets no timer', async () => {
    const world = createWorld();
    const { flow } = greedy(world);
    await world.clock.advance(5000);
    flow.stopped = true;
    await world.clock.advance(180_000);
    expect(world.controller.snapshot().capacity).toBe(4);
    expect(world.clock.pending).toBe(0);
  });
});

describe('memory', () => {
  /** Tasks that hold `cost` of the limit each, from `delayMs` after they start. */
  function hungry({ gauge, base, cost, delayMs }) {
    const world = createWorld();
    const usage = { peak: 0 };
    world.reading[gauge] = base;
    const lane = world.limiter({ mode: 'enforce', concurrency: 4, law: dialledLaw({ limit: 1000 }) });
    feed(lane, 1100, async () => {
      await world.clock.sleep(delayMs);
      usage.peak = Math.max(usage.peak, (world.reading[gauge] += cost));
      await world.clock.sleep(300 - delayMs);
      world.reading[gauge] -= cost;
    });
    return { world, lane, usage };
  }

  test('no step crosses the target, and most of the room is used', async () => {
    const workload = fc.record({
      gauge: fc.constantFrom('heap', 'memory'),
      base: fc.constantFrom(0.02, 0.1, 0.3),
      cost: fc.constantFrom(0.002, 0.008, 0.05),
      delayMs: fc.constantFrom(0, 50),
    });
    const property = fc.asyncProperty(workload, async (spec) => {
      const { world, lane, usage } = hungry(spec);
      const target = spec.gauge === 'heap' ? 0.75 : 0.85;
      await world.clock.advance(15_000);
      expect(usage.peak).toBeLessThanOrEqual(target + 0.02);
      expect(lane.snapshot().inFlight).toBeGreaterThan((0.75 * (target - spec.base)) / spec.cost);
      expect(lane.snapshot().boundBy).toBe('memory');
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test('full memory pauses at once; running work finishes, and a limiter keeps one slot', async () => {
    const world = createWorld();
    const { lane, flow } = greedy(world, { law: stillLaw });
    await world.clock.advance(100);
    world.reading.heap = 0.9;
    await world.clock.advance(30);
    expect(world.controller.snapshot().paused).toBe(true);
    expect(lane.snapshot()).toMatchObject({ limit: 1, inFlight: 100, boundBy: 'memory' });
    await world.clock.advance(400);
    expect([flow.done, lane.snapshot().inFlight]).toEqual([100, 1]);
    world.reading.heap = 0.1;
    await world.clock.advance(9000);
    expect(lane.snapshot().inFlight).toBe(100);
    expect(world.warnings).toMatchObject([{ code: 'FLYBALL_MEMORY_PAUSE' }]);
  });

  test('a pause asks for a fresh reading, and ends even if none helps', async () => {
    const requests = [];
    const world = createWorld({
      maxPauseMs: 10_000,
      sampler: ({ refresh }) => (requests.push(refresh), { cpu: 0, heap: 0.99 }),
    });
    const lane = world.controller.openLane(
      'queue',
      { mode: 'enforce' },
      { fetches: true, waiting: () => 5, wake() {} },
    );
    await world.clock.advance(9000);
    expect([lane.limit, requests.at(-1)]).toEqual([0, true]);
    await world.clock.advance(2000);
    expect([lane.limit, world.controller.snapshot().paused]).toEqual([1, false]);
  });

  test.each(['heap', 'memory'])('one spike of %s does not pin the lane afterwards', async (gauge) => {
    const world = createWorld();
    const { lane } = greedy(world, { law: stillLaw, ms: 100 });
    for (const level of [0.2, 0.97, 0.55]) {
      world.reading[gauge] = level;
      await world.clock.advance(3000);
    }
    expect(lane.snapshot().inFlight).toBe(100);
  });

  test('room that cheap tasks earned lapses before costly ones come', async () => {
    const world = createWorld();
    const { lane, flow } = greedy(world, { concurrency: 16, ms: 100 });
    await world.clock.advance(2000);
    flow.stopped = true;
    await world.clock.advance(40_000);
    feed(lane, 1000, () => world.clock.sleep(1000));
    await world.clock.advance(50);
    expect(lane.snapshot().inFlight).toBe(16);
  });

  test('a collection that falls in a trough does not allow a doubling', async () => {
    const world = createWorld();
    Object.assign(world.reading, { heap: 0.05, heapUsed: 0.7, heapIsOld: false });
    const { lane } = greedy(world, { concurrency: 64, ms: 300 });
    await world.clock.advance(550);
    expect(lane.snapshot().inFlight).toBe(96);
  });

  test('observe forces no collection', async () => {
    const requests = new Set();
    const world = createWorld({ sampler: ({ refresh }) => (requests.add(refresh), { cpu: 0, heap: 0.99 }) });
    greedy(world, { mode: 'observe' });
    await world.clock.advance(2000);
    expect([...requests]).toEqual([false]);
  });

  test('garbage throttles nothing', async () => {
    // As in a real process, a collection is forced while an old figure holds work back.
    const sampler = ({ refresh }) => ({ ...world.reading, heapIsOld: world.reading.heapIsOld && !refresh });
    const world = createWorld({ sampler });
    const { lane } = greedy(world);
    for (let look = 0; look < 100; look++) {
      Object.assign(world.reading, { heapUsed: 0.1 + (look % 10) / 11, heapIsOld: look % 10 > 0 });
      await world.clock.advance(50);
    }
    expect(lane.snapshot().inFlight).toBe(1000);
  });

  test("a cache that fills under light traffic is not taken for the tasks' cost", async () => {
    const world = createWorld();
    const lane = world.limiter({ mode: 'enforce', law: stillLaw });
    feed(lane, 2, () => world.clock.sleep(100));
    world.reading.memory = 0.1;
    await world.clock.advance(1000);
    world.reading.memory = 0.55;
    await world.clock.advance(70_000);
    feed(lane, 14, () => world.clock.sleep(100));
    await world.clock.advance(1500);
    expect(lane.snapshot().inFlight).toBe(16);
  });

  test("memory past the target that is not the tasks' does not starve them", async () => {
    const world = createWorld();
    const { lane } = greedy(world, { law: stillLaw });
    await world.clock.advance(1000);
    world.reading.memory = 0.88;
    await world.clock.advance(60_000);
    expect(lane.snapshot().inFlight).toBe(100);
  });
});

describe('shares', () => {
  function contend(backlogs, options = []) {
    const world = createWorld({ maxCapacity: 70 });
    const lanes = backlogs.map((backlog, index) => {
      const lane = world.limiter({ mode: 'enforce', concurrency: 100, law: stillLaw, ...options[index] });
      feed(lane, backlog, () => world.clock.sleep(100));
      return lane;
    });
    return world.clock.advance(2000).then(() => lanes.map((lane) => lane.snapshot()));
  }

  test('600 waiting gets six times the slots of 100', async () => {
    expect(await contend([600, 100])).toMatchObject([{ inFlight: 60, boundBy: 'share' }, { inFlight: 10 }]);
  });

  test('what a lane cannot use goes to the others', async () => {
    const capped = { concurrency: 5, maxConcurrency: 5 };
    expect(await contend([600, 100], [capped])).toMatchObject([{ inFlight: 5, boundBy: 'ceiling' }, { inFlight: 65 }]);
  });

  test('a lane held back by its rate hoards nothing', async () => {
    const [, other] = await contend([600, 100], [{ rate: 10 }]);
    expect(other.inFlight).toBeGreaterThan(60);
  });

  test('any division fills the capacity, gives each lane a slot, and none more than it wants', () => {
    const claim = fc
      .tuple(fc.integer({ min: 1, max: 500 }), fc.nat(1e9))
      .map(([wants, more]) => ({ wants, backlog: wants + more }));
    const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
    const property = fc.property(
      fc.integer({ min: 1, max: 2000 }),
      fc.array(claim, { minLength: 1 }),
      (capacity, claims) => {
        const shares = divideCapacity(capacity, claims);
        expect(shares.every((share, index) => share >= 1 && share <= claims[index].wants)).toBe(true);
        expect(sum(shares)).toBe(Math.min(Math.max(capacity, claims.length), sum(claims.map(({ wants }) => wants))));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
