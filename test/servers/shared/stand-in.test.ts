// The simulator's figures and the tests on virtual time count only if their stand-in does what the script does.
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startRedis } from '../../../servers/redis.ts';
import { SYNC_SOURCE } from '../../../src/integrations/redis/sync-script.ts';
import { createFleet, runChaos } from '../../shared/fleet.ts';
import { httpError } from '../../support/world.ts';

let server;
let redis;
beforeAll(async () => {
  server = await startRedis();
  redis = new Redis(server.connection);
});
afterAll(async () => {
  redis.disconnect();
  await server.stop();
});

/** Redis writes numbers with 14 digits, and lists quotas in any order. */
function normal(text) {
  const reply = JSON.parse(text, (_key, value) =>
    Number.isInteger(value) || typeof value !== 'number' ? value : Number(value.toFixed(4)),
  );
  reply.quotas?.sort((a, b) => a.perMs - b.perMs);
  return reply;
}

test.each([1, 2, 3, 4, 5])('the script gives the replies that the stand-in gave (seed %i)', async (seed) => {
  const fleet = createFleet(seed);
  const steps = [];
  fleet.redis.onSync = (sync) => steps.push(sync);
  const terms = () => ({
    whenUnreachable: ['hold', 'keep', 'split'][Math.floor(3 * fleet.random())],
    maxConcurrency: [undefined, 3, 20, 20][Math.floor(4 * fleet.random())],
    quotas: [
      { limit: 4000, perMs: 2000, unit: 'tokens', shape: seed % 2 || fleet.random() < 0.8 ? 'bucket' : 'sliding' },
      ...(fleet.random() < 0.5 ? [{ limit: 60, perMs: fleet.random() < 0.5 ? 1000 : 3000 }] : []),
    ],
  });
  const mode = () => ({ mode: fleet.random() < 0.3 ? 'fixed' : 'enforce' });
  const refused = fleet.join(terms()).limiter;
  fleet.time.after(5000, () =>
    refused.run(() => Promise.reject(httpError(429, { 'retry-after': '1' }))).catch(() => {}),
  );
  await runChaos(fleet, terms, mode, () => {
    fleet.redis.flush();
    steps.push('flush');
  });
  await fleet.time.advance(40_000);

  const atGivenTime = SYNC_SOURCE.replace("redis.call('TIME')", '{ 0, ARGV[3] * 1000 }');
  const sha = await redis.script('LOAD', atGivenTime);
  await redis.flushall();
  expect(steps.length).toBeGreaterThan(500);
  for (const step of steps) {
    if (step === 'flush') await redis.flushall();
    else
      expect(normal(await redis.evalsha(sha, 2, 'fleet', 'calls', step.text, step.calls, step.now))).toEqual(
        normal(step.reply),
      );
  }
});
