// What a limiter itself costs: no-op tasks at a limit of 100, beside p-limit, p-queue and fastq.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { printTable } from '../support/table.ts';
import { contenders } from './contenders.ts';

const TASKS = 200_000;
const { values } = parseArgs({ options: { rounds: { type: 'string', default: '9' } } });
const names = Object.keys(contenders);
const child = fileURLToPath(new URL('child.ts', import.meta.url));

/** The median for each contender. They take turns, so that a noisy moment does not fall on one alone. */
function measure(workload: string, tasks: number, rounds = Number(values.rounds)): (name: string) => number {
  const samples = new Map(names.map((name) => [name, [] as number[]]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, list] of samples) {
      const args = [...process.execArgv, '--expose-gc', child, name, workload, String(tasks)];
      list.push(Number(execFileSync(process.execPath, args, { encoding: 'utf8' })));
    }
  }
  return (name) => samples.get(name)?.toSorted((a, b) => a - b)[rounds >> 1] ?? Number.NaN;
}

const burst = measure('burst', TASKS);
const timings = {
  'steady, 100 callers': measure('steady100', TASKS),
  'steady, 200 callers': measure('steady200', TASKS),
  'all at once': burst,
};
const tenth = measure('burst', TASKS / 10);
const bytes = measure('bytes', TASKS, 1);

printTable(
  ['ns per task', ...Object.keys(timings), 'bytes per waiting task', 'time for 10 times the queue'],
  names.map((name) => [
    name,
    ...Object.values(timings).map((of) => Math.round(of(name))),
    Math.round(bytes(name)),
    `${((10 * burst(name)) / tenth(name)).toFixed(1)}×`,
  ]),
);

const pairs = [
  ['flyball enforce', 'p-limit'],
  ['flyball fixed', 'fastq'],
] as const;
console.log();
printTable(
  ['Throughput', ...Object.keys(timings)],
  pairs.map(([ours, peer]) => [
    `${ours} over ${peer}`,
    ...Object.values(timings).map((of) => `${(of(peer) / of(ours)).toFixed(2)}×`),
  ]),
);
