// Apart from the BullMQ suite, which is run again for each release.
import { Queue } from 'bullmq';
import { afterAll, beforeAll, vi } from 'vitest';
import { startRedis } from '../../../servers/redis.ts';
import { conformance, conformanceUnderFaults } from '../../conformance/suite.ts';

vi.setConfig({ maxConcurrency: 7 });

let redis;
const queues = [];
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(async () => {
  await Promise.all(queues.map((queue) => queue.close()));
  await redis?.stop();
});

const driver = {
  adapter: new URL('adapter.ts', import.meta.url),
  createQueue({ attempts, leaseSeconds }) {
    const { connection } = redis;
    const queue = new Queue(`jobs-${queues.length}`, { connection }).on('error', () => {});
    queues.push(queue);
    return {
      settings: { queue: queue.name, connection, lockDuration: 1000 * leaseSeconds, stalledInterval: 1000 },
      add: (ids) => queue.addBulk(ids.map((id) => ({ name: 'job', data: { id }, opts: { attempts } }))),
      state: async () => ({
        left: await queue.getJobCountByTypes('waiting', 'active', 'delayed'),
        dead: await queue.getFailedCount(),
      }),
    };
  },
};

conformance(driver);
conformanceUnderFaults(() => redis, driver);
