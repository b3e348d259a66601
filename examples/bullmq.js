// An ordinary BullMQ processor that finds its own concurrency. It needs Redis, and `npm install bullmq ioredis`.
//
//   node examples/bullmq.js                    with Redis on 127.0.0.1:6379
//   REDIS_PORT=6380 node examples/bullmq.js
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { createBullWorker } from 'flyball/bullmq';

const JOBS = 3000;
const connection = { host: '127.0.0.1', port: Number(process.env.REDIS_PORT ?? 6379) };

const queue = new Queue(`flyball-example-${randomUUID()}`, { connection });
void once(queue, 'error').then(([error]) => {
  console.error(`Redis does not answer (${error.message}). Start redis-server, or set REDIS_PORT.`);
  process.exit(1);
});
await queue.addBulk(Array.from({ length: JOBS }, (_, id) => ({ name: 'resize', data: { id } })));

async function processor(job, _token, signal) {
  await sleep(100 + (job.data.id % 50), undefined, { signal });
  return { resized: job.data.id };
}

// Was: new Worker(queue.name, processor, { connection, concurrency: 10 })
const worker = createBullWorker(queue.name, processor, { connection, concurrency: 10, mode: 'enforce' });
let completed = 0;
worker.on('completed', () => completed++);

while (completed < JOBS) {
  await sleep(500);
  const { limit, waiting, boundBy } = worker.snapshot();
  console.log(`${completed} completed, ${waiting} waiting, limit ${limit}, bound by ${boundBy}`);
}

await worker.close();
await queue.obliterate();
await queue.close();
