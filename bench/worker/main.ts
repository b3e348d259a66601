// What many queues cost: admission, the controller's tick, and memory over a simulated day.
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';
import { reserveAndRelease, tickMs } from './admission.ts';
import { simulateDay } from './day.ts';

const ROUNDS = 9;
const DAY_QUEUES = 20;

/** Takes the two sizes in turn, after a round that warms both up. */
async function compare<Figure>(measure: (queues: number) => Promise<Figure>, sizes: [number, number]) {
  const runs: [Figure[], Figure[]] = [[], []];
  for (let round = 0; round <= ROUNDS; round++) {
    for (const side of [0, 1] as const) {
      const figure = await measure(sizes[side]);
      if (round > 0) runs[side].push(figure);
    }
  }
  return runs;
}

function row(name: string, [few, many]: number[][], digits: number): string[] {
  const [low, high] = [median(few ?? []), median(many ?? [])];
  return [name, low.toFixed(digits), high.toFixed(digits), (high / low).toFixed(2)];
}

const pairs = await compare(reserveAndRelease, [1, 305]);
const pick = (key: 'meanNs' | 'p99Ns'): number[][] => pairs.map((runs) => runs.map((run) => run[key]));
printTable(
  ['reserve and release', '1 queue', '305 queues', 'ratio'],
  [row('mean, ns', pick('meanNs'), 0), row('p99, ns', pick('p99Ns'), 0)],
);

const ticks = await compare(tickMs, [305, 3050]);
printTable(['controller', '305 queues', '3,050 queues', 'ratio'], [row('work in a 5 s tick, ms', ticks, 1)]);

const { jobs, heapMb, counters } = await simulateDay(DAY_QUEUES);
const hours = [1, 6, 12, 18, 24];
printTable(
  [`${DAY_QUEUES} queues, ${jobs.toLocaleString('en-US')} jobs`, ...hours.map((hour) => `hour ${hour}`)],
  [['live heap, MB', ...hours.map((hour) => heapMb[hour - 1]?.toFixed(2) ?? '')]],
);
console.log('After close:', counters);
if (Object.values(counters).some((count) => count !== 0)) process.exitCode = 1;
