// One limit for every copy of this program. It needs Redis, and `npm install ioredis`.
// Start it in two or three terminals, and watch the shares change as copies come and go.
//
//   node examples/shared.js                    with Redis on 127.0.0.1:6379
//   REDIS_PORT=6380 node examples/shared.js
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'flyball';
import { shareThrough } from 'flyball/redis';
import { Redis } from 'ioredis';

const redis = new Redis({ host: '127.0.0.1', port: Number(process.env.REDIS_PORT ?? 6379) });
// The lane warns when Redis is away.
redis.on('error', () => {});

const limiter = createLimiter({
  name: 'example-api',
  concurrency: 12,
  shared: shareThrough(redis, { maxConcurrency: 12, quotas: [{ limit: 100, perMs: 1000 }] }),
});

const report = setInterval(() => {
  const { shared, outcomes, reason } = limiter.snapshot();
  console.log(`${outcomes.success} calls, ${shared.share} slots, ${shared.members} processes. ${reason}`);
}, 1000);

const endAt = performance.now() + 15_000;
async function keepCalling() {
  while (performance.now() < endAt) await limiter.run(() => sleep(150));
}
await Promise.all(Array.from({ length: 24 }, keepCalling));

clearInterval(report);
// Close the lane first, so that its share goes back at once.
await limiter.close();
redis.disconnect();
