// `enforce` beside fixed numbers, on a downstream whose capacity changes. Each contender has a queue and a downstream.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cell, printTable } from '../support/table.ts';
import type { Filled, Handle, Rig, Stop } from './rig.ts';

/** Calls that it serves at full speed, in each third of the run. */
const CAPACITIES = [16, 4, 16];
/** Beyond its capacity every call slows down, and beyond this many times its capacity it answers 503. */
const CROWD = 3;
const FIXED = [4, 8, 12, 16, 24];
const MEAN_CAPACITY = CAPACITIES.reduce((sum, capacity) => sum + capacity) / CAPACITIES.length;

type Start = (queue: Filled, handle: Handle) => Promise<Stop> | undefined;

const CONTENDERS: [string, Start][] = [
  ...FIXED.map((number): [string, Start] => [
    `own worker at ${number}`,
    (queue, handle) => queue.incumbent(number, handle),
  ]),
  ['resource-based tuner from 8', (queue, handle) => queue.adaptive?.(8, handle)],
  ['enforce from 8', (queue, handle) => queue.ours({ mode: 'enforce', concurrency: 8 }, handle)],
];

async function trial(name: string, start: Start, queue: Filled, callMs: number, runMs: number): Promise<Cell[][]> {
  const latencies: number[] = [];
  let [inside, refused, startedAt] = [0, 0, performance.now()];
  const partOfRun = (): number => (performance.now() - startedAt) / runMs;
  async function call(): Promise<void> {
    const capacity = CAPACITIES[Math.floor(partOfRun() * CAPACITIES.length)];
    if (capacity === undefined) return sleep(callMs);
    if (inside >= CROWD * capacity) {
      refused++;
      await sleep(callMs / 10);
      throw Object.assign(new Error('Service unavailable'), { status: 503 });
    }
    const ms = callMs * Math.max(1, ++inside / capacity);
    await sleep(ms);
    inside--;
    if (partOfRun() < 1) latencies.push(ms);
  }
  const stop = await start(queue, call);
  if (stop === undefined) return [];
  startedAt = performance.now();
  await sleep(runMs);
  await stop();
  const share = (latencies.length * callMs) / (MEAN_CAPACITY * runMs);
  const slowing = latencies.reduce((sum, ms) => sum + ms, 0) / latencies.length / callMs;
  return [[name, `${Math.round(100 * share)}%`, `${slowing.toFixed(2)}×`, refused]];
}

export async function changing({ changing: { fill, callMs } }: Rig, seconds: number): Promise<void> {
  const runMs = 1000 * seconds;
  // Refused jobs may not come back within the run.
  const jobs = Math.ceil((1.6 * MEAN_CAPACITY * runMs) / callMs);
  const queues: Filled[] = [];
  while (queues.length < CONTENDERS.length) queues.push(await fill(jobs));
  const trials = CONTENDERS.map(([name, start], index) => trial(name, start, queues[index] as Filled, callMs, runMs));
  printTable(['contender', 'share of capacity used', 'mean latency', 'refused'], (await Promise.all(trials)).flat());
}
