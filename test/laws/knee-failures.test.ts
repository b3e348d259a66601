import { describe, expect, test } from 'vitest';
import { httpError } from '../support/world.ts';
import { createBacklog, createRig, quota, servers } from './knee-support.ts';

describe('failures that have nothing to do with load', () => {
  test('calls that hang until a timeout get slots of their own', async () => {
    const latency = (_load, random) => (random() < 0.05 ? 60_000 : 100);
    const rig = createBacklog({ latency, timeoutMs: 5000, maxConcurrency: 100 });
    await rig.run(30);
    // A slot does 0.95 calls in 0.345 s, so this needs 90 of them.
    expect((await rig.run(30)).perSecond).toBeGreaterThan(250);
  });

  test('a batch with half its rows bad is no slower than at the starting number, and meets no quota', async () => {
    const error = (_load, _now, random) => random() < 0.5 && new Error('bad input');
    const [fixed, enforced] = await Promise.all(
      ['fixed', 'enforce'].map((mode) => createBacklog({ mode, concurrency: 16, latency: () => 200, error }).run(8)),
    );
    expect(enforced.perSecond).toBeGreaterThan(fixed.perSecond);
    expect(enforced.bounds).not.toContain('quota');
  });

  test('a run of nothing but bad input slows the lane for only a few latencies', async () => {
    const rig = createBacklog({ latency: () => 10, error: () => new Error('bad input') });
    expect((await rig.run(0.2)).failed).toBeGreaterThan(0.75 * 16 * 20);
  });

  test('a light lane does not wait because of bad input', async () => {
    const error = (_load, _now, random) => random() < 0.3 && new Error('bad input');
    const rig = createRig({ latency: servers(50, 200), error });
    rig.arrivals(10);
    expect((await rig.run(120)).meanWaitMs).toBeLessThan(10);
  });

  test.each([
    [0.8, 'bad input', new Error('bad input')],
    [0.8, '503s', httpError(503)],
    [0.6, '503s', httpError(503)],
    [0.35, '429s', httpError(429)],
  ])('a share of %d of %s, which no cut lessens, does not hold the lane down', async (share, _name, error) => {
    const rig = createBacklog({ latency: servers(16, 200) });
    await rig.run(10);
    rig.error = (_load, _now, random) => random() < share && error;
    await rig.run(40);
    expect((await rig.run(20)).perSecond).toBeGreaterThan(0.8 * 80);
    rig.error = () => undefined;
    expect((await rig.run(10)).perSecond).toBeGreaterThan(0.85 * 80);
  });

  test('a background that appears later is learned', async () => {
    const rig = createBacklog({ latency: servers(30, 100) });
    await rig.run(20);
    rig.error = (_load, _now, random) => random() < 0.25 && httpError(503);
    await rig.run(30);
    expect((await rig.run(20)).perSecond).toBeGreaterThan(0.8 * 300);
  });
});

describe('refusals', () => {
  test('a cap is found though a refusal takes as long as a call', async () => {
    const rig = createRig({ latency: () => 500 });
    const call = rig.call;
    rig.call = async () => {
      if (rig.load < 12) return call();
      await rig.clock.sleep(500);
      throw httpError(503);
    };
    rig.backlog();
    await rig.run(20);
    const { perSecond, bounds, decisions } = await rig.run(60);
    expect(perSecond).toBeGreaterThan(0.9 * 24);
    expect(bounds).toEqual(new Set(['downstream']));
    expect(decisions.reduce((sum, { to }) => sum + to, 0) / decisions.length).toBeLessThan(15);
  });

  test('a fast lane stops as soon as every call is refused', async () => {
    const rig = createBacklog({ latency: () => 100, maxConcurrency: 200 });
    await rig.run(3);
    rig.error = () => httpError(429);
    expect((await rig.run(2)).failed).toBeLessThan(60);
  });

  test('a small quota does not pass for a flood', async () => {
    const accepts = quota(5);
    const rig = createBacklog({
      latency: () => 200,
      jitter: 0.6,
      error: (_load, now) => !accepts(now) && httpError(429),
    });
    expect(await rig.run(20)).toMatchObject({ limit: 16, boundBy: 'quota' });
  });
});

describe('an outage', () => {
  test('ends though calls from before it are still running', async () => {
    const rig = createBacklog({ latency: (_load, random) => (random() < 0.01 ? 600_000 : 100), maxConcurrency: 50 });
    await rig.run(2);
    [rig.latency, rig.error] = [() => 100, () => httpError(503)];
    expect((await rig.run(20)).boundBy).toBe('outage');
    expect(rig.load).toBeGreaterThan(1);
    rig.error = () => undefined;
    await rig.run(3);
    expect((await rig.run(5)).perSecond).toBeGreaterThan(300);
  });

  test.each([0, 5])('that began after %d s ends though a trial call hangs', async (seconds) => {
    const rig = createBacklog({ latency: servers(16, 500) });
    await rig.run(seconds);
    rig.error = () => httpError(503);
    expect((await rig.run(20)).boundBy).toBe('outage');
    [rig.latency, rig.error] = [(load) => (load === 1 ? 1e9 : servers(16, 500)(load - 1)), () => undefined];
    await rig.run(40);
    expect((await rig.run(10)).perSecond).toBeGreaterThan(0.85 * 32);
  });

  test('is not called a quota on the way out', async () => {
    const rig = createBacklog({ latency: servers(30, 100) });
    await rig.run(5);
    rig.error = () => httpError(503);
    await rig.run(10);
    rig.error = () => undefined;
    expect((await rig.run(10)).bounds).not.toContain('quota');
  });
});
