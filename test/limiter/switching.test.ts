import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createKeyedLimiter, createLimiter } from '../../src/index.ts';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { FakePool } from '../pool/support.ts';
import { createWorld, dialledLaw, feed, httpError, never } from '../support/world.ts';

const SPENT = { 'x-ratelimit-limit': '9', 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '600' };

test('a switch to fixed is at once the plain number, with no learned pace, wait or quota', async () => {
  const { clock, limiter, warnings, decisions } = createWorld();
  const law = dialledLaw({ limit: 61, perSecond: 0.1 });
  const lane = limiter({ mode: 'enforce', concurrency: 10, maxConcurrency: 100, law });
  await lane.run(() => Promise.reject(httpError(429, { ...SPENT, 'retry-after': '500' }))).catch(() => {});
  for (let call = 0; call < 30; call++) void lane.run(never);
  await clock.advance(1000);
  expect(lane.snapshot()).toMatchObject({ limit: 61, inFlight: 0 });
  lane.update({ mode: 'fixed' });
  expect(lane.snapshot()).toMatchObject({ mode: 'fixed', limit: 10, inFlight: 10, quotas: [], boundBy: 'ceiling' });
  expect([warnings, decisions.at(-1)]).toMatchObject([[], { from: 61, to: 10, routine: false }]);
});

test('running work is not touched, and enforce goes on from what it knew', async () => {
  const { clock, limiter } = createWorld({ minCapacity: 100 });
  const lane = limiter({ mode: 'enforce', concurrency: 4, law: dialledLaw({ limit: 40 }) });
  let aborted = 0;
  feed(lane, 100, ({ signal }) => clock.sleep(100).then(() => (aborted += signal.aborted)));
  await clock.advance(1050);
  lane.update({ mode: 'fixed' });
  expect(lane.snapshot()).toMatchObject({ limit: 4, inFlight: 40 });
  await clock.advance(1000);
  expect(lane.snapshot().inFlight).toBe(4);
  lane.update({ mode: 'observe' });
  await clock.advance(1000);
  lane.update({ mode: 'enforce' });
  expect([lane.snapshot().limit, aborted]).toEqual([40, 0]);
});

test("a controller's switch reaches every lane, every key, and lanes made later", async () => {
  const { controller, limiter } = createWorld();
  const options = { controller, mode: 'enforce', concurrency: 3, law: dialledLaw({ limit: 9 }) };
  const [plain, keyed] = [createLimiter(options), createKeyedLimiter(options)];
  await Promise.all([plain.run(() => {}), keyed.run('a', () => {})]);
  const limits = () => [plain.snapshot().limit, keyed.keySnapshot('a').limit];
  controller.update({ mode: 'fixed' });
  expect([limits(), limiter(options).snapshot().mode]).toEqual([[3, 3], 'fixed']);
  controller.update({ mode: 'enforce' });
  expect(limits()).toEqual([9, 9]);
  expect(() => controller.update({ mode: 'on' })).toThrow("mode must be one of 'fixed', 'observe', 'enforce'");
});

test("a range that has come and gone leaves the user's number as it was", () => {
  const lane = createWorld().limiter({ mode: 'enforce', concurrency: 10 });
  lane.update({ minConcurrency: 50 });
  lane.update({ minConcurrency: 1 });
  lane.update({ mode: 'fixed' });
  expect(lane.snapshot().limit).toBe(10);
});

test('lanes that took turns at a pool can be switched to fixed, and stay within it', () => {
  const { controller } = createWorld();
  const options = { controller, mode: 'enforce', concurrency: 10, pool: linkPool(new FakePool(20)) };
  const [one, other, keyed] = [createLimiter(options), createLimiter(options), createKeyedLimiter(options)];
  controller.update({ mode: 'fixed' });
  // A reloaded file gives the number again.
  one.update({ mode: 'fixed', concurrency: 10 });
  for (const lane of [one, other]) for (let call = 0; call < 20; call++) void lane.run(never);
  expect([one, other, keyed].map((lane) => lane.snapshot())).toMatchObject(
    [10, 5, 0].map((inFlight) => ({ mode: 'fixed', inFlight })),
  );
});

test('a lane that comes to enforce starts from the store', () => {
  const store = { load: () => ({ version: 1, at: 1.8e12, limit: 12 }), save() {} };
  const lane = createWorld({ store }).limiter({ name: 'a', concurrency: 3 });
  expect(lane.snapshot().limit).toBe(3);
  lane.update({ mode: 'enforce' });
  expect(lane.snapshot().limit).toBe(12);
});

test('under any switches, every call runs once and nothing is left taken', async () => {
  const step = fc.oneof(fc.constantFrom('fixed', 'observe', 'enforce'), fc.nat(150), fc.tuple(fc.nat(9), fc.nat(200)));
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 30, size: 'max' }),
    fc.constantFrom(undefined, 3),
    async (steps, maxCapacity) => {
      const { clock, controller } = createWorld({ maxCapacity });
      const [plain, keyed] = [createLimiter, createKeyedLimiter].map((create) =>
        create({ controller, concurrency: 2 }),
      );
      let [calls, runs] = [0, 0];
      for (const each of steps) {
        if (typeof each === 'string') controller.update({ mode: each });
        else if (typeof each === 'number') await clock.advance(each);
        else {
          for (let call = 0; call < each[0]; call++, calls++) {
            const inner = () =>
              keyed.run(call % 3, () => clock.sleep(each[1]).then(() => runs++), { cost: { memoryBytes: call } });
            void (call % 2 ? inner() : plain.run(inner));
          }
        }
      }
      await clock.advance(120_000);
      expect([runs, clock.keepingAlive]).toEqual([calls, 0]);
      expect(controller.snapshot()).toMatchObject({ used: 0, anomalies: 0 });
    },
  );
  await fc.assert(property, { seed: 25, numRuns: 100 });
});
