// Failures that people have reported of other limiters, each replayed against the default law.
import { expect, test } from 'vitest';
import { createLimiter } from '../../src/index.ts';
import { feed, httpError } from '../support/world.ts';
import { createBacklog, createRig, quota, servers } from './knee-support.ts';

const refusedAbove = (perSecond, error) => {
  const accepts = quota(perSecond);
  return (_load, now) => (accepts(now) ? undefined : error);
};

test('the limit does not creep up under an endless backlog (Netflix concurrency-limits 134)', async () => {
  const rig = createBacklog({ latency: (load) => 80 * Math.max(1, load / 12) ** 2 });
  await rig.run(90);
  const late = await rig.run(60);
  expect(late.highest).toBeLessThanOrEqual(18);
  expect(late.perSecond).toBeGreaterThan(0.8 * 150);
});

test('the limit does not rise while every call times out (Netflix concurrency-limits 137)', async () => {
  const rig = createBacklog({ latency: () => 60_000, timeoutMs: 5000 });
  expect(await rig.run(120)).toMatchObject({ highest: 16, limit: 1, boundBy: 'outage' });
});

test('throttling does not relax during a long incident (failsafe-go 127, Envoy 38338)', async () => {
  const rig = createBacklog({ latency: servers(40, 100) });
  await rig.run(10);
  rig.latency = (load) => 250 * load;
  await rig.run(300);
  expect((await rig.run(600)).highest).toBeLessThanOrEqual(4);
});

test('rare slow calls do not pin the limit after heavy load (go-concurrency-limits 117)', async () => {
  const withStragglers = (count) => (load, random) => servers(count, random() < 0.01 ? 2000 : 10)(load);
  const rig = createBacklog({ latency: withStragglers(2) });
  await rig.run(60);
  rig.latency = withStragglers(16);
  await rig.run(60);
  expect((await rig.run(20)).perSecond).toBeGreaterThan(0.7 * (16 / 0.03));
});

test('a lucky fast call does not crush the limit (Netflix concurrency-limits 37)', async () => {
  const rig = createBacklog({ latency: (load, random) => servers(50, random() < 0.01 ? 150 : 300)(load) });
  expect((await rig.run(120)).perSecond).toBeGreaterThan(0.9 * (50 / 0.3));
});

test.each([
  [
    'closed connections (Netflix concurrency-limits 176, Vector 3493)',
    Object.assign(new Error(), { code: 'ECONNRESET' }),
  ],
  ['429s (Vector 3998)', httpError(429)],
])('throughput is steady under a rate enforced by %s', async (_name, error) => {
  const rig = createBacklog({ latency: () => 200, error: refusedAbove(10, error) });
  await rig.run(30);
  for (let minute = 0; minute < 4; minute++) {
    const { perSecond, failedShare } = await rig.run(60);
    expect(perSecond).toBeGreaterThan(8);
    expect(failedShare).toBeLessThan(0.06);
  }
});

test('fast 429s do not use up the retries of a burst (Dialogue 635)', async () => {
  const options = { concurrency: 20, retry: { attempts: 4 } };
  const rig = createRig({ latency: () => 20, error: refusedAbove(300, httpError(429)), ...options });
  const results = Promise.allSettled(Array.from({ length: 1600 }, () => rig.limiter.run(rig.call)));
  await rig.run(10);
  expect((await results).filter(({ status }) => status === 'rejected')).toEqual([]);
});

test('calls of 25 µs keep their slots, and do not flood listeners (brpc 1006)', async () => {
  const rig = createRig({ latency: () => 0.025 });
  rig.arrivals(10_000);
  const { perSecond, lowest, decisions } = await rig.run(3);
  expect(perSecond).toBeGreaterThan(9500);
  expect(lowest).toBe(16);
  expect(decisions.length).toBeLessThan(10);
});

test('rare calls of seconds do not hold back a roomy service (Vector 7371)', async () => {
  const latency = (_load, random) => (random() < 0.005 ? 3000 : 60 + 65 * random());
  const rig = createBacklog({ latency, maxConcurrency: 100 });
  expect((await rig.run(30)).perSecond).toBeGreaterThan(0.85 * (100 / 0.107));
});

test('a deferred call counts as a refusal, and its wait is not latency (Vector 26124)', async () => {
  let calls = 0;
  const error = () => (++calls === 1 ? httpError(429, { 'retry-after': '5' }) : undefined);
  const rig = createRig({ latency: () => 50, error, retry: { attempts: 2 } });
  const done = rig.limiter.run(rig.call);
  expect((await rig.run(4.9)).outcomes).toMatchObject({ throttled: 1, success: 0 });
  const { outcomes, serviceMs } = await rig.run(5);
  await done;
  expect(outcomes).toMatchObject({ throttled: 1, success: 1 });
  expect(serviceMs).toBeLessThan(100);
});

test('the limit is back at once when a backend returns (Vector 3255)', async () => {
  const rig = createBacklog({ latency: servers(60, 200) });
  await rig.run(10);
  rig.error = () => httpError(503);
  await rig.run(20);
  rig.error = () => undefined;
  expect((await rig.run(2)).limit).toBeGreaterThan(45);
});

test.each([14, 20, 32, 46])(
  'the last sender takes up the capacity that nine others leave after %i s (Vector 3255)',
  async (seconds) => {
    const rig = createBacklog({ latency: servers(100, 200) });
    const others = Array.from({ length: 9 }, () =>
      feed(createLimiter({ mode: 'enforce', controller: rig.controller }), 200, rig.call),
    );
    await rig.run(seconds);
    for (const flow of others) flow.stopped = true;
    await rig.run(40);
    expect((await rig.run(10)).perSecond).toBeGreaterThan(0.85 * 500);
  },
);

test('calls from before a probe do not raise the baseline (Envoy 11579)', async () => {
  const rig = createBacklog({ latency: servers(20, 500), concurrency: 200 });
  await rig.run(240);
  expect((await rig.run(120)).meanMs).toBeLessThan(1.5 * 500);
});

test('light traffic is never made to wait (Envoy 18152)', async () => {
  const rig = createRig({ latency: () => 20 });
  rig.arrivals(30);
  expect(await rig.run(300)).toMatchObject({ lowest: 16, highest: 16, meanWaitMs: 0 });
});

test('latency that rises whatever the load earns more concurrency (Netflix concurrency-limits 171)', async () => {
  const rig = createBacklog({ latency: servers(20, 50) });
  await rig.run(10);
  rig.latency = servers(200, 500);
  await rig.run(30);
  expect((await rig.run(20)).perSecond).toBeGreaterThan(0.85 * 400);
});
