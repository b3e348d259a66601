import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startRedisCluster } from '../../../servers/redis-cluster.ts';
import { startRedis } from '../../../servers/redis.ts';
import { freeze, npmPackage } from '../../../servers/support/index.ts';
import { createController, createLimiter } from '../../../src/index.ts';
import { keyOf } from '../../../src/integrations/redis/client.ts';
import { slotOf } from '../../../src/integrations/redis/connection.ts';
import { redisStore, shareThrough } from '../../../src/integrations/redis/index.ts';
import { fullestWindow } from '../../shared/fleet.ts';
import { FULL } from '../../support/full.ts';
import { dialledLaw } from '../../support/world.ts';
import { connect } from './connect.ts';
import { createStage, monotonic, moreCalls, until } from './stage.ts';

const RELEASES = [
  ['ioredis', 'installed'],
  ['redis', '6.4.0'],
  ...(FULL
    ? [
        ['ioredis', '5.0.6'],
        ['redis', '4.6.15'],
        ['redis', '5.8.2'],
      ]
    : []),
];
const folders = new Map();
beforeAll(async () => {
  for (const [library, version] of RELEASES)
    if (version !== 'installed') folders.set(version, await npmPackage(library, version));
});

describe.each(['one Redis', 'a cluster of three'])('on %s', (kind) => {
  let server;
  let ioredis;
  let nodeRedis;
  beforeAll(async () => {
    server = await (kind === 'one Redis' ? startRedis() : startRedisCluster());
    ioredis = { library: 'ioredis', nodes: server.nodes ?? [server.connection] };
    nodeRedis = { ...ioredis, library: 'redis', from: folders.get('6.4.0') };
  });
  afterAll(() => server.stop());

  test('a cap holds through SIGKILL, SIGSTOP and a restart of Redis, and is whole again after each', async () => {
    const { seen, start, runningOf, startsOf } = await createStage(ioredis);
    const terms = { maxConcurrency: 12 };
    const [first, second, killed, stopped] = await Promise.all(
      [ioredis, nodeRedis, ioredis, nodeRedis].map((redis) => start(terms, { redis })),
    );
    await until(() => [first, second, killed, stopped].map(runningOf)).toEqual([3, 3, 3, 3]);

    await killed.kill();
    const thaw = freeze(stopped);
    const lostAt = monotonic();
    const hasAll = () => runningOf(first) === 6 && runningOf(second) === 6;
    await stopped.waitUntil('the others have its share', hasAll);
    expect(monotonic() - lostAt).toBeLessThan(15_000);
    thaw();
    const alive = [first, second, stopped];
    await until(() => alive.map(runningOf)).toEqual([4, 4, 4]);
    await moreCalls(seen, 100);

    await server.restart(async () => {
      await until(() => alive.every((member) => member.log().includes('FLYBALL_SHARED_UNREACHABLE'))).toBe(true);
      const before = alive.map((member) => startsOf(member).length);
      await until(() => alive.every((member, index) => startsOf(member).length > before[index] + 50)).toBe(true);
    });
    await second.stop();
    await until(() => [first, stopped].map(runningOf)).toEqual([6, 6]);
    expect([seen.peak, await second.exited]).toEqual([12, 0]);
  });

  test.runIf(FULL || kind === 'one Redis')('quotas hold with costs, and all pause for a Retry-After', async () => {
    const { seen, start } = await createStage(ioredis, { ms: 5 });
    const terms = {
      quotas: [
        { limit: 120, perMs: 1000 },
        { limit: 1000, perMs: 500, unit: 'tokens' },
      ],
    };
    const costs = [5, 20, 100];
    const members = await Promise.all(costs.map((tokens) => start(terms, { tokens })));
    await moreCalls(seen, 400);
    seen.retryAfter = '2';
    await until(() => seen.starts.at(-1).at > seen.refusedAt + 2000).toBe(true);

    const starts = seen.starts.toSorted((a, b) => a.at - b.at);
    const tokens = starts.map(({ at, pid }) => [at, costs[members.findIndex((member) => member.pid === pid)]]);
    // A process may be descheduled between its charge and its reading of the clock.
    const slackMs = 20;
    expect(
      fullestWindow(
        starts.map(({ at }) => [at, 1]),
        1000 - slackMs,
      ),
    ).toBeLessThanOrEqual(120);
    expect(fullestWindow(tokens, 500 - slackMs)).toBeLessThanOrEqual(1000);
    expect(fullestWindow(tokens, 500)).toBeGreaterThan(900);
    expect(starts.filter(({ at }) => at > seen.refusedAt + 400 && at < seen.refusedAt + 2000)).toEqual([]);
  });

  test.each(RELEASES)('%s %s shares a limit and stores what was learned', async (library, version) => {
    const { client, close } = await connect({ ...ioredis, library, from: folders.get(version) });
    const run = async (options, wait) => {
      const controller = createController({ store: redisStore(client, { prefix: version }) });
      const warnings = [];
      controller.on('warning', (warning) => warnings.push(warning));
      const limiter = createLimiter({ controller, name: 'api', mode: 'enforce', ...options });
      const snapshot = await limiter.run(async () => {
        await wait?.(limiter);
        return limiter.snapshot();
      });
      await controller.close();
      expect(warnings).toEqual([]);
      return snapshot;
    };
    await run({ law: dialledLaw({ limit: 40 }) });
    expect((await run()).limit).toBe(40);
    const shared = shareThrough(client, { maxConcurrency: 7, prefix: version });
    // A new fleet settles before it gives out the whole cap.
    const settled = (limiter) => until(() => limiter.snapshot().shared.share).toBe(7);
    expect((await run({ shared }, settled)).shared).toEqual({ limit: 7, share: 7, members: 1, reachable: true });
    await close();
  });

  if (kind !== 'one Redis')
    test.each(RELEASES)('%s %s sends each script straight to the node that has its key', async (library, version) => {
      const admins = server.nodes.map((node) => new Redis(node));
      const { client, close } = await connect({ ...ioredis, library, from: folders.get(version) });
      onTestFinished(() => Promise.all([close(), ...admins.map((admin) => admin.quit())]));
      await Promise.all(admins.flatMap((admin) => [admin.config('RESETSTAT'), admin.script('FLUSH')]));
      const store = redisStore(client, { prefix: `routed-${version}` });
      const lanes = Array.from({ length: 30 }, (_, limit) => [`lane ${limit}`, { version: 1, limit }]);
      await store.save(new Map(lanes));
      expect(await Promise.all(lanes.map(async ([lane]) => [lane, await store.load(lane)]))).toEqual(lanes);
      for (const admin of admins) expect(await admin.info('errorstats')).not.toContain('MOVED');
    });

  if (kind !== 'one Redis')
    test.each(['api', '{api} 1', 'naïve 東京'])('the node for lane "%s" is the one that Redis names', async (lane) => {
      const [admin, key] = [new Redis(server.nodes[0]), keyOf(undefined, lane, 'fleet')];
      onTestFinished(() => admin.quit());
      expect(slotOf(key)).toBe(await admin.cluster('KEYSLOT', key));
    });

  test('a client can be closed while Redis is away, after a lane and a store have used it', async () => {
    // node-redis 4 cannot, whatever has used it.
    const releases = RELEASES.filter(([, version]) => !version.startsWith('4.'));
    const users = await Promise.all(
      releases.map(async ([library, version]) => {
        const { client, close } = await connect({ ...ioredis, library, from: folders.get(version) });
        const controller = createController({ store: redisStore(client, { prefix: 'away' }) });
        controller.on('warning', () => {});
        const name = `${library} ${version}`;
        const limiter = createLimiter({ controller, name, mode: 'enforce', shared: shareThrough(client) });
        await limiter.run(() => {});
        return { name, limiter, stop: () => controller.close().then(close) };
      }),
    );
    await server.restart(async () => {
      await until(() => users.some(({ limiter }) => limiter.snapshot().shared.reachable)).toBe(false);
      const open = new Set(users.map(({ name }) => name));
      for (const { name, stop } of users) void stop().then(() => open.delete(name));
      await expect.poll(() => [...open], { timeout: 5000 }).toEqual([]);
    });
  });

  test('the store never overwrites an entry of a newer version', async () => {
    const { client, close } = await connect(ioredis);
    const store = redisStore(client, { prefix: 'upgrade' });
    for (const [version, limit] of [
      [1, 5],
      [1, 6],
      [2, 7],
      [1, 8],
    ])
      await store.save(new Map([['api', { version, limit }]]));
    expect(await store.load('api')).toEqual({ version: 2, limit: 7 });
    await close();
  });

  if (kind === 'one Redis')
    test('a flush and a frozen Redis break no cap, and versioned keys are all that is left', async () => {
      const { seen, start, runningOf, startsOf } = await createStage(ioredis);
      const [keeps, holds] = await Promise.all(
        ['keep', 'hold'].map((whenUnreachable) => start({ maxConcurrency: 10, whenUnreachable })),
      );
      const admin = new Redis(server.connection);
      for (let flush = 0; flush < 3; flush++) {
        await admin.flushall();
        await admin.script('FLUSH');
        await moreCalls(seen, 100);
      }
      const thaw = server.freeze();
      await until(() => holds.log()).toContain('FLYBALL_SHARED_UNREACHABLE');
      await moreCalls(seen, 20);
      const before = startsOf(holds).length;
      await moreCalls(seen, 100);
      expect(startsOf(holds)).toHaveLength(before);
      thaw();
      await until(() => [keeps, holds].map(runningOf)).toEqual([5, 5]);
      const [key, ...others] = await admin.keys('*');
      expect([seen.peak, key, others]).toEqual([10, expect.stringMatching(/^flyball:v1:\{%7Bapi%7D \d+\}:fleet$/), []]);
      expect(await admin.pttl(key)).toBeGreaterThan(0);
      admin.disconnect();
    });

  if (kind === 'one Redis')
    test("two BullMQ workers keep a cap and each other's Retry-After, and one takes over at the other's close", async () => {
      const { seen, start, runningOf } = await createStage(ioredis);
      const queue = new Queue('jobs', { connection: server.connection });
      onTestFinished(() => queue.close());
      await queue.addBulk(Array.from({ length: 5000 }, () => ({ name: 'call', opts: { attempts: 2 } })));
      const [stays, closes] = await Promise.all(
        ['fixed', 'observe'].map((mode) =>
          start({ maxConcurrency: 6 }, { program: 'bull-member.ts', queue: 'jobs', lane: { mode } }),
        ),
      );
      await until(() => [stays, closes].map(runningOf)).toEqual([3, 3]);

      seen.retryAfter = '1';
      await moreCalls(seen, 60);
      const duringPause = seen.starts.filter(({ at }) => at > seen.refusedAt + 500 && at < seen.refusedAt + 950);
      expect(duringPause).toEqual([]);

      await closes.stop();
      await until(() => runningOf(stays)).toBe(6);
      await queue.drain();
      await until(() => queue.getJobCountByTypes('waiting', 'active', 'delayed', 'failed')).toBe(0);
      expect(await queue.getCompletedCount()).toBe(seen.starts.length - 1);
      expect([seen.peak, stays.log(), closes.log().trim()]).toEqual([6, '', 'closed {"running":0,"waiting":0}']);
    });
});
