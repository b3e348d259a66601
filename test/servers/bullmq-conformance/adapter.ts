import { Worker } from 'bullmq';
import { createBullWorker } from '../../../src/queues/bullmq/index.ts';

export function startWorker({ queue, ...options }, handle, lane) {
  return createBullWorker(queue, ({ data }) => handle(data.id), { ...options, ...lane }).on('error', () => {});
}

export function startNative({ queue, ...options }, handle, { concurrency }) {
  const worker = new Worker(queue, ({ data }) => handle(data.id), { ...options, concurrency }).on('error', () => {});
  return { close: () => worker.close(true) };
}
