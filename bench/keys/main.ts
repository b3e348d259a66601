// What a keyed limiter costs: the time of a call as keys grow in number, and the size of an idle key.
import { createKeyedLimiter, type KeyedLimiterOptions } from 'flyball';
import PQueue from 'p-queue';
import { liveBytes } from '../overhead/live-bytes.ts';
import { median } from '../support/median.ts';
import { type Cell, printTable } from '../support/table.ts';

const CALLS = 100_000;
const CALLERS = 100;
const KEY_COUNTS = [100, 5000, 100_000];

type Run = (key: string, task: () => unknown) => Promise<unknown>;

const keyed = (options: KeyedLimiterOptions) => (): Run => createKeyedLimiter({ ...options, maxKeys: 100_000 }).run;

const CONTENDERS: Record<string, () => Run> = {
  'flyball fixed': keyed({}),
  'flyball enforce': keyed({ mode: 'enforce' }),
  'flyball enforce, with quotas': keyed({
    mode: 'enforce',
    quotas: [
      { limit: 1e6, perMs: 60_000 },
      { limit: 1e7, perMs: 3_600_000 },
    ],
  }),
  'a Map of p-queues': () => {
    const queues = new Map<string, PQueue>();
    return (key, task) => (queues.get(key) ?? queues.set(key, new PQueue({ concurrency: 16 })).get(key)!).add(task);
  },
};

/** Callers go round the keys, so with many keys each call finds its key idle. */
async function nsPerCall(run: Run, keys: readonly string[]): Promise<number> {
  let next = 0;
  const startedAt = performance.now();
  const call = async (): Promise<void> => {
    while (next < CALLS) await run(keys[next++ % keys.length]!, async () => {});
  };
  await Promise.all(Array.from({ length: CALLERS }, call));
  return ((performance.now() - startedAt) * 1e6) / CALLS;
}

const rows: Cell[][] = [];
for (const [name, create] of Object.entries(CONTENDERS)) {
  const row: Cell[] = [name];
  let bytes = 0;
  for (const count of KEY_COUNTS) {
    const keys = Array.from({ length: count }, (_, index) => `https://host-${index}.example`);
    const before = liveBytes();
    const run = create();
    await nsPerCall(run, keys);
    bytes = (liveBytes() - before) / count;
    row.push(Math.round(median([await nsPerCall(run, keys), await nsPerCall(run, keys), await nsPerCall(run, keys)])));
  }
  rows.push([...row, Math.round(bytes)]);
}
printTable(
  ['ns per call', ...KEY_COUNTS.map((count) => `${count.toLocaleString('en-US')} keys`), 'bytes per idle key'],
  rows,
);
