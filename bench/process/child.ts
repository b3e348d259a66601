// Runs one workload under one limit, or a part of its tasks, and prints a line of JSON if it lives.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createController, createLimiter, type Limiter } from 'flyball';
import { children, type Workload, type WorkloadName, workloads } from './workloads.ts';

export interface Report {
  readonly perSecond: number;
  readonly worstDelayMs: number;
  readonly peakInFlight: number;
  readonly peakRssMb: number;
  /** Whether memory ever bound the limit. */
  readonly throttled: boolean;
}

const [name, limit, part = 1] = process.argv.slice(2);
const workload: Workload = workloads[name as WorkloadName];
const { task, memoryLimitBytes, concurrency, memoryBytes, cheap } = workload;
const tasks = Math.ceil(workload.tasks * Number(part));
const controller = createController({ memoryLimitBytes });
const open = (fixed: number): Limiter =>
  createLimiter({ controller, ...(limit === 'enforce' ? { mode: limit, concurrency } : { concurrency: fixed }) });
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

async function counted(): Promise<void> {
  peakInFlight = Math.max(peakInFlight, ++inFlight);
  if (children.size === 0) keepToLimit();
  await task();
  inFlight--;
}

const options = memoryBytes ? { cost: { memoryBytes } } : {};
await Promise.all(Array.from({ length: tasks }, () => limiter.run(counted, options)));
noteDelay();
const perSecond = (1000 * tasks) / (performance.now() - start);
const report: Report = { perSecond, worstDelayMs, peakInFlight, peakRssMb: peakRss() / 2 ** 20, throttled };
process.stdout.write(JSON.stringify(report), () => process.exit());
