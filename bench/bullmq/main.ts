// Throughput on real Redis, beside a plain BullMQ Worker in the same run.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { DelayedError, type JobsOptions, type Processor, Queue, Worker, type WorkerOptions } from 'bullmq';
import { Command } from 'commander';
import { createBullWorker } from 'flyball/bullmq';
import { startRedis } from '../../servers/redis.ts';
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';

const { rounds, only } = new Command('npm run bench -- bullmq')
  .option('--rounds <n>', 'runs of each contender, taken in turn', Number, 5)
  .option('--only <pattern>', 'run only the cases whose name matches', '')
  .parse()
  .opts<{ rounds: number; only: string }>();

const redis = await startRedis();
const { connection } = redis;
let serial = 0;

interface Case {
  readonly jobs: number;
  readonly processor: Processor;
  readonly worker: Partial<WorkerOptions>;
  readonly job?: (index: number) => JobsOptions;
  readonly prepare?: (queue: Queue) => Promise<unknown>;
}

const noOp = async (): Promise<void> => {};
const slow = { jobs: 600, processor: () => sleep(40), worker: { concurrency: 30 } };
const capped = (queue: Queue): Promise<unknown> => queue.setGlobalConcurrency(6);
const failsFirst: Processor = async ({ attemptsMade }) => {
  await sleep(10);
  if (attemptsMade === 0) throw new Error('Again.');
};
const movesFirst: Processor = async (job, token) => {
  await sleep(10);
  if (job.attemptsStarted > 1) return;
  await job.moveToDelayed(Date.now() + 50, token);
  throw new DelayedError();
};

const CASES: Record<string, Case> = {
  'no-op, concurrency 1': { jobs: 3000, processor: noOp, worker: { concurrency: 1 } },
  'no-op, concurrency 16': { jobs: 5000, processor: noOp, worker: { concurrency: 16 } },
  'no-op, concurrency 100': { jobs: 5000, processor: noOp, worker: { concurrency: 100 } },
  'global concurrency 6': { ...slow, jobs: 150, prepare: capped },
  'global concurrency 6, no-op': { ...slow, jobs: 4000, processor: noOp, prepare: capped },
  'global concurrency 6, retries': {
    ...slow,
    jobs: 240,
    processor: failsFirst,
    job: () => ({ attempts: 2 }),
    prepare: capped,
  },
  'global rate limit': { ...slow, jobs: 160, prepare: (queue) => queue.setGlobalRateLimit(40, 500) },
  'worker limiter': { ...slow, jobs: 160, worker: { concurrency: 30, limiter: { max: 40, duration: 500 } } },
  priorities: { ...slow, job: (index) => ({ priority: 1 + (index % 5) }) },
  delays: { ...slow, jobs: 200, job: (index) => ({ delay: 5 * index }) },
  'retries with backoff': { ...slow, processor: failsFirst, job: () => ({ attempts: 2, backoff: 50 }) },
  DelayedError: { ...slow, processor: movesFirst },
};

type Start = (queue: string, one: Case) => Worker;
const ours =
  (mode: 'fixed' | 'enforce'): Start =>
  (queue, { processor, worker }) =>
    createBullWorker(queue, processor, { ...worker, connection, mode });
const plain: Start = (queue, { processor, worker }) => new Worker(queue, processor, { ...worker, connection });
const contenders = [plain, ours('fixed'), ours('enforce')];

async function jobsPerSecond(start: Start, one: Case): Promise<number> {
  const queue = new Queue(`bench-${serial++}`, { connection });
  await one.prepare?.(queue);
  await queue.addBulk(
    Array.from({ length: one.jobs }, (_, index) => ({ name: 'job', data: {}, opts: one.job?.(index) ?? {} })),
  );
  const worker = start(queue.name, one);
  await once(worker, 'active');
  const startedAt = performance.now();
  let left = one.jobs;
  await new Promise<void>((resolve) => worker.on('completed', () => --left === 0 && resolve()));
  const seconds = (performance.now() - startedAt) / 1000;
  await worker.close();
  await queue.obliterate();
  await queue.close();
  return one.jobs / seconds;
}

for (const start of contenders)
  await jobsPerSecond(start, { jobs: 5000, processor: noOp, worker: { concurrency: 16 } });
const rows = [];
for (const [name, one] of Object.entries(CASES).filter(([key]) => new RegExp(only).test(key))) {
  const runs = contenders.map((start) => ({ start, rates: [] as number[] }));
  for (let round = 0; round < rounds; round++) {
    for (const { start, rates } of runs) rates.push(await jobsPerSecond(start, one));
  }
  const [theirs = 0, ...others] = runs.map(({ rates }) => median(rates));
  rows.push([name, Math.round(theirs), ...others.map((rate) => `${Math.round((100 * rate) / theirs)}%`)]);
}
printTable(['case', 'plain Worker, jobs/s', 'fixed', 'enforce'], rows);
await redis.stop();
