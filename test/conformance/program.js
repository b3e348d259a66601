// A worker of any adapter, whose output is a ledger of its handler's starts and ends.
import { setTimeout as sleep } from 'node:timers/promises';
import { closeOnSignal } from '../servers/closing.ts';

const underCli = process.env.CONFORMANCE_SETTINGS;
const {
  adapter,
  queue,
  lane,
  nest,
  closeMs,
  ms = 50,
  outageMs,
  poison,
  slow,
} = JSON.parse(underCli ?? process.argv[2]);
const seen = new Set();
let outageEndsAt;

async function handle(id) {
  console.log(`start ${id}`);
  const isFirst = !seen.has(id);
  seen.add(id);
  await sleep(id === slow?.id ? slow.ms[isFirst ? 0 : 1] : ms);
  if (id === poison || (id === slow?.id && isFirst && slow.fails)) throw new Error('This job is bad.');
  if (outageMs && seen.size > 8 && performance.now() < (outageEndsAt ??= performance.now() + outageMs)) {
    throw Object.assign(new Error('Service unavailable'), { status: 503 });
  }
  console.log(`end ${id}`);
}

const { startWorker } = await import(adapter);
let worker;
const start = async (handler) => (worker = await startWorker(queue, handler, { name: 'jobs', ...lane }));
const owner = nest ? await (await import('./nest.js')).startInNest(nest, start, handle) : await start(handle);
export const close = () => worker.disconnect?.();
if (!underCli) closeOnSignal(() => owner.close({ timeoutMs: closeMs }).finally(close));
console.log('ready');
