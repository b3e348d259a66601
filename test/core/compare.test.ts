import { describe, expect, test } from 'vitest';
import { createKeyedLimiter } from '../../src/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { FULL } from '../support/full.ts';
import { queueingService } from '../support/service.ts';
import { createWorld, dialledLaw, feed, httpError } from '../support/world.ts';

async function finish(clock, promise) {
  let result;
  void promise.then((value) => (result = value));
  while (result === undefined) await clock.advance(1000);
  return result;
}

const holds = ({ low, high }, truth) => low <= truth && truth <= high;

test('it says that 20 would do twice what a fixed 10 does, and then leaves the lane as it was', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 10 });
  feed(lane, 50, queueingService(clock, { workers: 40, meanMs: 50 }));
  const result = await finish(clock, lane.compare({ concurrency: 20 }));
  expect(result).toMatchObject({ concurrency: 20, conclusive: true, reason: expect.stringContaining('fixed 20') });
  expect([holds(result.throughput, 0.5), holds(result.latency, 1)]).toEqual([true, true]);
  expect(lane.snapshot()).toMatchObject({ limit: 10, comparison: result });
});

test("an enforce lane is set against its own concurrency, and its law hears nothing of that number's calls", async () => {
  const { clock, limiter } = createWorld({ minCapacity: 100 });
  const limits = new Set();
  const law = () => ({ record: ({ limit }) => limits.add(limit) && { limit: 30, reason: 'dialled' } });
  const lane = limiter({ mode: 'enforce', concurrency: 10, law });
  feed(lane, 50, queueingService(clock, { workers: 40, meanMs: 50 }));
  await clock.advance(2000);
  limits.clear();
  const result = await finish(clock, lane.compare());
  expect([result.concurrency, holds(result.throughput, 3), [...limits]]).toEqual([10, true, [30]]);
});

test('it works on every key of a keyed limiter, and on a worker', async () => {
  const { clock, controller } = createWorld();
  const call = queueingService(clock, { workers: 99, meanMs: 50 });
  const keyed = createKeyedLimiter({ controller, concurrency: 2 });
  for (const key of 'abc') feed({ run: (task) => keyed.run(key, task) }, 20, call);
  const source = { poll: async ({ count }) => Array.from({ length: count }, () => ({})), report: async () => {} };
  const worker = createWorker({ controller, concurrency: 2, source, handler: call });
  const results = await finish(clock, Promise.all([keyed, worker].map(({ compare }) => compare({ concurrency: 8 }))));
  for (const { throughput, conclusive } of results) expect([holds(throughput, 0.25), conclusive]).toEqual([true, true]);
  expect(keyed.keySnapshot('a').limit).toBe(2);
});

test.each([
  ['no work', 0],
  ['work that never waits', 3],
])('with %s, it says that there is too little to tell', async (_, callers) => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 10 });
  feed(lane, callers, () => clock.sleep(20));
  const result = await finish(clock, lane.compare({ concurrency: 20 }));
  expect(result).toMatchObject({ conclusive: false, reason: expect.stringContaining('too little work') });
});

test('it ends early when the other number does damage', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ concurrency: 10 });
  let [running, refused] = [0, 0];
  feed(lane, 200, async () => {
    const isOver = ++running > 15;
    await clock.sleep(50);
    running--;
    if (isOver) throw httpError(503, refused++);
  });
  const result = await finish(clock, lane.compare({ concurrency: 100 }));
  expect(result.reason).toContain('a fixed 100 was doing damage');
  expect([clock.time <= 2000, lane.snapshot().limit]).toEqual([true, 10]);
});

test.each([
  ['signal was aborted', (_, stop) => stop.abort()],
  ['was updated', (lane) => lane.update({ mode: 'fixed' })],
  ['was closed', (lane) => lane.close({ timeoutMs: 0 })],
])('it ends at once with what it has if the lane or its %s', async (why, act) => {
  const { clock, limiter } = createWorld();
  const [lane, stop] = [
    limiter({ mode: 'enforce', concurrency: 4, law: dialledLaw({ limit: 4 }) }),
    new AbortController(),
  ];
  const flow = feed(lane, 50, () => clock.sleep(20));
  const comparing = lane.compare({ concurrency: 8, signal: stop.signal });
  await expect(lane.compare()).rejects.toMatchObject({ code: 'FLYBALL_COMPARING' });
  await clock.advance(50);
  flow.stopped = true;
  void act(lane, stop);
  await clock.advance(1);
  expect([(await comparing).reason, lane.snapshot().limit]).toEqual([expect.stringContaining(why), 4]);
});

test('a bad number is refused by name', async () => {
  const { compare } = createWorld().limiter({ mode: 'enforce', maxConcurrency: 20 });
  await expect(compare({ concurrency: 0 })).rejects.toThrow('compare: concurrency must be a whole number');
  await expect(compare({ concurrency: 21 })).rejects.toThrow('concurrency (21) is above maxConcurrency (20)');
});

describe('the 95% interval holds the truth nine times in ten', () => {
  const RUNS = FULL ? 300 : 40;
  // A lane at 4 is compared with 8. A full service shares its throughput by how many calls each sender has in it.
  test.each([
    ['with room to spare', { workers: 20, meanMs: 50 }, 0, [0.5, 1]],
    ['on a full service', { workers: 3, meanMs: 20 }, 0, [1, 0.5]],
    ['with latency that drifts', { workers: 20, meanMs: (ms) => 30 + ms / 100 }, 0, [0.5, 1]],
    ['with latency that swings', { workers: 20, meanMs: (ms) => 50 + 20 * Math.sin(ms / 1500) }, 0, [0.5, 1]],
    ['in a fleet', { workers: 4, meanMs: 20 }, 8, [4 / 12 / (8 / 16), 12 / 16]],
  ])('%s', async (name, service, othersInFlight, truths) => {
    const hits = [0, 0];
    for (let seed = 1; seed <= RUNS; seed++) {
      const { clock, limiter } = createWorld();
      const call = queueingService(clock, { ...service, seed });
      const lane = limiter({ concurrency: 4 });
      feed(lane, 12, call);
      feed({ run: (task) => task() }, othersInFlight, call);
      const { throughput, latency } = await finish(clock, lane.compare({ concurrency: 8 }));
      [throughput, latency].forEach((ratio, index) => (hits[index] += holds(ratio, truths[index])));
    }
    if (FULL)
      console.log(
        name,
        hits.map((count) => count / RUNS),
      );
    expect(Math.min(...hits) / RUNS).toBeGreaterThanOrEqual(0.9);
  });
});
