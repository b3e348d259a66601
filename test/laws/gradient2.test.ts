import { describe, expect, test } from 'vitest';
import { contenderNamed } from '../../bench/simulator/contenders.ts';
import { trial } from '../../bench/simulator/trial.ts';
import { gradient2 } from '../../src/laws/gradient2/gradient2.ts';
import { Baseline, gradientOf, nextLimit } from '../../src/laws/gradient2/rule.ts';
import { Window } from '../../src/laws/gradient2/window.ts';

/** A lane without noise: calls end evenly spaced, at the rate that Little's law gives. */
function createLane({ start = 24, min = 1, max = 1000, observing = false } = {}) {
  const law = gradient2({ start, min, max, observing, wall: () => 0, random: () => 0.5 });
  const lane = { now: 0, advised: start, otherBound: Infinity, advice: [], limits: [] };
  const limit = () => (observing ? start : Math.min(lane.advised, lane.otherBound));
  const take = (advice) => {
    if (!advice) return;
    lane.advice.push(advice);
    lane.limits.push(advice.limit);
    lane.advised = advice.limit;
  };
  let calls = 0;
  lane.finish = (fields) => take(law.record({ now: lane.now, limit: limit(), retryAfterMs: 0, ...fields }));
  lane.run = (
    seconds,
    { latency = () => 100, demand = Infinity, heldBy = 'limit', outcome = () => 'success' } = {},
  ) => {
    for (const end = lane.now + seconds * 1000; lane.now < end; calls++) {
      const inFlight = Math.min(demand, limit());
      const latencyMs = latency(inFlight, calls);
      lane.now += latencyMs / inFlight;
      lane.finish({ inFlight, latencyMs, heldBy, outcome: outcome(calls) });
    }
  };
  lane.hang = (seconds, { inFlight = limit(), heldBy = 'limit' } = {}) => {
    for (let second = 1; second <= seconds; second++) {
      lane.now += 1000;
      take(law.pulse({ now: lane.now, inFlight, limit: limit(), heldBy, oldestMs: second * 1000 }));
    }
  };
  lane.reason = () => lane.advice.at(-1).reason;
  return lane;
}

const queueing = (servers) => (inFlight) => 100 * Math.max(1, inFlight / servers);
const idle = { demand: 1, heldBy: 'demand' };

describe("Netflix's rule", () => {
  test.each([
    [100, 1, 20.8],
    [150, 1, 20.8],
    [200, 0.75, 19.8],
    [10_000, 0.5, 18.8],
  ])('%d ms against a baseline of 100 is a gradient of %d, and moves 20 to %d', (latencyMs, gradient, limit) => {
    expect(gradientOf(100, latencyMs)).toBe(gradient);
    expect(nextLimit(20, gradient)).toBeCloseTo(limit);
  });

  test('the baseline is a plain mean of ten, then a long average', () => {
    const baseline = new Baseline();
    for (let ms = 101; ms <= 110; ms++) baseline.learn(ms);
    expect(baseline.ms).toBeCloseTo(105.5);
    expect(baseline.learn(706.5)).toBeCloseTo(107.5);
  });

  test('a baseline over twice the latency decays by 5%, after this update has used it', () => {
    const baseline = new Baseline();
    for (let i = 0; i < 10; i++) baseline.learn(701);
    expect(baseline.learn(100)).toBeCloseTo(699);
    expect(baseline.ms).toBeCloseTo(699 * 0.95);
  });

  test('grows to the ceiling while latency holds, and shrinks to the floor when it does not', () => {
    const lane = createLane({ min: 20, max: 40 });
    lane.run(3);
    expect(lane.advised).toBe(40);
    lane.run(20, { latency: () => 1000 });
    expect(Math.min(...lane.limits)).toBe(20);
    expect(Math.max(...lane.limits)).toBe(40);
  });

  test('a limit that is less than half used is not cut by latency', () => {
    const lane = createLane();
    lane.run(20, idle);
    const before = lane.advised;
    lane.run(200, { ...idle, latency: () => 2000 });
    expect(lane.advised).toBe(before);
  });

  test.each([
    ['20 calls', 10, 50, 20],
    ['a tenth of a second', 1, 1, 101],
    ['one latency', 1, 500, 501],
    ['a second, if calls are sparse', 200, 10, 6],
  ])('a window is never thin: it waits for %s', (_, gapMs, latencyMs, calls) => {
    const window = new Window();
    let summary;
    for (let now = 0; !summary; now += gapMs) summary = window.add({ now, latencyMs, inFlight: 5, outcome: 'success' });
    expect(summary.calls).toBe(calls);
  });

  test.each([0.025, 600_000])('adapts to calls of %d ms', (ms) => {
    const lane = createLane({ start: 2 });
    lane.run(Math.max(1, (ms * 40) / 1000), { latency: () => ms });
    expect(lane.advised).toBeGreaterThan(6);
  });
});

describe('guard: use is the median in-flight count with its spread', () => {
  test('one of 24 sustained is starved, whatever the peak', () => {
    const lane = createLane();
    for (let round = 0; round < 200; round++) {
      lane.run(0.09, { ...idle, latency: () => 10 });
      lane.now += 10;
      for (let inFlight = 24; inFlight > 0; inFlight--) {
        lane.finish({ inFlight, latencyMs: 10, heldBy: 'demand', outcome: 'success' });
      }
    }
    expect(lane.advised).toBe(28);
    expect(lane.advice.at(-1)).toMatchObject({
      reason: expect.stringMatching(/nothing to learn/),
      evidence: { medianInFlight: 1 },
    });
  });

  test('a count that swings widely around just under half is use', () => {
    const lane = createLane();
    for (let call = 0; call < 22; call++) {
      lane.now += 10;
      lane.finish({ inFlight: [4, 11, 18][call % 3], latencyMs: 10, heldBy: 'demand', outcome: 'success' });
    }
    expect(lane.advice[0].evidence).toMatchObject({ medianInFlight: 11, inFlightSpread: 7 });
    expect(lane.reason()).toMatch(/room for more/);
  });

  test('the idle time between bursts counts as idle', () => {
    const window = new Window();
    const sample = { inFlight: 24, limit: 24, latencyMs: 10, heldBy: 'demand', outcome: 'success', retryAfterMs: 0 };
    for (let inFlight = 24; inFlight > 0; inFlight--) window.add({ ...sample, inFlight, now: 10 });
    expect(window.add({ ...sample, now: 5000 }).medianInFlight).toBe(0);
  });
});

describe('guard: failures freeze growth', () => {
  test.each(['failure', 'overload', 'throttled'])('a fast %s is not better latency', (failure) => {
    const lane = createLane();
    lane.run(1);
    lane.run(60, {
      latency: (_, call) => (call % 4 ? 100 : 1),
      outcome: (call) => (call % 4 ? 'success' : failure),
    });
    expect(Math.max(...lane.limits)).toBeLessThanOrEqual(33);
    expect(lane.advice.find(({ reason }) => /failing/.test(reason)).evidence.failedShare).toBeGreaterThan(0.05);
  });

  test('a starved lane that fails does not probe up', () => {
    const lane = createLane();
    lane.run(60, { ...idle, outcome: () => 'failure' });
    expect(lane.limits).toEqual([24]);
  });

  test('timeouts lower the limit for as long as they last, and never become the baseline', () => {
    const lane = createLane({ start: 100 });
    lane.run(2);
    lane.run(20_000, { latency: () => 5000, outcome: () => 'overload' });
    expect(lane.advised).toBeLessThanOrEqual(8);
    expect(lane.advice.findLast(({ evidence }) => evidence.baselineMs).evidence.baselineMs).toBeCloseTo(100);
  });

  test('a rare failure does not stop growth', () => {
    const lane = createLane();
    lane.run(3, { outcome: (call) => (call % 200 ? 'success' : 'failure') });
    expect(lane.advised).toBeGreaterThan(36);
  });
});

describe('guard: a starved lane probes up', () => {
  test('a contraction is undone, one slot a window, and idleness never reaches the ceiling', () => {
    const lane = createLane();
    lane.run(1);
    lane.run(15, { latency: () => 800 });
    const contracted = lane.advised;
    expect(contracted).toBeLessThan(16);
    lane.limits.length = 0;
    lane.run(600, idle);
    expect(lane.advised).toBe(28);
    expect(Math.max(...lane.limits.map((limit, i) => limit - (lane.limits[i - 1] ?? contracted)))).toBe(1);
  });

  test('not at the ceiling', () => {
    const lane = createLane({ max: 24 });
    lane.run(60, idle);
    expect(lane.limits).toEqual([24]);
    expect(lane.reason()).toMatch(/nothing to learn/);
  });
});

describe('guard: a busy lane probes down', () => {
  test('a lane born in a flood finds its way out, and stays out', () => {
    const lane = createLane({ start: 400 });
    lane.run(200, { latency: queueing(20) });
    lane.limits.length = 0;
    lane.run(1000, { latency: queueing(20) });
    expect(lane.advised).toBeLessThan(50);
    expect(Math.max(...lane.limits)).toBeLessThan(50);
  });

  test('a probe that finds nothing gives up 30% for one window, and then gives it back', () => {
    const lane = createLane({ start: 100, max: 100 });
    lane.run(2);
    expect(lane.limits).toEqual([100, 70, 100, 100]);
    expect(lane.advice[2].evidence.latencyBeforeMs).toBeCloseTo(100);
  });

  test('calls of unequal length do not pass for relief, although the quick ones end first', async () => {
    const limits = [];
    const roomy = { start: 100, max: 100, phases: [{ seconds: 120, servers: Infinity, ms: 500 }] };
    await trial(contenderNamed('gradient2'), roomy, 1, (_, [limit]) => limits.push(limit));
    expect(new Set(limits)).toEqual(new Set([100, 70]));
  });

  test('latency that rises from the first call on, with much noise, does not make the limit creep', async () => {
    const limits = [];
    const hotRows = { phases: [{ seconds: 120, servers: 4, ms: 7, cv: 1, softness: 0.7 }] };
    await trial(contenderNamed('gradient2'), hotRows, 1, (_, [limit]) => limits.push(limit));
    expect(Math.max(...limits.slice(60))).toBeLessThan(30);
  });

  test('a probe that ends the failures is kept, although latency is the same', () => {
    const lane = createLane({ start: 100 });
    lane.run(2, { outcome: (call) => (lane.advised > 80 && call % 2 ? 'overload' : 'success') });
    expect(lane.limits.slice(0, 4)).toEqual([100, 70, 49, 70]);
  });

  test('an outage during the probe is not taken for relief', () => {
    const lane = createLane({ start: 100, max: 100 });
    while (lane.advised === 100 && lane.now < 10_000) lane.run(0.001);
    expect(lane.advised).toBe(70);
    lane.run(1, { latency: () => 1, outcome: () => 'overload' });
    expect(lane.advised).toBe(100);
  });
});

describe('never open-loop', () => {
  test('an observer advises one step from the real limit, in either direction', () => {
    const lane = createLane({ observing: true });
    lane.run(60);
    expect(lane.limits).toEqual([25]);
    lane.run(20, { latency: () => 1000 });
    expect(lane.advised).toBe(22);
  });

  test('under another bound, the advice stays one step above that bound', () => {
    const lane = createLane({ start: 100 });
    lane.otherBound = 30;
    lane.run(60, { heldBy: 'other' });
    expect(Math.max(...lane.limits)).toBe(31);
  });
});

test.each([
  ['fast and busy', { latency: () => 10 }],
  ['slow and busy', { latency: () => 2000 }],
  ['starved', { demand: 2 }],
])('behind busy keys the limit holds still: %s', (_, work) => {
  const lane = createLane();
  lane.run(2, { heldBy: 'ordering' });
  lane.run(100, { ...work, heldBy: 'ordering' });
  lane.hang(30, { heldBy: 'ordering' });
  expect(lane.limits).toEqual([24]);
  expect(lane.reason()).toMatch(/busy keys/);
});

describe('calls that hang', () => {
  test('lower the limit although they yield no sample', () => {
    const lane = createLane({ start: 100 });
    lane.run(1);
    lane.hang(10);
    expect(lane.advised).toBeLessThan(50);
    expect(lane.advice.at(-1).evidence).toMatchObject({ silentMs: 10_000, baselineMs: 100 });
    expect(lane.reason()).toMatch(/No call has finished/);
  });

  test.each([
    ['one straggler in a quiet lane', 100, { inFlight: 1 }],
    ['calls that always take long', 60_000, {}],
  ])('are not confused with %s', (_, ms, load) => {
    const lane = createLane();
    lane.run(ms / 100, { latency: () => ms });
    lane.limits.length = 0;
    lane.hang(100, load);
    expect(lane.limits).toEqual([]);
  });
});

test('advice is given when the limit or its reason changes, and only then', () => {
  const lane = createLane();
  lane.run(30, { latency: queueing(30) });
  lane.run(30, idle);
  lane.run(2, { outcome: () => 'failure' });
  expect(new Set(lane.advice.map(({ reason }) => reason)).size).toBeGreaterThanOrEqual(7);
  for (const [i, { limit, reason, evidence }] of lane.advice.entries()) {
    expect([limit, reason]).not.toEqual([lane.advice[i - 1]?.limit, lane.advice[i - 1]?.reason]);
    expect(Object.values(evidence).every(Number.isFinite)).toBe(true);
    expect(evidence.latencyMs).toBeGreaterThan(0);
  }
});
