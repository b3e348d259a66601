// Runs one workload under one limit, and prints a line of JSON if it lives.
import { createController, createLimiter } from 'flyball';
import { type Workload, type WorkloadName, workloads } from './workloads.ts';

export interface Report {
  readonly perSecond: number;
  readonly worstDelayMs: number;
  readonly peakInFlight: number;
  readonly peakRssMb: number;
  /** Whether memory ever bound the limit. */
  readonly throttled: boolean;
}

const [name, limit] = process.argv.slice(2);
const { tasks, task, memoryLimitBytes }: Workload = workloads[name as WorkloadName];
const controller = createController({ memoryLimitBytes });
const limiter = createLimiter({
  controller,
  ...(limit === 'enforce' ? { mode: limit } : { concurrency: Number(limit) }),
});

let [inFlight, peakInFlight, worstDelayMs, throttled] = [0, 0, 0, false];
controller.on('warning', () => {});
controller.on('decision', (decision) => {
  throttled ||= decision.boundBy === 'memory';
  if (process.env.TRACE) console.error(Math.round(performance.now()), decision.to, decision.reason);
});

const start = performance.now();
let beat = start;
function noteDelay(): void {
  worstDelayMs = Math.max(worstDelayMs, performance.now() - beat);
  beat = performance.now();
}
setInterval(noteDelay, 1);

const peakRss = (): number => process.resourceUsage().maxRSS * 1024;
async function counted(): Promise<void> {
  peakInFlight = Math.max(peakInFlight, ++inFlight);
  if (memoryLimitBytes && peakRss() > memoryLimitBytes) process.kill(process.pid, 'SIGKILL');
  await task();
  inFlight--;
}

await Promise.all(Array.from({ length: tasks }, () => limiter.run(counted)));
noteDelay();
const perSecond = (1000 * tasks) / (performance.now() - start);
const report: Report = { perSecond, worstDelayMs, peakInFlight, peakRssMb: peakRss() / 2 ** 20, throttled };
process.stdout.write(JSON.stringify(report), () => process.exit());
