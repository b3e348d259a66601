import { expect, onTestFinished, test } from 'vitest';
import { startRedisCluster } from '../../../servers/redis-cluster.ts';
import { startRedis } from '../../../servers/redis.ts';
import { FULL } from '../../support/full.ts';
import { createStage, monotonic, moreCalls } from '../shared/stage.ts';

test.each(FULL ? ['one Redis', 'a cluster of three'] : ['one Redis'])(
  'on %s, three processes find one limit near what the downstream can take',
  async (kind) => {
    const server = await (kind === 'one Redis' ? startRedis() : startRedisCluster());
    onTestFinished(() => server.stop());
    const ioredis = { library: 'ioredis', nodes: server.nodes ?? [server.connection] };
    const { seen, start } = await createStage(ioredis, { ms: 100, servers: 40 });
    await Promise.all([1, 2, 3].map(() => start({}, { lane: { mode: 'enforce', concurrency: 6 } })));
    await moreCalls(seen, 3000);
    const [from, loads] = [monotonic(), []];
    const sampler = setInterval(() => loads.push(seen.running.size), 20);
    await moreCalls(seen, 1500);
    clearInterval(sampler);
    expect((1000 * 1500) / (monotonic() - from)).toBeGreaterThan(0.75 * 400);
    expect(loads.reduce((a, b) => a + b) / loads.length).toBeLessThan(2 * 40);
  },
);
