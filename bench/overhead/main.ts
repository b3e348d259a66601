// What a limiter itself costs: no-op tasks at a limit of 100, beside p-limit, p-queue and fastq.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { printTable } from '../support/table.ts';
import { contenders } from './contenders.ts';

const TASKS = 200_000;
const { values } = parseArgs({ options: { rounds: { type: 'string', default: '9' } } });
const names = Object.keys(contenders);

function runChild(file: string, ...args: string[]): string {
  const path = fileURLToPath(new URL(file, import.meta.url));
  return execFileSync(process.execPath, [...process.execArgv, '--expose-gc', path, ...args], { encoding: 'utf8' });
}

/** The median for each contender. They take turns, so that a noisy moment does not fall on one alone. */
function measure(workload: string, tasks: number, rounds = Number(values.rounds)): (name: string) => number {
  const samples = new Map(names.map((name) => [name, [] as number[]]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, list] of samples) list.push(Number(runChild('child.ts', name, workload, String(tasks))));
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
  ['flyball, priorities', 'p-queue, priorities'],
] as const;
console.log();
printTable(
  ['Throughput', ...Object.keys(timings)],
  pairs.map(([ours, peer]) => [
    `${ours} over ${peer}`,
    ...Object.values(timings).map((of) => `${(of(peer) / of(ours)).toFixed(2)}×`),
  ]),
);
console.log(`\n${runChild('scale.ts')}`);
