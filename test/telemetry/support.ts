import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { createController, createLimiter } from '../../src/index.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

/** A controller on virtual time, with a calm process. */
export function rig() {
  const clock = new VirtualClock();
  const controller = createController({ clock, sampler: () => ({ cpu: 0.25, heap: 0.125 }) });
  const limiter = (options) => createLimiter({ controller, ...options });
  const load = (lane, count, ms) => Array.from({ length: count }, () => lane.run(() => clock.sleep(ms)));
  return { clock, controller, limiter, load };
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
