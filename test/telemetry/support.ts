import { once } from 'node:events';
import { createServer } from 'node:http';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { createController, createLimiter } from '../../src/index.ts';
import { linkPool } from '../../src/integrations/pool/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

/** A controller on virtual time, with a calm process. */
export function rig(options = {}) {
  const clock = new VirtualClock();
  const controller = createController({ clock, sampler: () => ({ cpu: 0.25, heap: 0.125, memory: 0.5 }), ...options });
  // A controller holds idle lanes weakly.
  const kept = [];
  const limiter = (options) => kept[kept.push(createLimiter({ controller, ...options })) - 1];
  const load = (lane, count, ms) => Array.from({ length: count }, () => lane.run(() => clock.sleep(ms)));
  return { clock, controller, limiter, load };
}

export const refusal = () => Object.assign(new Error('busy'), { status: 503 });

/** Keeps `callers` calls submitted until the limiter closes. */
export function keepBusy(limiter, callers, call) {
  const next = () => void limiter.run(call).then(next, (error) => error.code === 'FLYBALL_CLOSED' || next());
  for (let caller = 0; caller < callers; caller++) next();
}

/** A law that always advises one limit. */
export const lawAdvising = (limit) => () => ({ record: () => ({ limit, reason: 'the test says so' }) });

/** Enough activity that every metric has a value. */
export async function openEveryKindOfLane({ clock, controller, limiter, load }) {
  controller.on('warning', () => {});
  load(limiter({ name: 'watched', mode: 'observe', concurrency: 2, law: lawAdvising(5) }), 100, 1000);
  // The pool is never asked for a connection.
  const pool = linkPool(new pg.Pool({ max: 20 }), { name: 'main' });
  load(limiter({ name: 'db', mode: 'enforce', pool, quotas: [{ limit: 1000, perMs: 60_000 }] }), 100, 1000);
  const keepUnder = [{ name: 'lag', max: 4, read: () => 1 }];
  const warned = limiter({ name: 'warned', concurrency: 2, maxConcurrency: 20, keepUnder });
  const stop = new AbortController();
  load(warned, 600, 10);
  const comparison = warned.compare({ concurrency: 1, signal: stop.signal });
  const source = { poll: () => clock.sleep(100).then(() => []), report: async () => {} };
  createWorker({ controller, name: 'queue', source, handler: () => {} });
  await clock.advance(2500);
  stop.abort();
  await comparison;
}

/** Serves a listener on loopback until the test ends, and returns its address. */
export async function listen(listener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Prometheus text as an object from series to value. */
export function seriesOf(text) {
  const lines = text.split('\n').filter((line) => line !== '' && !line.startsWith('#'));
  return Object.fromEntries(lines.map((line) => line.split(/ (?=\S+$)/)).map(([name, value]) => [name, Number(value)]));
}
