// The cost of each operation on a short queue and on a long one, and the size of an idle limiter.
import { createLimiter, type Mode, type RunOptions } from 'flyball';
import { printTable } from '../support/table.ts';
import { liveBytes } from './live-bytes.ts';

const ROUNDS = 20_000;
const noop = (): void => {};

/** A tenth as many tenants as calls. */
const KINDS: Record<string, (index: number, waiting: number) => RunOptions | undefined> = {
  plain: () => undefined,
  'a priority each': (index) => ({ priority: (index * 0.618) % 1 }),
  tenants: (index, waiting) => ({ tenant: index % (waiting / 10) }),
  'tenants, priorities, deadlines': (index, waiting) => ({
    tenant: index % (waiting / 10),
    priority: index % 10,
    maxWaitMs: 1e6 * (1 + ((index * 0.618) % 1)),
  }),
};

/** Keeps `waiting` calls in the queue while `ROUNDS` pass through it. Gives ns a call, and bytes a waiting call. */
async function measure(waiting: number, optionsOf: (typeof KINDS)[string]): Promise<[number, number]> {
  const limiter = createLimiter({ concurrency: 1 });
  let submitted = 0;
  let finish = noop;
  const submit = (): void => void limiter.run(task, optionsOf(submitted++, waiting));
  function task(): void {
    if (submitted < waiting + ROUNDS) submit();
    else finish();
  }
  limiter.pause();
  const before = liveBytes();
  while (submitted < waiting) submit();
  const bytes = (liveBytes() - before) / waiting;
  const startedAt = performance.now();
  const ms = await new Promise<number>((resolve) => {
    finish = () => {
      finish = noop;
      resolve(performance.now() - startedAt);
    };
    limiter.resume();
  });
  await limiter.close();
  return [(1e6 * ms) / ROUNDS, bytes];
}

async function idleBytes(mode: Mode): Promise<number> {
  // Closed limiters can be collected only after a turn of the event loop.
  await new Promise(setImmediate);
  const before = liveBytes();
  const limiters = Array.from({ length: 10_000 }, () => createLimiter({ mode }));
  for (const { run } of limiters) await run(noop);
  const bytes = (liveBytes() - before) / limiters.length;
  for (const { close } of limiters) await close();
  return Math.round(bytes);
}

const rows = [];
for (const [kind, optionsOf] of Object.entries(KINDS)) {
  await measure(1000, optionsOf);
  const [short] = await measure(1000, optionsOf);
  const [long, bytes] = await measure(1_000_000, optionsOf);
  rows.push([kind, ...[short, long, bytes].map(Math.round)]);
}
printTable(['Calls', 'ns, 1,000 waiting', 'ns, 1,000,000 waiting', 'bytes per waiting call'], rows);
console.log(
  `\nAn idle limiter takes ${await idleBytes('fixed')} bytes, or ${await idleBytes('enforce')} under enforce.`,
);
