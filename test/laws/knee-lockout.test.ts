import { expect, test } from 'vitest';
import { httpError } from '../support/world.ts';
import { createBacklog, servers } from './knee-support.ts';

/** Passing `perSecond` in one second gets every call refused for five. */
function lockout(perSecond, isTold) {
  let [second, calls, until] = [0, 0, 0];
  return (_load, now) => {
    if (second !== Math.floor(now / 1000)) [second, calls] = [Math.floor(now / 1000), 0];
    if (now >= until && ++calls > perSecond) until = now + 5000;
    if (now >= until) return undefined;
    return httpError(429, isTold ? { 'retry-after': String(Math.ceil((until - now) / 1000)) } : {});
  };
}

const against = (error, options) => createBacklog({ latency: () => 200, error, ...options });

test.each([true, false])('a number that just fits loses little to lockouts (Retry-After: %s)', async (isTold) => {
  const [fixed, enforced] = await Promise.all(
    ['fixed', 'enforce'].map((mode) => against(lockout(60, isTold), { mode, concurrency: 10 }).run(600)),
  );
  expect(fixed.failed).toBe(0);
  expect(enforced.perSecond).toBeGreaterThan(0.93 * fixed.perSecond);
  expect(enforced.failedShare).toBeLessThan(0.01);
});

test('a number that is far too low is still raised, in spite of lockouts', async () => {
  const { perSecond } = await against(lockout(200, true), { concurrency: 2 }).run(300);
  expect(perSecond).toBeGreaterThan(4 * 10);
});

test('a number that is itself locked out is paced, and gets more done', async () => {
  // The fixed number does the same in every lockout, and its refusals take long to simulate.
  const fixed = await against(lockout(30, true), { mode: 'fixed', concurrency: 40 }).run(10);
  const enforced = await against(lockout(30, true), { concurrency: 40 }).run(400);
  expect(enforced.bounds).toContain('quota');
  expect(enforced.perSecond).toBeGreaterThan(2 * fixed.perSecond);
});

test('one long spell of 429s does not keep the lane at the first number', async () => {
  const rig = createBacklog({ latency: servers(60, 200), concurrency: 10 });
  await rig.run(20);
  rig.error = () => httpError(429);
  await rig.run(300);
  rig.error = () => undefined;
  await rig.run(30);
  expect((await rig.run(20)).perSecond).toBeGreaterThan(0.85 * 300);
});
