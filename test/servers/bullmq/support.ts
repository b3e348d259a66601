import { Queue } from 'bullmq';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { startRedis } from '../../../servers/redis.ts';
import { createBullWorker } from '../../../src/queues/bullmq/index.ts';
import { createController } from '../../../src/index.ts';

/** Starts Redis for a file. The function returned gives a test its own queue and controller. */
export function useRedis() {
  let redis;
  let serial = 0;
  beforeAll(async () => {
    redis = await startRedis();
  });
  afterAll(() => redis?.stop());

  return () => {
    const { connection } = redis;
    const queue = new Queue(`queue-${serial++}`, { connection }).on('error', () => {});
    const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    const [events, warnings] = [[], []];
    controller.on('warning', ({ code }) => warnings.push(code));
    onTestFinished(async () => {
      await controller.close({ timeoutMs: 1000 });
      await queue.close();
    });
    function start(processor, options = {}) {
      const worker = createBullWorker(queue.name, processor, { connection, controller, ...options });
      worker.on('completed', (job, value) => events.push(['completed', job.name, value]));
      worker.on('failed', (job, error) => events.push(['failed', job?.name, error.message]));
      return worker.on('error', (error) => events.push(['error', error.message]));
    }
    const add = (count, opts = {}) =>
      queue.addBulk(Array.from({ length: count }, (_, index) => ({ name: 'job', data: { index }, opts })));
    const completed = (count) => expect.poll(() => queue.getCompletedCount()).toBe(count);
    return { redis, connection, queue, controller, events, warnings, start, add, completed };
  };
}

/** Holds processors until it is opened. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, wait: () => opened };
}

export const untilAborted = (_job, _token, signal) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(new Error('aborted'))));
