import fastq from 'fastq';
import { createLimiter, type Mode } from 'flyball';
import pLimit from 'p-limit';
import PQueue from 'p-queue';

export type Job = () => Promise<unknown>;
export type Run = (job: Job) => Promise<unknown>;

const flyball = (mode: Mode) => (limit: number) =>
  createLimiter({ mode, concurrency: limit, ...(mode === 'enforce' && { maxConcurrency: limit }) }).run;

/** Gives 0, 1, 2 and so on up to `count`, and then starts again. */
function cycle(count: number): () => number {
  let calls = 0;
  return () => calls++ % count;
}

const PRIORITIES = 10;

/** Each through its own promise interface, with default options. */
export const contenders: Record<string, (limit: number) => Run> = {
  'flyball fixed': flyball('fixed'),
  'flyball enforce': flyball('enforce'),
  fastq(limit) {
    const queue = fastq.promise((job: Job) => job(), limit);
    return (job) => queue.push(job);
  },
  'p-limit': (limit) => pLimit(limit),
  'p-queue'(limit) {
    const queue = new PQueue({ concurrency: limit });
    return (job) => queue.add(job);
  },
  'flyball, priorities'(limit) {
    const [run, next] = [flyball('fixed')(limit), cycle(PRIORITIES)];
    return (job) => run(job, { priority: next() });
  },
  'p-queue, priorities'(limit) {
    const [queue, next] = [new PQueue({ concurrency: limit }), cycle(PRIORITIES)];
    return (job) => queue.add(job, { priority: next() });
  },
};
