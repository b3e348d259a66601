// The default law on real PostgreSQL, beside a sweep of fixed limits. Client and server share the machine.
import { parseArgs } from 'node:util';
import { createController, createLimiter } from 'flyball';
import pg from 'pg';
import { startPostgres } from '../../servers/postgres.ts';
import { type Cell, printTable } from '../support/table.ts';
import { drive, type Figures, type Part } from './drive.ts';
import { SCHEMA, type Workload, WORKLOADS } from './workloads.ts';

const POOL_SIZE = 256;
const LIMITS = [2, 4, 8, 16, 32, 64, 128, POOL_SIZE];
/** A fixed limit is measured once its line has formed. The law gets no such allowance. */
const WARM_UP_SECONDS = 0.5;

const { values: options } = parseArgs({
  options: {
    seconds: { type: 'string', default: '25' },
    'fixed-seconds': { type: 'string', default: '1' },
    trace: { type: 'boolean', default: false },
  },
});
const seconds = Number(options.seconds);
const fixedSeconds = Number(options['fixed-seconds']);
if (!(seconds > 0 && fixedSeconds > 0)) throw new RangeError('--seconds and --fixed-seconds must be positive numbers.');

const server = await startPostgres();
const pool = new pg.Pool({ ...server.connection, max: POOL_SIZE, idleTimeoutMillis: 0 });
const part = (workload: Workload, length: number): Part => ({ call: () => workload(pool), seconds: length });

async function sweep(workload: Workload): Promise<Figures[]> {
  const figures: Figures[] = [];
  for (const concurrency of LIMITS) {
    const parts = [part(workload, WARM_UP_SECONDS), part(workload, fixedSeconds)];
    figures.push(...(await drive(createLimiter({ concurrency }), parts)).slice(1));
  }
  return figures;
}

function enforce(workloads: readonly Workload[]): Promise<Figures[]> {
  const controller = createController();
  const startedAt = performance.now();
  if (options.trace) {
    controller.on('decision', ({ to, boundBy, reason }) => {
      console.log(`${((performance.now() - startedAt) / 1000).toFixed(2)} s  ${to}  ${boundBy}  ${reason}`);
    });
  }
  const parts = workloads.map((workload) => part(workload, seconds));
  return drive(createLimiter({ mode: 'enforce', controller }), parts);
}

const average = (a: Figures, b: Figures = a): Figures => ({
  perSecond: (a.perSecond + b.perSecond) / 2,
  meanMs: (a.meanMs + b.meanMs) / 2,
});
const percent = (share: number): string => `${Math.round(100 * share)}%`;
const cell = ({ perSecond, meanMs }: Figures): string => `${Math.round(perSecond)}/s, ${meanMs.toFixed(1)} ms`;

function compare(label: string, figures: Figures, fixed: readonly Figures[]): Cell[] {
  const best = Math.max(...fixed.map(({ perSecond }) => perSecond));
  return [label, cell(figures), percent(figures.perSecond / best), percent(figures.meanMs / fixed.at(-1)!.meanMs)];
}

try {
  await server.query(SCHEMA);
  // Opens every connection, and lets each backend load its caches.
  await drive(createLimiter({ concurrency: POOL_SIZE }), [part(WORKLOADS['select and update'], 3)]);

  const runs: { name: string; alone: Figures; fixed: Figures[] }[] = [];
  for (const [name, workload] of Object.entries(WORKLOADS)) {
    // A sweep on each side cancels drift in the machine's speed.
    const before = await sweep(workload);
    const [alone] = await enforce([workload]);
    const after = await sweep(workload);
    runs.push({ name, alone: alone!, fixed: before.map((figures, index) => average(figures, after[index])) });
  }
  const switched = await enforce(Object.values(WORKLOADS));

  printTable(
    ['Fixed limit', ...runs.map(({ name }) => name)],
    LIMITS.map((limit, index) => [limit, ...runs.map(({ fixed }) => cell(fixed[index]!))]),
  );
  printTable(
    ['enforce', 'Throughput, mean latency', 'Of the best fixed throughput', `Of the latency at ${POOL_SIZE}`],
    [
      ...runs.map(({ name, alone, fixed }) => compare(name, alone, fixed)),
      ...runs.map(({ name, fixed }, index) => compare(`switching: ${name}`, switched[index]!, fixed)),
    ],
  );
} finally {
  await pool.end();
  await server.stop();
}
