import { describe, expect, test, vi } from 'vitest';
import { Slot } from '../../src/core/lane/slot.ts';
import { createWorld, dialledLaw, feed, httpError, never, stillLaw } from '../support/world.ts';

const fetcher = (waiting = 100) => ({
  fetches: true,
  waiting: () => waiting,
  wake() {},
  close: async () => ({ running: 0, waiting: 0 }),
});
const takeAll = (reserve) => {
  const slots = [];
  for (let slot = reserve(); slot; slot = reserve()) slots.push(slot);
  return slots;
};

test('fixed mode uses no sampler and no timer', async () => {
  const sampler = vi.fn();
  const { clock, controller, limiter } = createWorld({ sampler });
  const after = vi.spyOn(clock, 'after');
  const { run } = limiter({ concurrency: 2 });
  await Promise.all([1, 2, 3, 4].map(() => run(async () => {})));
  expect(controller.snapshot().cpu).toBeUndefined();
  expect(sampler).not.toHaveBeenCalled();
  expect(after).not.toHaveBeenCalled();
});

test('a snapshot tells service time, residence time and the oldest slot', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ name: 'a', concurrency: 1 });
  expect(lane.snapshot()).toMatchObject({ name: 'a', boundBy: 'demand', oldestSlotAgeMs: 0 });
  [1, 2, 3, 4].forEach(() => void lane.run(() => clock.sleep(100)));
  await clock.advance(230);
  expect(lane.snapshot()).toMatchObject({
    limit: 1,
    inFlight: 1,
    waiting: 1,
    boundBy: 'ceiling',
    serviceMs: 100,
    residenceMs: 150,
    oldestSlotAgeMs: 30,
  });
});

test('every change of limit, and of why it holds, is a decision', async () => {
  const { clock, limiter, decisions } = createWorld({ minCapacity: 100 });
  const dial = { limit: 8.9, evidence: { latencyMs: 10 } };
  const flow = feed(
    limiter({ name: 'a', mode: 'enforce', concurrency: 4, maxConcurrency: 20, law: dialledLaw(dial) }),
    100,
    () => clock.sleep(10),
  );
  for (const change of [{}, { reason: 'another reason' }, { limit: 500 }]) {
    Object.assign(dial, change);
    await clock.advance(2000);
  }
  flow.stopped = true;
  await clock.advance(2000);
  expect(decisions).toMatchObject([
    { lane: 'a', from: 4, to: 8, boundBy: 'downstream', reason: 'dialled', evidence: { latencyMs: 10 }, applied: true },
    { from: 8, to: 8, reason: 'another reason' },
    { to: 20, boundBy: 'ceiling' },
    { from: 20, to: 20, boundBy: 'demand' },
  ]);
});

test('observe reports advice, and applies neither limit, pace, Retry-After nor pause', async () => {
  const { clock, limiter, reading, decisions } = createWorld();
  const lane = limiter({ mode: 'observe', concurrency: 4, law: dialledLaw({ limit: 2, perSecond: 1 }) });
  const flow = feed(lane, 50, () =>
    clock.sleep(100).then(() => Promise.reject(httpError(429, { 'retry-after': '5' }))),
  );
  await clock.advance(1000);
  expect(lane.snapshot()).toMatchObject({ limit: 4, inFlight: 4, advice: { limit: 2, boundBy: 'downstream' } });
  expect(decisions).toContainEqual(expect.objectContaining({ from: 4, to: 2, applied: false }));
  reading.heap = 0.99;
  await clock.advance(1000);
  expect(lane.snapshot().advice).toMatchObject({ limit: 1, boundBy: 'memory' });
  expect(flow.done).toBe(80);
});

test('in enforce, Retry-After holds the whole lane', async () => {
  const { clock, limiter } = createWorld();
  const lane = limiter({ mode: 'enforce', law: stillLaw });
  await lane.run(() => ({ status: 429, headers: { 'retry-after': '2' } }));
  const next = lane.run(() => clock.time);
  expect(lane.snapshot()).toMatchObject({ boundBy: 'quota', evidence: { retryAfterMs: 2000 } });
  await clock.advance(2000);
  expect(await next).toBe(2000);
});

test("a law's faster pace cuts short the wait under way", async () => {
  const { clock, limiter } = createWorld();
  const dial = { limit: 16, perSecond: 0.01 };
  const { run } = limiter({ mode: 'enforce', law: dialledLaw(dial) });
  await run(() => {});
  void run(() => clock.sleep(10).then(() => delete dial.perSecond));
  const next = run(() => clock.time);
  await clock.advance(20);
  expect(await next).toBe(10);
});

test('a listener, classifier, sampler or law that throws never breaks admission', async () => {
  const broken = () => {
    throw new Error('broken');
  };
  const { clock, controller, limiter, warnings } = createWorld({ sampler: broken });
  controller.on('task', broken);
  controller.on('decision', async () => broken());
  const law = () => ({ record: broken, pulse: () => ({ limit: Number.NaN }) });
  const flow = feed(limiter({ mode: 'enforce', concurrency: 2, classify: broken, law }), 10, () => clock.sleep(100));
  await clock.advance(5000);
  expect(flow.done).toBe(100);
  expect(warnings.map(({ code }) => code).sort((a, b) => a.localeCompare(b))).toEqual(
    ['CLASSIFY', 'LAW', 'LISTENER', 'SAMPLER'].map((part) => `FLYBALL_${part}_FAILED`),
  );
});

test('releasing twice is harmless, and a counter that would go negative is clamped and reported', () => {
  const { controller, warnings } = createWorld();
  const lane = controller.openLane('test', { mode: 'enforce' }, fetcher());
  const slot = lane.reserve();
  slot.release();
  slot.release();
  expect(controller.snapshot()).toMatchObject({ used: 0, anomalies: 0 });
  new Slot(lane).release();
  expect(controller.snapshot()).toMatchObject({ used: 0, anomalies: 1, lanes: [{ reserved: 0 }] });
  expect(warnings).toMatchObject([{ code: 'FLYBALL_COUNTER_ANOMALY' }]);
});

test('jobs that end in one batch each report the load that they ran under', async () => {
  const { clock, controller } = createWorld();
  const seen = [];
  const law = () => ({ record: ({ inFlight }) => void seen.push(inFlight) });
  const lane = controller.openLane('test', { mode: 'enforce', concurrency: 4, law }, fetcher());
  for (const slot of takeAll(() => lane.reserve())) slot.run(() => clock.sleep(500), { answer: () => slot.release() });
  await clock.advance(500);
  expect(seen).toEqual([4, 4, 4, 4]);
});

describe('a drain', () => {
  test('lifts the target up to the ceiling, even before the first tick', () => {
    const lane = createWorld().controller.openLane(
      'test',
      { mode: 'enforce', concurrency: 1, maxConcurrency: 6 },
      fetcher(),
    );
    expect(takeAll(() => lane.reserveToDrain())).toHaveLength(6);
  });

  test('lifts neither a fixed limit nor a memory pause', async () => {
    const { clock, controller, reading } = createWorld();
    const fixed = controller.openLane('test', { concurrency: 2 }, fetcher());
    const adaptive = controller.openLane('test', { mode: 'enforce' }, fetcher());
    reading.heap = 0.99;
    await clock.advance(300);
    expect([fixed, adaptive].map((lane) => takeAll(() => lane.reserveToDrain()).length)).toEqual([2, 0]);
  });

  test('of the controller closes fetchers before limiters', async () => {
    const { controller, limiter } = createWorld();
    const inner = limiter();
    const close = async () => ({ running: await Promise.resolve().then(() => inner.run(() => 7)), waiting: 0 });
    const lane = controller.openLane('test', {}, { ...fetcher(), close: () => close().finally(() => lane.close()) });
    expect(await controller.close()).toEqual({ running: 7, waiting: 0 });
  });
});

test('idle polls hold a quarter of capacity at most', () => {
  const { controller } = createWorld({ minCapacity: 20, maxCapacity: 20 });
  const lane = controller.openLane('test', { mode: 'enforce', concurrency: 20 }, fetcher(0));
  expect(takeAll(() => lane.reserveStandby())).toHaveLength(5);
  expect(takeAll(() => lane.reserve())).toHaveLength(15);
});

test.each(['fixed', 'enforce'])('in %s mode, a task that waits on its own lane is reported once', async (mode) => {
  const { clock, limiter, warnings } = createWorld();
  const lane = limiter({ mode, concurrency: 1, ...(mode === 'enforce' && { maxConcurrency: 1 }) });
  void lane.run(() => lane.run(() => {}));
  await clock.advance(120_000);
  void lane.run(() => {});
  lane.snapshot();
  // A fixed lane has had no timer, so it must first see for itself that the process is awake.
  await clock.advance(30_000);
  expect(warnings).toMatchObject([{ code: 'FLYBALL_STALLED', message: expect.stringContaining('its own lane') }]);
});

test('a wedged handler is reported once, while other work flows', async () => {
  const { clock, limiter, warnings } = createWorld();
  const lane = limiter({ mode: 'enforce', law: stillLaw });
  void lane.run(never);
  feed(lane, 2, () => clock.sleep(1000));
  await clock.advance(200_000);
  expect(lane.snapshot().oldestSlotAgeMs).toBe(200_000);
  expect(warnings).toMatchObject([{ code: 'FLYBALL_WEDGED' }]);
});
