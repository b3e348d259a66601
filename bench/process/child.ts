// `child.ts WORKLOAD LIMIT [PART]` runs one workload, or a part of its tasks, and prints a line of JSON if it lives.
// A workload may be a mix, such as `usual-7`. A limit is a number, `enforce`, or `greedy` for a law that asks for 1,000 at once.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createController, createKeyedLimiter, createLimiter, type Limiter, type LimiterOptions } from 'flyball';
import type { RANGES } from './mixed.ts';
import {
  children,
  MIX_LIMIT_BYTES,
  rows,
  runRealMix,
  stallSooner,
  type Workload,
  type WorkloadName,
  workloads,
  write,
} from './workloads.ts';

export interface Report {
  readonly perSecond: number;
  readonly worstDelayMs: number;
  readonly peakInFlight: number;
  readonly peakRssMb: number;
  /** Whether memory ever bound the limit. */
  readonly throttled: boolean;
}

const [name = '', limit, part = 1] = process.argv.slice(2);
const [, range, seed] = /^(\w+)-(\d+)$/.exec(name) ?? [];
const mix: Workload = { tasks: 0, memoryLimitBytes: MIX_LIMIT_BYTES, task: async () => {} };
const workload: Workload = range ? mix : workloads[name as WorkloadName];
const { task, memoryLimitBytes, concurrency, memoryBytes, cheap, lanes, consumer, stops, otherGarbageBytes } = workload;
const tasks = Math.ceil(workload.tasks * Number(part));
stallSooner(Number(part));
const controller = createController({ memoryLimitBytes });
const law = limit === 'greedy' ? () => ({ record: () => ({ limit: 1000, reason: 'greedy' }) }) : undefined;
const isFixed = Number(limit) > 0;
const optionsFor = (fixed: number, first = concurrency): LimiterOptions =>
  isFixed ? { controller, concurrency: fixed } : { controller, mode: 'enforce', concurrency: first, law };
const open = (fixed: number, first?: number): Limiter => createLimiter(optionsFor(fixed, first));
const limiter = open(Number(limit));

let [inFlight, peakInFlight, worstDelayMs, throttled] = [0, 0, 0, false];
controller.on('warning', () => {});
controller.on('decision', (decision) => {
  throttled ||= decision.boundBy === 'memory';
  if (process.env.TRACE) console.error(Math.round(performance.now()), decision.to, decision.reason);
});

if (cheap) {
  const lane = cheap === 'same lane' ? limiter : open(500);
  const endsAt = cheap === 'other lane throughout' ? Infinity : performance.now() + 2000;
  const keepBusy = async (): Promise<void> => {
    while (performance.now() < endsAt) await lane.run(() => sleep(100));
  };
  const callers = Promise.all(Array.from({ length: 500 }, keepBusy));
  await (endsAt < Infinity ? callers : sleep(2000));
}

if (otherGarbageBytes) setInterval(() => rows((otherGarbageBytes / 50) * Math.random()), 10);

const start = performance.now();
let beat = start;
function noteDelay(): void {
  worstDelayMs = Math.max(worstDelayMs, performance.now() - beat);
  beat = performance.now();
}
setInterval(noteDelay, 1);

const residentKb = (pid: number): number =>
  Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0);
let peakKb = 0;
function peakRss(): number {
  const childrenKb = [...children].reduce((sum, pid) => sum + residentKb(pid), 0);
  peakKb = Math.max(peakKb, process.resourceUsage().maxRSS + childrenKb);
  return 1024 * peakKb;
}
function keepToLimit(): void {
  if (memoryLimitBytes && peakRss() > memoryLimitBytes) process.kill(process.pid, 'SIGKILL');
}
setInterval(keepToLimit, 50);

async function counted(work: () => Promise<unknown> = task): Promise<unknown> {
  peakInFlight = Math.max(peakInFlight, ++inFlight);
  if (children.size === 0) keepToLimit();
  const result = await work();
  inFlight--;
  return result;
}

function* endless(): Generator<number> {
  for (let item = 0; ; item++) yield item;
}

async function consume(): Promise<number> {
  const keyed = { ...optionsFor(Number(limit)), maxTotal: isFixed ? Number(limit) : undefined };
  const results =
    consumer === 'plain'
      ? limiter.map(endless(), () => counted(), { ordered: !stops })
      : createKeyedLimiter(keyed).map(endless(), () => counted(), { key: (item) => item % 100 });
  for (let taken = 0; taken < tasks; taken++) await results.next().then(() => (stops ? write(5000) : sleep(20)));
  return tasks;
}

async function callFromLanes(count: number): Promise<number> {
  let left = tasks;
  const call = async (lane: Limiter): Promise<void> => {
    while (left-- > 0) await lane.run(() => counted());
  };
  const all = Array.from({ length: count }, () => open(Number(limit)));
  await Promise.all(all.flatMap((lane) => Array.from({ length: 60 }, () => call(lane))));
  return tasks;
}

/** Returns the tasks that finished. */
async function run(): Promise<number> {
  if (consumer) return consume();
  if (lanes) return callFromLanes(lanes);
  if (range) {
    return runRealMix(range as keyof typeof RANGES, Number(seed), (first) => {
      // A lane of children starts at 1, and no fixed number that suits the others would fit them.
      const lane = open(first === 1 ? 1 : Number(limit), first);
      return { run: (work) => lane.run(() => counted(work).then(() => {})) };
    });
  }
  const options = memoryBytes ? { cost: { memoryBytes } } : {};
  await Promise.all(Array.from({ length: tasks }, () => limiter.run(() => counted(), options)));
  return tasks;
}

const finished = await run();
noteDelay();
const perSecond = (1000 * finished) / (performance.now() - start);
const report: Report = { perSecond, worstDelayMs, peakInFlight, peakRssMb: peakRss() / 2 ** 20, throttled };
process.stdout.write(JSON.stringify(report), () => process.exit());
