// Runs a job through a limiter, and scores it against fixed limits that are run through the very same job.
import { unchanged } from '../simulator/contenders.ts';
import { createRandom } from '../simulator/random.ts';
import { Timeline } from '../simulator/timeline.ts';
import type { Contender } from '../simulator/trial.ts';
import type { Job } from './job.ts';
import { SERVICES } from './services.ts';

const DEFAULT_START = 16;
/** A job is timed until this share of its work is done, so that one straggler does not decide. */
const TIMED_SHARE = 0.95;
/** A run is cut off after so many calls for each task, or so many times the time that it should take. */
const MOST = { calls: 5, times: 100 };
/** The fixed limits that are tried, as factors on the service's width. */
const FACTORS = [0.25, 0.5, 0.7, 1, 1.2, 1.5, 2, 3];
/** As for the phases: latency may be `TOLERANCE` times that of the least limit with `KNEE` of the peak throughput. */
const KNEE = 0.8;
const TOLERANCE = 1.5;
const HARM = 0.85;

interface Figures {
  readonly start: number;
  readonly workPerMs: number;
  readonly stretch: number;
  readonly successShare: number;
}

export interface Scored {
  readonly job: Job;
  readonly start: number;
  readonly best: number;
  readonly score: number;
  /** The score of the starting number. */
  readonly unchanged: number;
  readonly harmed: boolean;
}

async function run(contender: Contender, job: Job, start: number): Promise<Figures> {
  const { width, ms, tasks, instances, page } = job;
  const timeline = new Timeline();
  const jobMs = (tasks.length * ms) / width;
  const call = SERVICES[job.kind]!({ timeline, random: createRandom(job.number + 1), width, ms, jobMs });
  const goalMs = TIMED_SHARE * tasks.reduce((a, b) => a + b);
  let [doneMs, tookMs, successes, calls, endedAt] = [0, 0, 0, 0, 0];

  function attempt(workMs: number): Promise<void> {
    const startedAt = timeline.now;
    return new Promise((resolve, reject) =>
      call(workMs, (error) => {
        [calls, endedAt] = [calls + 1, timeline.now];
        if (error) return reject(error);
        [doneMs, tookMs, successes] = [doneMs + workMs, tookMs + endedAt - startedAt, successes + 1];
        resolve();
      }),
    );
  }

  async function work(instance: number): Promise<void> {
    const clock = {
      now: () => timeline.now + 1234.5 * instance,
      wall: () => 1.8e12 + 7919 * job.number + 61_003 * instance + timeline.now,
      after: (delayMs: number, action: () => void) => timeline.after(delayMs, action),
    };
    const gate = contender({ clock, start, max: 1000 });
    const finish = (workMs: number): Promise<unknown> => gate.run(() => attempt(workMs)).catch(() => finish(workMs));
    const own = tasks.filter((_, i) => i % instances === instance);
    for (let from = 0; from < own.length; from += page) await Promise.all(own.slice(from, from + page).map(finish));
  }

  for (let instance = 0; instance < instances; instance++) void work(instance);
  const isOver = (): boolean => doneMs >= goalMs || calls > MOST.calls * tasks.length;
  await timeline.runUntil(MOST.times * jobMs, isOver);
  const workPerMs = doneMs / (isOver() ? endedAt : timeline.now);
  return { start, workPerMs, stretch: tookMs / doneMs || 1, successShare: successes / calls || 0 };
}

/** Every law that is scored on a job needs the same runs. */
const sweeps = new WeakMap<Job, Figures[]>();

async function sweep(job: Job): Promise<Figures[]> {
  const limits = new Set([DEFAULT_START, ...FACTORS.map((factor) => Math.ceil((factor * job.width) / job.instances))]);
  const fixed: Figures[] = [];
  for (const limit of [...limits].toSorted((a, b) => a - b)) fixed.push(await run(unchanged, job, limit));
  sweeps.set(job, fixed);
  return fixed;
}

export async function scoreJob(contender: Contender, job: Job): Promise<Scored> {
  const fixed = sweeps.get(job) ?? (await sweep(job));
  const peak = Math.max(...fixed.map(({ workPerMs }) => workPerMs));
  const allowed = TOLERANCE * fixed.find(({ workPerMs }) => workPerMs >= KNEE * peak)!.stretch;
  const worth = (of: Figures): number => of.workPerMs * of.successShare * Math.min(1, allowed / of.stretch);
  const best = fixed.reduce((a, b) => (worth(b) > worth(a) ? b : a));
  const first = job.start === 'best' ? best : fixed.find(({ start }) => start === DEFAULT_START)!;
  const score = Math.min(1, worth(await run(contender, job, first.start)) / worth(best));
  const before = worth(first) / worth(best);
  return { job, start: first.start, best: best.start, score, unchanged: before, harmed: score < HARM * before };
}

export async function scoreJobs(contender: Contender, jobs: readonly Job[]): Promise<Scored[]> {
  const scored: Scored[] = [];
  for (const job of jobs) scored.push(await scoreJob(contender, job));
  return scored;
}

export function summarise(scored: readonly Scored[]): { mean: number; unchanged: number; harmed: number } {
  const mean = (field: 'score' | 'unchanged'): number =>
    scored.reduce((sum, each) => sum + each[field], 0) / scored.length;
  return { mean: mean('score'), unchanged: mean('unchanged'), harmed: scored.filter(({ harmed }) => harmed).length };
}
