// Rows that a 20 s job gets done on its first, second and third run, beside the best fixed number.
import type { Service } from '../simulator/downstream.ts';
import { type Cell, printTable } from '../support/table.ts';
import { type Run, runInTurn, runJob } from './jobs.ts';

const SEEDS = [1, 2, 3, 4, 5];

/** The best fixed number is the least that keeps the service full. `before` is what the first run met, if it differs. */
const CASES: Record<string, { service: Service; best: number; before?: Service }> = {
  '100 at once, 2 s': { service: { servers: 100, ms: 2000 }, best: 100 },
  '150 at once, 3 s': { service: { servers: 150, ms: 3000 }, best: 150 },
  '200 at once, 4 s': { service: { servers: 200, ms: 4000 }, best: 200 },
  '600 at once, 800 ms': { service: { servers: 600, ms: 800 }, best: 600 },
  '40 at once, 100 ms': { service: { servers: 40, ms: 100 }, best: 40 },
  '4 at once, 500 ms': { service: { servers: 4, ms: 500 }, best: 4 },
  'refuses above 60': { service: { servers: Infinity, ms: 1000, rejectAbove: 60, status: 503 }, best: 60 },
  '50 a second': { service: { servers: Infinity, ms: 400, perSecond: 50, status: 429 }, best: 20 },
  'shrank from 200 to 20': { before: { servers: 200, ms: 200 }, service: { servers: 20, ms: 200 }, best: 20 },
  'grew from 4 to 100': { before: { servers: 4, ms: 200 }, service: { servers: 100, ms: 200 }, best: 100 },
  'quota of 5 a second lifted': {
    before: { servers: 100, ms: 200, perSecond: 5, status: 429 },
    service: { servers: 100, ms: 200 },
    best: 100,
  },
};

const mean = (runs: Run[], key: 'rows' | 'stretch'): number =>
  runs.reduce((sum, run) => sum + run[key], 0) / runs.length;

const table: Cell[][] = [];
for (const [name, { service, best, before = service }] of Object.entries(CASES)) {
  const runs: Record<'fixed' | 'cold' | 'second' | 'third', Run[]> = { fixed: [], cold: [], second: [], third: [] };
  for (const seed of SEEDS) {
    const [, second, third] = await runInTurn([before, service, service], seed);
    runs.fixed.push(await runJob(service, { mode: 'fixed', concurrency: best }, seed, 1));
    runs.cold.push(await runJob(service, { mode: 'enforce' }, seed, 1));
    runs.second.push(second!);
    runs.third.push(third!);
  }
  const rows = Object.values(runs).map((each) => Math.round(mean(each, 'rows')));
  const ratio = mean(runs.second, 'rows') / mean(runs.fixed, 'rows');
  const stretches = [runs.cold, runs.second].map((each) => mean(each, 'stretch').toFixed(2));
  table.push([name, ...rows, ratio.toFixed(2), ...stretches]);
}
const header = ['Service', 'Best fixed', 'Cold', 'Second run', 'Third run', 'Second over fixed'];
printTable([...header, 'Latency, cold', 'Latency, second'], table);
