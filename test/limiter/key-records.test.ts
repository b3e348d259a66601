import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createKeyedLimiter } from '../../src/index.ts';
import { createWorld, dialledLaw, httpError } from '../support/world.ts';

function setUp(options) {
  const world = createWorld();
  const keyed = createKeyedLimiter({ controller: world.controller, ...options });
  const useOthers = (count) => Promise.all(Array.from({ length: count }, (_, index) => keyed.run(index, () => {})));
  return { ...world, keyed, useOthers };
}

test('a late spent counts, whatever was used in between', async () => {
  const { clock, keyed, useOthers } = setUp({ quotas: [{ limit: 1000, perMs: 60_000, unit: 'tokens' }] });
  const spent = await keyed.run('a', (task) => task.spent, { cost: { tokens: 0 } });
  await useOthers(200);
  spent({ tokens: 1000 });
  const startedAt = keyed.run('a', clock.now, { cost: { tokens: 900 } });
  await clock.advance(60_000);
  expect(await startedAt).toBe(60_000);
});

test('a key that has served waits out five minutes of Retry-After, whatever was used in between', async () => {
  const { clock, keyed, useOthers } = setUp({ retry: { attempts: 20 } });
  await keyed.run('a', () => {});
  await useOthers(200);
  const call = () => (clock.time < 300_000 ? Promise.reject(httpError(429, { 'retry-after': '60' })) : 'ok');
  const calls = Promise.all(Array.from({ length: 20 }, () => keyed.run('a', call).catch(({ code }) => code)));
  await clock.advance(400_000);
  expect(new Set(await calls)).toEqual(new Set(['ok']));
});

test('a quota in force is never dropped: a key that finds no room is refused by name', async () => {
  const { clock, keyed } = setUp({ maxKeys: 300, quotas: [{ limit: 1, perMs: 86_400_000 }], maxWaitMs: 0 });
  const codes = {};
  for (let call = 0; call < 3 * 301; call++) {
    const code = await keyed.run(call % 301, () => 'ran').catch((error) => error.code);
    codes[code] = (codes[code] ?? 0) + 1;
  }
  expect(codes).toEqual({ ran: 300, FLYBALL_WAIT_TOO_LONG: 600, FLYBALL_TOO_MANY_KEYS: 3 });
  await expect(keyed.run('new', () => {})).rejects.toMatchObject({
    message: expect.stringContaining('maxKeys of 300'),
    retryAfterMs: 86_400_000,
  });
  await clock.advance(86_400_000);
  expect([await keyed.run('new', () => 'ran'), keyed.snapshot().keys.known]).toEqual(['ran', 300]);
});

test('a wait in force is kept, while keys that hold nothing make room', async () => {
  const { clock, keyed, useOthers } = setUp({ maxKeys: 5, mode: 'enforce' });
  await keyed.run('a', () => ({ status: 429, headers: { 'retry-after': '20' } }));
  await useOthers(200);
  const startedAt = keyed.run('a', clock.now);
  await clock.advance(25_000);
  expect(await startedAt).toBeGreaterThanOrEqual(20_000);
});

test('a key behaves the same whatever the number of other keys', async () => {
  const options = fc.record({
    mode: fc.constantFrom('fixed', 'enforce'),
    concurrency: fc.integer({ min: 1, max: 3 }),
    rate: fc.constantFrom(undefined, 2),
    quotas: fc.constantFrom(undefined, [{ limit: 3, perMs: 5000 }], [{ limit: 10, perMs: 9000, unit: 'tokens' }]),
    giveUpAfterMs: fc.constantFrom(undefined, 2000),
    maxWaitMs: fc.constantFrom(undefined, 3000),
    retry: fc.boolean(),
  });
  const step = fc.record({
    status: fc.constantFrom(200, 200, 429, 503),
    waitS: fc.nat(3),
    ms: fc.nat(300),
    lateTokens: fc.nat(10),
    thenMs: fc.integer({ min: 600, max: 4000 }),
  });
  async function history(given, steps, others) {
    const law = given.mode === 'enforce' ? dialledLaw({ limit: 2 }) : undefined;
    const { clock, keyed, useOthers } = setUp({ ...given, law });
    const log = [];
    for (const [index, { status, waitS, ms, lateTokens, thenMs }] of steps.entries()) {
      const handler = async ({ spent }) => {
        log.push([index, clock.time]);
        clock.after(ms + 500, () => spent({ tokens: lateTokens }));
        await clock.sleep(ms);
        return { status, headers: { 'retry-after': `${waitS}` } };
      };
      keyed.run('a', handler, { cost: { tokens: 1 } }).catch(({ code }) => log.push([index, code, clock.time]));
      await clock.advance(ms + 1);
      void useOthers(others).catch(() => {});
      await clock.advance(thenMs);
    }
    await clock.advance(30_000);
    return log;
  }
  const property = fc.asyncProperty(options, fc.array(step, { maxLength: 8 }), async (given, steps) => {
    expect(await history(given, steps, 140)).toEqual(await history(given, steps, 0));
  });
  await fc.assert(property, { seed: 21, numRuns: 40 });
});
