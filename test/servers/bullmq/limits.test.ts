import { setTimeout as sleep } from 'node:timers/promises';
import * as bullmq from 'bullmq';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startPostgres } from '../../../servers/postgres.ts';
import { createBullWorker } from '../../../src/queues/bullmq/index.ts';
import { httpError } from '../../support/world.ts';
import { useRedis } from './support.ts';

const { DelayedError, Queue, UnrecoverableError } = bullmq;
const setUp = useRedis();

describe.each(['fixed', 'enforce'])('in %s mode', (mode) => {
  // With so long a wait, a worker that takes a queue at its cap for an empty one never finishes.
  const wide = { mode, concurrency: 30, drainDelay: 600 };

  it.runIf('setGlobalConcurrency' in Queue.prototype)(
    'a global concurrency is kept full, with few empty polls',
    async () => {
      const { queue, start, add, completed } = setUp();
      await queue.setGlobalConcurrency(6);
      await add(300);
      const worker = start(() => sleep(5), wide);
      await completed(300);
      expect(worker.snapshot().polls.empty).toBeLessThan(100);
    },
  );

  it('each window of a rate limit is used', async () => {
    const { start, add, completed } = setUp();
    await add(160);
    start(async () => {}, { ...wide, limiter: { max: 40, duration: 100 } });
    await completed(160);
  });

  it('no job is dropped after others are moved', async () => {
    const { queue, start, add, completed } = setUp();
    await add(20);
    const processor = async (job, token) => {
      if (job.data.moved) return;
      await job.updateData({ moved: true });
      await job.moveToDelayed(Date.now() + 20, token);
      throw new DelayedError();
    };
    // A dropped job would stay active for as long as its lock.
    start(processor, { mode, concurrency: 2, lockDuration: 600_000 });
    await completed(20);
    expect(await queue.getActiveCount()).toBe(0);
  });

  it('an outage uses up no attempts', async () => {
    const { queue, start, add, completed, warnings } = setUp();
    await add(3, { attempts: 2 });
    let calls = 0;
    start(async () => ++calls > 6 || Promise.reject(httpError(503)), {
      mode,
      outageGraceMs: mode === 'fixed' ? 600_000 : undefined,
    });
    await completed(3);
    expect(await queue.getFailedCount()).toBe(0);
    expect(warnings).toContain('FLYBALL_JOB_POSTPONED');
  });
});

describe('a job that always meets overload', () => {
  const overloaded = async ({ name }) => name === 'job' || Promise.reject(httpError(503));

  it('fails for good while others succeed', async () => {
    const { queue, start, add } = setUp();
    await queue.add('poison', {}, { attempts: 3 });
    const worker = start(overloaded);
    worker.on('failed', () => void add(1));
    await expect.poll(() => queue.getFailedCount()).toBe(1);
  });

  it('fails for good alone, after the grace', async () => {
    const { queue, start } = setUp();
    await queue.add('poison', {}, { attempts: 2 });
    const worker = start(overloaded, { outageGraceMs: 800 });
    await expect.poll(() => queue.getFailedCount()).toBe(1);
    expect(worker.snapshot().outcomes.overload).toBeGreaterThan(2);
  });

  it('fails at once with an UnrecoverableError', async () => {
    const { queue, start, add } = setUp();
    await add(3, { attempts: 5 });
    const worker = start(() => Promise.reject(new UnrecoverableError('no')), { classify: () => 'overload' });
    await expect.poll(() => queue.getFailedCount()).toBe(3);
    expect(worker.snapshot().outcomes.overload).toBe(3);
  });
});

it.runIf('createPostgresBackend' in bullmq)('a backendFactory is used', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const options = { connection: { ...postgres.connection, migrate: true } };
  const queue = new Queue('elsewhere', options, bullmq.createPostgresBackend).on('error', () => {});
  await queue.addBulk(Array.from({ length: 20 }, () => ({ name: 'job', data: {} })));
  const worker = createBullWorker(
    'elsewhere',
    async () => {},
    { ...options, concurrency: 4 },
    bullmq.createPostgresBackend,
  );
  await expect.poll(() => queue.getCompletedCount()).toBe(20);
  expect(await worker.close()).toEqual({ running: 0, waiting: 0 });
  await queue.close();
});
