import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../../../servers/redis.ts';
import { createController, createLimiter } from '../../../src/index.ts';
import { redisStore, shareThrough } from '../../../src/integrations/redis/index.ts';

const KEYS = JSON.parse(readFileSync(new URL('../../release/0.2.0/redis.json', import.meta.url), 'utf8'));

/** That release used 60 of it. The span is a century, so that the use never leaves it. */
const QUOTA = { limit: 100, perMs: 3_153_600_000_000 };

test('the keys that release 0.2.0 wrote still hold its use of a quota, and what it learned', async () => {
  const server = await startRedis();
  const redis = new Redis(server.connection);
  const controller = createController();
  onTestFinished(async () => {
    await controller.close({ timeoutMs: 0 });
    redis.disconnect();
    await server.stop();
  });
  await redis.mset(KEYS);
  expect(await redisStore(redis).load('uploads')).toEqual(JSON.parse(KEYS['flyball:v1:{uploads}:learned']));

  const shared = shareThrough(redis, { maxConcurrency: 5, quotas: [QUOTA] });
  const limiter = createLimiter({ controller, name: 'api', shared, maxWaitMs: 3000 });
  const calls = await Promise.allSettled(Array.from({ length: 60 }, () => limiter.run(() => {})));
  expect(calls.filter(({ status }) => status === 'fulfilled')).toHaveLength(40);
});
