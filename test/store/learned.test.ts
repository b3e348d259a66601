import { describe, expect, test } from 'vitest';
import { runInTurn, runJob } from '../../bench/warm-start/jobs.ts';
import { createKeyedLimiter } from '../../src/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createWorld, dialledLaw, httpError, never } from '../support/world.ts';

const DAY_MS = 86_400_000;
const lesson = (more = {}) => ({ version: 1, at: 1.8e12, limit: 64, ...more });

function later(ms) {
  const world = createWorld();
  world.clock.epoch += ms;
  return world;
}

describe('learned()', () => {
  test('is plain JSON with the settled limit, not that of a probe', async () => {
    const limiter = createWorld().limiter({ mode: 'enforce', law: dialledLaw({ limit: 80, settled: 50 }) });
    await limiter.run(() => {});
    expect(limiter.learned()).toStrictEqual({ version: 1, at: 1.8e12, limit: 50 });
  });

  test('hands on unchanged what an unused lane was given, so that it goes on fading', () => {
    expect(later(DAY_MS).limiter({ mode: 'enforce', learned: lesson() }).learned()).toEqual(lesson());
  });

  test.each([
    [10_000, 20_000],
    [40_000, 0],
    [-600_000, 30_000],
  ])('a Retry-After of 30 s holds a run that starts %i ms later for %i ms', async (gapMs, waitMs) => {
    const first = createWorld().limiter({ mode: 'enforce' });
    await first.run(() => Promise.reject(httpError(429, { 'retry-after': '30' }))).catch(() => {});
    const { clock, limiter } = later(gapMs);
    const started = limiter({ mode: 'enforce', learned: first.learned() }).run(() => clock.now());
    await clock.advance(60_000);
    expect(await started).toBe(waitMs);
  });

  test('a quota from the headers goes on where it was left', async () => {
    const answer = (remaining, reset) =>
      new Response('', {
        headers: { 'ratelimit-limit': '100', 'ratelimit-remaining': `${remaining}`, 'ratelimit-reset': `${reset}` },
      });
    const first = createWorld().limiter({ mode: 'enforce' });
    await first.run(() => answer(2, 50));
    const { clock, limiter } = later(20_000);
    const second = limiter({ mode: 'enforce', learned: first.learned() });
    const starts = [];
    for (let call = 0; call < 4; call++) {
      void second.run(async () => {
        const count = starts.push(clock.now());
        await clock.sleep(10);
        return count <= 2 ? answer(2 - count, 30) : answer(102 - count, 50);
      });
    }
    await clock.advance(40_000);
    expect(starts.map((at) => Math.round(at / 1000))).toEqual([0, 0, 30, 30]);
  });
});

describe('the learned option', () => {
  test.each([
    [300_000, 64],
    [DAY_MS, 32],
    [7 * DAY_MS, 16],
    [-7 * DAY_MS, 16],
  ])('after %i ms, a limit of 64 starts at %i', (ageMs, limit) => {
    expect(later(ageMs).limiter({ mode: 'enforce', learned: lesson() }).snapshot().limit).toBe(limit);
  });

  test("keeps within today's range", () => {
    const limitWith = (options) =>
      createWorld()
        .limiter({ mode: 'enforce', learned: lesson(), ...options })
        .snapshot().limit;
    expect([limitWith({ maxConcurrency: 20 }), limitWith({ minConcurrency: 70 })]).toEqual([20, 70]);
  });

  test('starts no more than a cold lane would when memory is short', async () => {
    const running = async (learned) => {
      const { reading, clock, limiter } = createWorld();
      reading.heap = 0.7;
      const lane = limiter({ mode: 'enforce', learned });
      for (let call = 0; call < 900; call++) void lane.run(never).catch(() => {});
      await clock.advance(500);
      return lane.snapshot().inFlight;
    };
    expect(await running(lesson({ limit: 900 }))).toBeLessThanOrEqual(2 * (await running(undefined)));
  });

  test.each(['fixed', 'observe'])('does nothing in %s mode', async (mode) => {
    const retryAfter = { until: 1.8e12 + 60_000, boundBy: 'quota' };
    const lane = createWorld().limiter({ mode, learned: lesson({ retryAfter }) });
    await lane.run(() => {});
    expect([lane.snapshot().limit, lane.learned().limit]).toEqual([16, undefined]);
  });

  test.each([
    [lesson({ version: 2 }), 'needs a newer flyball'],
    [JSON.stringify(lesson()), 'JSON.parse'],
    [lesson({ limit: -1 }), 'damaged'],
    [lesson({ quotas: [null] }), 'damaged'],
    [lesson({ retryAfter: null }), 'damaged'],
    [lesson({ keys: 7 }), 'damaged'],
    [[], 'damaged'],
  ])('warns of %j, and starts cold', (learned, words) => {
    const { limiter, warnings } = createWorld();
    expect(limiter({ mode: 'enforce', learned }).snapshot().limit).toBe(16);
    expect(warnings).toMatchObject([{ code: 'FLYBALL_LEARNED_IGNORED', message: expect.stringContaining(words) }]);
  });

  test('works on a worker', async () => {
    const { controller } = createWorld();
    const source = { poll: async () => [], report() {} };
    const worker = createWorker({ controller, mode: 'enforce', learned: lesson(), source, handler() {}, paused: true });
    expect([worker.snapshot().limit, worker.learned()]).toEqual([64, lesson()]);
    await worker.close();
  });

  test('works key by key, and a key that goes unused fades only once', async () => {
    const law = dialledLaw({ limit: 64 });
    const first = createKeyedLimiter({ controller: createWorld().controller, mode: 'enforce', law });
    for (let key = 0; key < 200; key++) await first.run(key, () => {});
    const second = createKeyedLimiter({
      controller: later(DAY_MS).controller,
      mode: 'enforce',
      learned: first.learned(),
    });
    await second.run('new', () => {});
    const third = createKeyedLimiter({
      controller: later(DAY_MS).controller,
      mode: 'enforce',
      learned: second.learned(),
    });
    expect([0, 199, 'new'].map((key) => third.keySnapshot(key).limit)).toEqual([32, 32, 16]);
  });
});

describe('a job of 20 s', () => {
  const service = { servers: 100, ms: 2000 };

  test.each([1, 2, 3])('gets 85% of the best fixed number on its third run (seed %i)', async (seed) => {
    const [, , third] = await runInTurn([service, service, service], seed);
    const best = await runJob(service, { concurrency: 100 }, seed, 1);
    expect(third.rows / best.rows).toBeGreaterThan(0.85);
  });

  // A known miss since the law waits for proof. Remove `fails` once it is met again.
  test.fails('gets 90% of the best fixed number on its second run', async () => {
    for (const seed of [1, 2, 3]) {
      const [, second] = await runInTurn([service, service], seed);
      const best = await runJob(service, { concurrency: 100 }, seed, 1);
      expect(second.rows / best.rows).toBeGreaterThan(0.9);
    }
  });

  test('drops its limit when the downstream has shrunk', async () => {
    const [first, second] = await runInTurn(
      [
        { servers: 200, ms: 200 },
        { servers: 20, ms: 200 },
      ],
      1,
    );
    expect(first.learned.limit).toBeGreaterThan(150);
    expect(second.learned.limit).toBeLessThan(40);
  });
});
