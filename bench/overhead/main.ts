// What a limiter itself costs: no-op tasks at a limit of 100, beside p-limit, p-queue and fastq.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';

const TASKS = 200_000;
const { values } = parseArgs({ options: { rounds: { type: 'string', default: '9' }, only: { type: 'string' } } });

function runChild(file: string, ...args: string[]): string {
  const path = fileURLToPath(new URL(file, import.meta.url));
  return execFileSync(process.execPath, [...process.execArgv, '--expose-gc', path, ...args], { encoding: 'utf8' });
}

/** The median for each contender. They take turns, so that a noisy moment does not fall on one alone. */
function measure(
  names: string[],
  workload: string,
  tasks: number,
  rounds = Number(values.rounds),
): (name: string) => number {
  const samples = new Map(names.map((name) => [name, [] as number[]]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, list] of samples) list.push(Number(runChild('child.ts', name, workload, String(tasks))));
  }
  return (name) => median(samples.get(name) ?? []);
}

function compare(pairs: [ours: string, peer: string][], ...others: string[]): void {
  const names = [...pairs.flat(), ...others];
  const burst = measure(names, 'burst', TASKS);
  const timings = {
    'steady, 100 callers': measure(names, 'steady100', TASKS),
    'steady, 200 callers': measure(names, 'steady200', TASKS),
    'objects, 100 callers': measure(names, 'objects100', TASKS),
    'objects, 200 callers': measure(names, 'objects200', TASKS),
    'all at once': burst,
  };
  const tenth = measure(names, 'burst', TASKS / 10);
  const bytes = measure(names, 'bytes', TASKS, 1);

  printTable(
    ['ns per task', ...Object.keys(timings), 'bytes per waiting task', 'time for 10 times the queue'],
    names.map((name) => [
      name,
      ...Object.values(timings).map((of) => Math.round(of(name))),
      Math.round(bytes(name)),
      `${((10 * burst(name)) / tenth(name)).toFixed(1)}×`,
    ]),
  );
  printTable(
    ['Throughput', ...Object.keys(timings)],
    pairs.map(([ours, peer]) => [
      `${ours} over ${peer}`,
      ...Object.values(timings).map((of) => `${(of(peer) / of(ours)).toFixed(2)}×`),
    ]),
  );
}

const PARTS: Record<string, () => void> = {
  plain: () =>
    compare(
      [
        ['flyball enforce', 'p-limit'],
        ['flyball fixed', 'fastq'],
      ],
      'p-queue',
    ),
  priorities: () => compare([['flyball, priorities', 'p-queue, priorities']]),
  map: () => console.log(runChild('map.ts')),
  scale: () => console.log(runChild('scale.ts')),
};

for (const name of values.only?.split(',') ?? Object.keys(PARTS)) {
  const part = PARTS[name];
  if (!part) throw new Error(`--only takes ${Object.keys(PARTS).join(', ')}, but got "${name}".`);
  part();
}
