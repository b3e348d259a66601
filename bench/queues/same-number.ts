// Throughput beside the client's own worker, at the same number.
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';
import type { Case, Filled, Handle, Rig, Stop } from './rig.ts';

type Start = (queue: Filled, concurrency: number, handle: Handle) => Promise<Stop>;

const CONTENDERS: readonly Start[] = [
  (queue, concurrency, handle) => queue.incumbent(concurrency, handle),
  (queue, concurrency, handle) => queue.ours({ concurrency }, handle),
  (queue, concurrency, handle) =>
    queue.ours({ mode: 'enforce', concurrency, minConcurrency: concurrency, maxConcurrency: concurrency }, handle),
];

async function jobsPerSecond(start: Start, { fill, jobs, concurrency, ms }: Case): Promise<number> {
  let [started, ended, firstAt] = [0, 0, 0];
  let finish: (at: number) => void;
  const finished = new Promise<number>((resolve) => (finish = resolve));
  const stop = await start(await fill(jobs), concurrency, async () => {
    firstAt ||= performance.now();
    const waitMs = ms(started++);
    if (waitMs > 0) await sleep(waitMs);
    if (++ended === jobs) finish(performance.now());
  });
  const seconds = ((await finished) - firstAt) / 1000;
  await stop();
  return jobs / seconds;
}

export async function sameNumber({ cases }: Rig, rounds: number, only: RegExp): Promise<void> {
  const chosen = Object.entries(cases).filter(([name]) => only.test(name));
  for (const [, warmUp] of chosen.slice(0, 1)) for (const start of CONTENDERS) await jobsPerSecond(start, warmUp);
  const rows = [];
  for (const [name, one] of chosen) {
    const runs = CONTENDERS.map((start) => ({ start, rates: [] as number[] }));
    for (let round = 0; round < rounds; round++) {
      for (const { start, rates } of runs) rates.push(await jobsPerSecond(start, one));
    }
    const [theirs = 0, ...others] = runs.map(({ rates }) => median(rates));
    rows.push([name, Math.round(theirs), ...others.map((rate) => `${Math.round((100 * rate) / theirs)}%`)]);
  }
  printTable(['case', 'own worker, jobs/s', 'fixed', 'enforce'], rows);
}
