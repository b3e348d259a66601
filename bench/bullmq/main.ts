// No-op throughput on real Redis, beside a plain BullMQ Worker in the same run.
import { once } from 'node:events';
import { Queue, Worker } from 'bullmq';
import { Command } from 'commander';
import { createBullWorker } from 'flyball/bullmq';
import { startRedis } from '../../servers/redis.ts';
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';

const { jobs, rounds } = new Command('npm run bench -- bullmq')
  .option('--jobs <n>', 'jobs in each run', Number, 5000)
  .option('--rounds <n>', 'runs of each contender, taken in turn', Number, 9)
  .parse()
  .opts<{ jobs: number; rounds: number }>();

const redis = await startRedis();
const { connection } = redis;
const noOp = async (): Promise<void> => {};
let serial = 0;

type Start = (queue: string, concurrency: number) => Worker;
const contenders: Record<string, Start> = {
  plain: (queue, concurrency) => new Worker(queue, noOp, { connection, concurrency }),
  fixed: (queue, concurrency) => createBullWorker(queue, noOp, { connection, concurrency, mode: 'fixed' }),
  enforce: (queue, concurrency) => createBullWorker(queue, noOp, { connection, concurrency, mode: 'enforce' }),
};

async function jobsPerSecond(start: Start, concurrency: number): Promise<number> {
  const queue = new Queue(`bench-${serial++}`, { connection });
  await queue.addBulk(Array.from({ length: jobs }, () => ({ name: 'no-op', data: {} })));
  const worker = start(queue.name, concurrency);
  await once(worker, 'active');
  const startedAt = performance.now();
  let left = jobs;
  await new Promise<void>((resolve) => worker.on('completed', () => --left === 0 && resolve()));
  const seconds = (performance.now() - startedAt) / 1000;
  await worker.close();
  await queue.obliterate();
  await queue.close();
  return jobs / seconds;
}

for (const start of Object.values(contenders)) await jobsPerSecond(start, 16);
const rows = [];
for (const concurrency of [1, 16, 100]) {
  const runs = Object.values(contenders).map((start) => ({ start, rates: [] as number[] }));
  for (let round = 0; round < rounds; round++) {
    for (const { start, rates } of runs) rates.push(await jobsPerSecond(start, concurrency));
  }
  const [plain = 0, ...ours] = runs.map(({ rates }) => median(rates));
  rows.push([String(concurrency), Math.round(plain), ...ours.map((rate) => `${Math.round((100 * rate) / plain)}%`)]);
}
printTable(['concurrency', 'plain Worker, jobs/s', 'fixed', 'enforce'], rows);
await redis.stop();
