// A backfill on real PostgreSQL under `keepUnder`, beside fixed numbers and a hand-written wait.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createLimiter } from 'flyball';
import pg from 'pg';
import { startPostgres } from '../../servers/postgres.ts';
import { type Cell, printTable } from '../support/table.ts';
import { type Case, foregroundP99, replicaLag, SCHEMA, writeBatch } from './cases.ts';

/** The number that the user would have left it at. */
const TOO_MANY = 32;
const CASES = { p99: foregroundP99, lag: replicaLag };

const { values } = parseArgs({
  options: {
    seconds: { type: 'string', default: '60' },
    'fixed-seconds': { type: 'string', default: '20' },
    only: { type: 'string', default: Object.keys(CASES).join() },
  },
});

const server = await startPostgres();
const pool = new pg.Pool({ ...server.connection, max: TOO_MANY, idleTimeoutMillis: 0 });

/** The reading is taken once a second, and that one figure is both judged and given to the contender. */
async function measure(
  plant: Case,
  concurrency: number,
  how: 'fixed' | 'by hand' | 'keepUnder',
): Promise<[number, number]> {
  const seconds = Number(how === 'fixed' ? values['fixed-seconds'] : values.seconds);
  const { name, max } = plant;
  while ((await plant.read()) > max / 2) await sleep(500);
  let [reading, over, done, isRunning] = [0, 0, 0, true];
  const keepUnder = how === 'keepUnder' ? [{ name, max, read: () => reading }] : [];
  const limiter = createLimiter({ concurrency, keepUnder });
  async function task(): Promise<void> {
    while (how === 'by hand' && isRunning && reading > max) await sleep(100);
    if (isRunning) await writeBatch(pool).then(() => done++);
  }
  const callers = Array.from({ length: 2 * TOO_MANY }, async () => {
    while (isRunning) await limiter.run(task);
  });
  const startedAt = performance.now();
  for (let second = 1; second <= seconds; second++) {
    // Just before the limiter reads it.
    await sleep(startedAt + 1000 * second - 50 - performance.now());
    reading = await plant.read();
    if (reading > max) over++;
  }
  const perSecond = (1000 * done) / (performance.now() - startedAt);
  isRunning = false;
  limiter.update({ keepUnder: [] });
  await Promise.all(callers);
  return [perSecond, 1 - over / seconds];
}

try {
  await server.query(SCHEMA);
  for (const only of values.only.split(',')) {
    const plant = await CASES[only as keyof typeof CASES](server);
    const rows: [string, number, number][] = [];
    for (const concurrency of [1, 2, 3, 4, 6, 8, 12, 16, 24, TOO_MANY]) {
      rows.push([`fixed ${concurrency}`, ...(await measure(plant, concurrency, 'fixed'))]);
      if (rows.at(-1)![2] < 0.8) break;
    }
    const best = Math.max(...rows.map(([, perSecond, within]) => (within >= 0.95 ? perSecond : 0)));
    for (const how of ['by hand', 'keepUnder'] as const) rows.push([how, ...(await measure(plant, TOO_MANY, how))]);
    await plant.stop();
    const percent = (part: number): Cell => `${Math.round(100 * part)}%`;
    printTable(
      [`${plant.name} under ${plant.max}`, 'Batches a second', 'Of the best that keeps it', 'Time within'],
      rows.map(([name, perSecond, within]) => [
        name,
        Math.round(perSecond),
        percent(perSecond / best),
        percent(within),
      ]),
    );
  }
} finally {
  await pool.end();
  await server.stop();
}
