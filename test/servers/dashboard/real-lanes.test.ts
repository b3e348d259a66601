import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createTopic, kafkaJs, produce, startKafka } from '../../../servers/kafka.ts';
import { startPostgres } from '../../../servers/postgres.ts';
import { startRedis } from '../../../servers/redis.ts';
import { createBullWorker } from '../../../src/queues/bullmq/index.ts';
import { createController, createLimiter } from '../../../src/index.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';
import { linkPool } from '../../../src/integrations/pool/index.ts';
import { shareThrough } from '../../../src/integrations/redis/index.ts';
import { FULL } from '../../support/full.ts';
import { keepBusy } from '../../telemetry/support.ts';
import { useBrowser } from './support.ts';

const { serve, visit } = useBrowser();

async function beside(starting) {
  const server = await starting;
  const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  controller.on('warning', () => {});
  onTestFinished(async () => {
    await controller.close({ timeoutMs: 500 });
    await server.stop();
  });
  return { ...(await visit(serve(controller))), server, controller };
}

test('a BullMQ worker that is idle, held back, failing and cut off from Redis', async () => {
  const { server, controller, field, faults } = await beside(startRedis());
  const { connection } = server;
  const queue = new Queue('mail', { connection }).on('error', () => {});
  onTestFinished(() => queue.close());
  let work = () => sleep(50);
  createBullWorker('mail', () => work(), { connection, controller, concurrency: 2 }).on('error', () => {});
  await field('mail', 'health').toBe('fine');

  await queue.addBulk(Array.from({ length: 3000 }, () => ({ name: 'job', data: {} })));
  await field('mail', 'health').toBe('held back');
  await field('mail', 'median').toMatch(/^\d+(\.\d+)? ms$/);
  await field('mail', 'failed').toBe('0%');

  work = () => sleep(10).then(() => Promise.reject(new Error('a bug')));
  await field('mail', 'headline').toBe('Calls are failing.');

  // While reports hold every slot, it makes no poll that could fail.
  await server.restart(() => field('mail', 'health').toMatch(/^cannot (report|poll)$/));
  await field('mail', 'health').not.toMatch(/^cannot/);
  expect(faults).toEqual([]);
});

// A broker is slow to start.
test.runIf(FULL)('a Kafka consumer that is behind one key, failing and cut off from its broker', async () => {
  const { server, controller, field, faults, photograph } = await beside(startKafka());
  const topic = await createTopic(server.address);
  await produce(
    server.address,
    topic,
    Array.from({ length: 3000 }, () => ({ key: 'one', value: 'x' })),
  );
  let work = () => sleep(50);
  const options = { client: kafkaJs(server.address), groupId: 'orders', topics: [topic], controller };
  consumeKafka({ ...options, handler: () => work() }).closed.catch(() => {});
  await field('orders', 'headline').toBe('Work is queued behind busy keys.');
  await field('orders', 'health').toBe('held back');
  await photograph('kafka');

  work = () => Promise.reject(Object.assign(new Error('busy'), { status: 503 }));
  await field('orders', 'health').toBe('failing');

  work = () => sleep(1);
  await server.kill();
  await field('orders', 'health').toBe('cannot poll');
  expect(faults).toEqual([]);
});

test('a lane that fills its PostgreSQL pool, and whose queries then fail', async () => {
  const { server, controller, page, text, field, faults } = await beside(startPostgres());
  const pool = new pg.Pool({ ...server.connection, max: 8 }).on('error', () => {});
  const lane = createLimiter({ controller, name: 'reports', pool: linkPool(pool, { name: 'main' }) });
  let sql = 'select pg_sleep(0.05)';
  keepBusy(lane, 10, () => pool.query(sql));
  await field('reports', 'headline').toBe('The connection pool is fully booked.');
  await text(page.locator('#meters')).toMatch(/main in use\s+3 \/ 8/);

  sql = 'select * from no_such_table';
  await field('reports', 'headline').toBe('Calls are failing.');
  await lane.close();
  await pool.end();
  expect(faults).toEqual([]);
});

test('a lane that shares its limit with another, and then loses Redis', async () => {
  const { server, controller, row, text, field, faults, photograph } = await beside(startRedis());
  const redis = new Redis(server.connection).on('error', () => {});
  const elsewhere = createController();
  elsewhere.on('warning', () => {});
  onTestFinished(async () => {
    await elsewhere.close({ timeoutMs: 500 });
    redis.disconnect();
  });
  const shared = shareThrough(redis, { maxConcurrency: 6, quotas: [{ limit: 90_000, perMs: 60_000 }] });
  for (const own of [controller, elsewhere]) {
    keepBusy(createLimiter({ controller: own, name: 'stripe', shared }), 10, () => sleep(50));
  }
  await field('stripe', 'facts').toContain('Shared limit: 3 of 6 slots here, 2 members');
  await field('stripe', 'headline').toBe('The shared limit holds work back.');
  await text(row('stripe').locator('.quotas')).toMatch(/in this process\s+[\d,]+ \/ 90K/);

  const thaw = server.freeze();
  await field('stripe', 'note').toBe('share: 3 of 6 · Redis does not answer');
  await field('stripe', 'action').toMatch(/^Check Redis/);
  await photograph('shared');
  thaw();
  await field('stripe', 'headline').toBe('The shared limit holds work back.');
  expect(faults).toEqual([]);
});
