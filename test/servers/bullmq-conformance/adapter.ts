import { createBullWorker } from '../../../src/queues/bullmq/index.ts';

export function startWorker({ queue, ...options }, handle, lane) {
  return createBullWorker(queue, ({ data }) => handle(data.id), { ...options, ...lane }).on('error', () => {});
}
