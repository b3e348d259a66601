// A deploy runs two releases on the same keys. The last one is taken from git's history, so this runs only under FULL.
import { execSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../../../servers/redis.ts';
import { tempFolder } from '../../../servers/support/folders.ts';
import * as flyball from '../../../src/index.ts';
import { shareThrough } from '../../../src/integrations/redis/index.ts';
import { FULL } from '../../support/full.ts';

const LAST_RELEASE = '4ff44b7';

async function setUp() {
  const folder = tempFolder('last-release');
  execSync(`git archive ${LAST_RELEASE} src | tar -x -C "${folder}"`);
  const last = { ...(await import(`${folder}/src/index.ts`)), ...(await import(`${folder}/src/redis/index.ts`)) };
  const server = await startRedis();
  const redis = new Redis(server.connection);
  const [controllers, starts, warnings] = [[], [], []];
  onTestFinished(async () => {
    await Promise.all(controllers.map((controller) => controller.close({ timeoutMs: 0 })));
    redis.disconnect();
    await server.stop();
  });
  function join(release, quota, calls) {
    const {
      createController,
      createLimiter,
      shareThrough: share,
    } = release === 'last' ? last : { ...flyball, shareThrough };
    const controller = createController();
    controllers.push(controller);
    controller.on('warning', ({ code }) => warnings.push(code));
    const limiter = createLimiter({ controller, name: 'api', shared: share(redis, { quotas: [quota] }) });
    const run = () => limiter.run(() => starts.push(release)).catch(() => {});
    return { limiter, done: Promise.all(Array.from({ length: calls }, run)) };
  }
  return { join, starts, warnings };
}

describe.runIf(FULL)('beside the last release', () => {
  const hourly = { limit: 100, perMs: 3_600_000 };

  test.each([
    ['last', 'this', hourly, []],
    ['this', 'last', hourly, []],
    ['last', 'this', { ...hourly, perMs: 86_400_000 }, ['FLYBALL_SHARED_DISAGREES']],
  ])('what %s release used counts against %s release, with %j', async (first, second, quota, expected) => {
    const { join, starts, warnings } = await setUp();
    const earlier = join(first, hourly, 60);
    await earlier.done;
    join(second, quota, 200);
    await expect.poll(() => starts.length).toBe(100);
    await sleep(500);
    await earlier.limiter.close();
    await sleep(500);
    expect([starts.length, [...new Set(warnings)]]).toEqual([100, expected]);
  });

  test('a bucket is kept as a window until the last release has left', async () => {
    const { join, starts } = await setUp();
    const quota = { limit: 600, perMs: 60_000 };
    const old = join('last', quota, 300);
    await old.done;
    join('this', { ...quota, shape: 'bucket' }, 1000);
    await expect.poll(() => starts.length).toBe(600);
    await sleep(1000);
    expect(starts).toHaveLength(600);
    const leftAt = performance.now();
    await old.limiter.close();
    await expect.poll(() => starts.length).toBeGreaterThan(610);
    expect(starts.length).toBeLessThanOrEqual(600 + (performance.now() - leftAt) / 100);
  });
});
