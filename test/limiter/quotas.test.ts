import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { createLedger } from '../../src/core/quotas/ledger.ts';
import { describeQuota } from '../../src/core/quotas/quotas.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { mostInSpan, tokens } from '../support/quotas.ts';
import { createWorld, feed, httpError } from '../support/world.ts';

function setUp(options) {
  const world = createWorld();
  const limiter = world.limiter(options);
  const starts = [];
  /** Resolves with the call's error, if it has one. */
  const run = (amount, handler, runOptions) =>
    limiter
      .run((task) => starts.push({ at: world.clock.time, amount }) && handler?.(task), {
        cost: { tokens: amount },
        ...runOptions,
      })
      .catch((error) => error);
  return { ...world, limiter, starts, run, times: () => starts.map(({ at }) => at) };
}

describe.each(['fixed', 'observe', 'enforce'])('in %s mode', (mode) => {
  test('a burst is allowed, and then each quota holds', async () => {
    const quotas = [
      { limit: 3, perMs: 1000 },
      { limit: 5, perMs: 10_000 },
    ];
    const { clock, limiter, run, times } = setUp({ mode, quotas });
    for (let call = 0; call < 7; call++) void run(0);
    await clock.advance(5000);
    expect(limiter.snapshot()).toMatchObject({
      boundBy: 'quota',
      reason: expect.stringContaining('5 calls in 10 s'),
    });
    await clock.advance(6000);
    expect(times()).toEqual([0, 0, 0, 1000, 1000, 10_000, 10_000]);
    expect(clock.keepingAlive).toBe(0);
  });

  test('a backlog uses at least 97% of the quota', async () => {
    const { clock, limiter } = setUp({ mode, quotas: [{ limit: 500, perMs: 60_000 }] });
    let calls = 0;
    const flow = feed(limiter, 50, () => clock.sleep(100 + ((37 * calls++) % 900)));
    await clock.advance(600_000);
    expect(flow.done).toBeGreaterThanOrEqual(0.97 * 5000);
    expect(flow.done).toBeLessThanOrEqual(5000);
  });
});

test('under any schedule, no span holds more than a quota, and every call ends', async () => {
  const call = fc.record({
    afterMs: fc.nat(400),
    amount: fc.nat(100),
    spentShare: fc.constantFrom(0, 0.5, 1),
    takesMs: fc.nat(1500),
    priority: fc.nat(1),
    tenant: fc.nat(2),
    maxWaitMs: fc.constantFrom(Infinity, 300),
  });
  const holds = async (mode, calls) => {
    const { clock, run, starts } = setUp({ mode, concurrency: 5, quotas: [tokens(100), { limit: 4, perMs: 700 }] });
    const [spent, ended] = [[], []];
    for (const { afterMs, amount, spentShare, takesMs, ...runOptions } of calls) {
      await clock.advance(afterMs);
      const handler = async (task) => {
        spent.push({ at: clock.time, amount: amount * spentShare });
        await clock.sleep(takesMs);
        task.spent({ tokens: amount * spentShare });
      };
      void run(amount, handler, runOptions).then((error) => ended.push(error));
    }
    await clock.advance(3000 * calls.length);
    expect(ended).toHaveLength(calls.length);
    expect(mostInSpan(spent, 1000)).toBeLessThanOrEqual(100);
    expect(
      mostInSpan(
        starts.map(({ at }) => ({ at, amount: 1 })),
        700,
      ),
    ).toBeLessThanOrEqual(4);
    expect(clock.keepingAlive).toBe(0);
  };
  const calls = fc.array(call, { maxLength: 40, size: 'max' });
  await fc.assert(fc.asyncProperty(fc.constantFrom('fixed', 'enforce'), calls, holds), { seed: 1, numRuns: 100 });
});

test('a ledger stays small at a million calls a window, and uses nearly all of it', () => {
  const ledger = createLedger({ limit: 1e6, perMs: 60_000 });
  let [calls, mostSlices] = [0, 0];
  // Up to half as fast again as the quota allows.
  for (let now = 0; now < 180_000; now++) {
    for (let more = 25; more > 0 && ledger.msUntilFits(1, now) === 0; more--, calls++) ledger.charge(1, now);
    mostSlices = Math.max(mostSlices, ledger.usesAt(now).length);
  }
  expect(calls).toBeGreaterThan(0.99 * 3e6);
  expect(mostSlices).toBeLessThan(260);
});

describe('costs', () => {
  test('spending less makes room at once, and spending more holds the next call', async () => {
    const { clock, run, times } = setUp({ quotas: [tokens(100)] });
    void run(80, ({ spent }) => clock.sleep(100).then(() => spent({ tokens: 10 })));
    void run(80, ({ spent }) => [50, 90].forEach((used) => spent({ tokens: used })));
    void run(5);
    await clock.advance(2000);
    expect(times()).toEqual([0, 100, 1000]);
  });

  test('spending is counted after the handler has ended, and without a cost', async () => {
    const { clock, limiter, run, times } = setUp({ quotas: [tokens(100)] });
    const task = await limiter.run((given) => given);
    await clock.advance(200);
    task.spent({ tokens: 150 });
    void run(1);
    await clock.advance(2000);
    expect(times()).toEqual([1200]);
  });

  test.each([undefined, 'other'])('cheap calls of tenant %s do not starve a costly one', async (tenant) => {
    const { clock, run, starts } = setUp({ quotas: [tokens(100)] });
    for (let at = 0; at < 5000; at += 10) clock.after(at, () => void run(1, undefined, { tenant }));
    clock.after(1505, () => void run(100));
    await clock.advance(5000);
    expect(starts.find(({ amount }) => amount === 100).at).toBeLessThan(2600);
  });

  test('a call that fits starts when the one before it leaves, or when it goes before it', async () => {
    const { clock, run, starts } = setUp({ quotas: [tokens(100)] });
    void Promise.all([run(60), run(90, undefined, { maxWaitMs: 100 }), run(1), run(90)]);
    clock.after(200, () => void run(2, undefined, { priority: 1 }));
    await clock.advance(500);
    expect(starts).toEqual([
      { at: 0, amount: 60 },
      { at: 100, amount: 1 },
      { at: 200, amount: 2 },
    ]);
  });

  test('one that can never fit fails at once, however many wait', async () => {
    const { run } = setUp({ quotas: [tokens(100)] });
    void Promise.all([run(100), run(100)]);
    expect(await run(101)).toMatchObject({
      code: 'FLYBALL_COST_TOO_HIGH',
      message: expect.stringContaining('101 tokens'),
    });
  });

  test('each attempt is charged', async () => {
    const { clock, run, times } = setUp({ quotas: [tokens(100)], retry: { attempts: 2 } });
    void run(60, () => Promise.reject(httpError(503)));
    await clock.advance(2000);
    expect(times()).toEqual([0, 1000]);
  });

  test("a map's cost is a function of the item, and a bad one fails that item alone", async () => {
    const { clock, limiter } = setUp({ quotas: [tokens(100)] });
    const seen = [];
    const options = { settle: true, cost: (item) => ({ tokens: item.length * 30 }) };
    const all = async () => {
      for await (const { value, error } of limiter.map(['aa', null, 'aaaa', 'aa'], () => clock.time, options)) {
        seen.push(value ?? error.name);
      }
    };
    await Promise.all([all(), clock.advance(2000)]);
    expect(seen).toEqual([0, 'TypeError', 'FlyballError', 1000]);
  });

  test('a misspelt unit is warned of', async () => {
    const { limiter, warnings } = setUp({ quotas: [tokens(100)] });
    await limiter.run(() => {}, { cost: { tokens: 1, other: 1 } });
    expect(warnings).toEqual([]);
    await limiter.run(() => {}, { cost: { token: 1 } });
    expect(warnings).toMatchObject([
      { code: 'FLYBALL_OPTION_IGNORED', message: expect.stringContaining('gives token,') },
    ]);
  });
});

test('a call that the quota will clearly keep past maxWaitMs is rejected at once', async () => {
  const { run } = setUp({ quotas: [{ limit: 1, perMs: 60_000 }], maxWaitMs: 1000 });
  await run(0);
  expect(await run(0)).toMatchObject({ code: 'FLYBALL_WAIT_TOO_LONG', retryAfterMs: 60_000 });
});

describe('update', () => {
  test('adds, raises and removes quotas, and what was used still counts', async () => {
    const { clock, limiter, run, times } = setUp();
    limiter.update({ quotas: [{ limit: 2, perMs: 1000 }] });
    for (let call = 0; call < 6; call++) void run(0);
    await clock.advance(100);
    limiter.update({ quotas: [{ limit: 3, perMs: 5000 }] });
    limiter.update({ concurrency: 9 });
    await clock.advance(2000);
    limiter.update({ quotas: [] });
    expect(times()).toEqual([0, 0, 100, 2100, 2100, 2100]);
    expect(clock.keepingAlive).toBe(0);
  });

  test('fails a waiting call that no longer fits, and goes on', async () => {
    const { clock, limiter, run, times } = setUp({ quotas: [tokens(100)] });
    const [, tooCostly] = [run(40), run(90), run(10)];
    limiter.update({ quotas: [tokens(50)] });
    await clock.advance(0);
    expect(await tooCostly).toMatchObject({ code: 'FLYBALL_COST_TOO_HIGH' });
    expect(times()).toEqual([0, 0]);
  });
});

test.each([
  [{ limit: 5, perMs: 1000 }, 'quotas must be an array'],
  [[{ limit: 5 }], 'quotas[0]: perMs must be a number above 0'],
  [[tokens(5), { limit: 0.5, perMs: 1 }], 'quotas[1]: limit must be a whole number'],
  [[{ limit: 5, per: 1000 }], "has no option 'per'"],
  [[null], 'quotas[0] takes an object'],
])('bad quotas: %j', (quotas, message) => {
  expect(() => setUp({ quotas })).toThrow(message);
  expect(() => setUp().limiter.update({ quotas })).toThrow(message);
});

test.each([5, { tokens: -1 }, { tokens: Number.NaN }, { tokens: '5' }])('a bad cost: %j', async (cost) => {
  for (const quotas of [[], [tokens(100)]]) {
    const { limiter } = setUp({ quotas });
    const handler = vi.fn();
    await expect(limiter.run(handler, { cost })).rejects.toMatchObject({ code: 'FLYBALL_BAD_OPTION' });
    await expect(limiter.run((task) => task.spent(cost))).rejects.toThrow('task.spent');
    expect(handler).not.toHaveBeenCalled();
  }
});

describe('a bucket', () => {
  const bucket = (limit, perMs, unit) => [{ limit, perMs, unit, shape: 'bucket' }];

  test.each([false, true])('keyed: %s, gives its limit at once, and then refills evenly', async (isKeyed) => {
    const { clock, controller, limiter } = createWorld();
    const quotas = bucket(1500, 60_000);
    const { run } = isKeyed ? createKeyedLimiter({ controller, quotas }) : limiter({ quotas });
    const times = [];
    for (let call = 0; call < 2000; call++) void run(...(isKeyed ? ['key'] : []), () => times.push(clock.time));
    await clock.advance(30_000);
    expect([1499, 1500, 1999].map((index) => Math.round(times[index]))).toEqual([0, 40, 20_000]);
  });

  test('never lets through more than its limit and its refill', async () => {
    const call = fc.tuple(fc.integer({ min: 1, max: 100 }), fc.nat(300));
    const holds = async (calls) => {
      const { clock, run, starts } = setUp({ quotas: bucket(100, 1000, 'tokens') });
      for (const [amount, gapMs] of calls) {
        void run(amount);
        await clock.advance(gapMs);
      }
      await clock.advance(60_000);
      let [level, last] = [0, 0];
      for (const { at, amount } of starts) {
        [level, last] = [Math.max(0, level - (at - last) / 10) + amount, at];
        expect(level).toBeLessThanOrEqual(100.001);
      }
      expect(starts).toHaveLength(calls.length);
    };
    await fc.assert(fc.asyncProperty(fc.array(call, { maxLength: 30 }), holds), { seed: 1, numRuns: 30 });
  });

  test.each([
    [0, [0, 0, 0]],
    [5000, [0, 5000, 5900]],
  ])('a refund after %d ms counts only if its charge has not drained', async (lateMs, expected) => {
    const { clock, run, times } = setUp({ quotas: bucket(100, 1000, 'tokens') });
    const spent = await run(lateMs ? 100 : 90, (task) => task.spent);
    await clock.advance(lateMs);
    await run(lateMs ? 100 : 10);
    spent({ tokens: 0 });
    void run(90);
    await clock.advance(1000);
    expect(times().map(Math.round)).toEqual(expected);
  });

  test('a change of shape grants no fresh burst', async () => {
    const { clock, limiter, run, times } = setUp({ quotas: [{ limit: 2, perMs: 1000 }] });
    await Promise.all([run(0), run(0)]);
    limiter.update({ quotas: bucket(2, 1000) });
    void run(0);
    await clock.advance(500);
    limiter.update({ quotas: [{ limit: 2, perMs: 1000 }] });
    void run(0);
    await clock.advance(2000);
    expect(times()).toEqual([0, 0, 500, 1500]);
  });
});

test.each(['sliding', 'bucket'])(
  "map's remainingMs counts a %s quota of tokens, by what tasks really spend",
  async (shape) => {
    const { clock, limiter } = setUp({
      concurrency: 1,
      quotas: [{ limit: 1000, perMs: 10_000, unit: 'tokens', shape }],
    });
    const left = [];
    const task = (_item, { spent }) => clock.sleep(1).then(() => spent({ tokens: 100 }));
    const options = { cost: () => ({ tokens: 200 }), onProgress: ({ remainingMs }) => left.push(remainingMs) };
    void (async () => {
      for await (const _ of limiter.map(Array.from({ length: 30 }), task, options));
    })();
    await clock.advance(100);
    expect(Math.abs(left[4] - 20_000)).toBeLessThan(4000);
  },
);

test.each([
  [{ limit: 5, perMs: 600_000 }, '5 calls in 10 min'],
  [{ limit: 5, perMs: 90_000, unit: 'tokens' }, '5 tokens in 90 s'],
  [{ limit: 5, perMs: 1500 }, '5 calls in 1500 ms'],
  [{ limit: 5, perMs: 86_400_000, shape: 'bucket' }, '5 calls in 1 d (a bucket)'],
])('%j reads as %s', (quota, text) => expect(describeQuota(quota)).toBe(text));
