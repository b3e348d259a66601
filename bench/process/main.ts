// Memory-hungry and CPU-bound work in real child processes: `enforce` with default options beside fixed limits.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { type Cell, printTable } from '../support/table.ts';
import type { Report } from './child.ts';
import type { WorkloadName } from './workloads.ts';

const FIXED: Record<WorkloadName, readonly number[]> = {
  heap: [85, 95, 105, 1000],
  'late-heap': [100, 120, 1000],
  stalled: [100, 110, 120, 1000],
  buffers: [90, 100, 110, 1000],
  'stalled-buffers': [100, 110, 120, 1000],
  brief: [16, 200, 1000],
  'brief-buffers': [16, 200, 1000],
  tail: [150, 200, 1000],
  'bunched-tail': [16, 150, 200, 1000],
  uneven: [16, 30, 40, 1000],
  beside: [45, 52, 1000],
  after: [45, 52, 1000],
  declared: [45, 52, 1000],
  children: [5, 6, 16],
  'large-children': [4, 5, 16],
  'twelve-lanes': [8, 9, 10, 16],
  'slow-consumer': [16, 1000],
  'slow-keyed-consumer': [16],
  'stopped-consumer': [16, 50, 1000],
  'stopped-buffers': [16, 50, 1000],
  'stopped-closures': [16, 50, 1000],
  'stopped-hidden-buffers': [16, 50, 1000],
  'shared-results': [1000],
  'small-bodies': [1000],
  'beside-garbage': [1000],
  'young-garbage': [16],
  garbage: [1000],
  'main-thread': [1, 1000],
  'io-then-cpu': [50, 1000],
  piscina: [4, 1000],
};

const { values } = parseArgs({
  options: {
    only: { type: 'string' },
    'skip-fixed': { type: 'boolean' },
    // Seeded mixes in place of the named workloads, such as `--mixes usual --seeds 20`.
    mixes: { type: 'string' },
    seeds: { type: 'string', default: '20' },
  },
});
const mixes = Array.from({ length: Number(values.seeds) }, (_, seed) => `${values.mixes}-${seed + 1}`);
const cases = values.mixes ? mixes.map((name) => [name, [4, 8, 16, 32, 64, 128]] as const) : Object.entries(FIXED);
const child = fileURLToPath(new URL('child.ts', import.meta.url));

function run(name: string, limit: number | 'enforce'): Report | undefined {
  const loader = process.execArgv.filter((flag) => flag !== '--expose-gc');
  const args = [...loader, '--max-old-space-size=256', child, name, String(limit)];
  const stderr = process.env.TRACE ? 'inherit' : 'pipe';
  const result = spawnSync(process.execPath, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', stderr] });
  if (result.signal === 'SIGABRT' || result.signal === 'SIGKILL') return undefined;
  if (result.status !== 0) throw new Error(`${name} at ${limit} failed:\n${result.stderr}`);
  return JSON.parse(result.stdout) as Report;
}

const rows: Cell[][] = [];
for (const [name, limits] of cases) {
  if (values.only && !values.only.split(',').includes(name)) continue;
  const fixed = values['skip-fixed'] ? [] : limits.map((limit) => ({ limit, report: run(name, limit) }));
  const best = Math.max(...fixed.map(({ report }) => report?.perSecond ?? 0));
  for (const { limit, report } of [...fixed, { limit: 'enforce', report: run(name, 'enforce') }]) {
    if (!report) {
      rows.push([name, String(limit), 'killed']);
      continue;
    }
    const { perSecond, worstDelayMs, peakInFlight, peakRssMb, throttled } = report;
    const ofBest = best > 0 ? `${Math.round((100 * perSecond) / best)}%` : '';
    const figures = [worstDelayMs, peakInFlight, peakRssMb].map(Math.round);
    rows.push([name, String(limit), Math.round(perSecond), ofBest, ...figures, throttled ? 'yes' : 'no']);
  }
}
printTable(
  [
    'Workload',
    'Limit',
    'Tasks/s',
    'Of best fixed',
    'Worst loop delay, ms',
    'Most in flight',
    'Peak RSS, MB',
    'Bound by memory',
  ],
  rows,
);
