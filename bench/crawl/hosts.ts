import type { SimulatedClock } from '../worker/clock.ts';

export interface Page {
  readonly status: number;
  readonly headers: Record<string, string>;
}

export type Host = (signal: AbortSignal) => Promise<Page>;

const PAGE: Page = { status: 200, headers: {} };

/** From half to one and a half times `ms`, the same in every run. */
function varied(ms: number): () => number {
  let count = 0;
  return () => ms * (0.5 + ((++count * 0.618034) % 1));
}

const abortion = (signal: AbortSignal): Promise<never> =>
  new Promise((_resolve, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

/** Serves `capacity` at once, and queues the rest. */
export function queueing(clock: SimulatedClock, capacity: number, ms: number): Host {
  const freeAt = Array.from({ length: capacity }, () => 0);
  const serviceMs = varied(ms);
  return (signal) => {
    const first = freeAt.indexOf(Math.min(...freeAt));
    const doneAt = (freeAt[first] = Math.max(clock.now(), freeAt[first]!) + serviceMs());
    return Promise.race([clock.sleep(doneAt - clock.now()).then(() => PAGE), abortion(signal)]);
  };
}

/** Serves `capacity` at once, and answers the rest with a 503. */
export function refusing(clock: SimulatedClock, capacity: number, ms: number): Host {
  const serviceMs = varied(ms);
  let busy = 0;
  return async () => {
    if (busy >= capacity) return clock.sleep(20).then(() => ({ status: 503, headers: {} }));
    busy++;
    await clock.sleep(serviceMs());
    busy--;
    return PAGE;
  };
}

/** Allows `perSecond` in each second, and answers the rest with a 429 and a Retry-After. */
export function rationing(clock: SimulatedClock, perSecond: number, ms: number): Host {
  const serviceMs = varied(ms);
  let [second, used] = [0, 0];
  return (): Promise<Page> => {
    const now = Math.floor(clock.now() / 1000);
    [second, used] = [now, now === second ? used + 1 : 1];
    if (used > perSecond) return clock.sleep(20).then(() => ({ status: 429, headers: { 'retry-after': '1' } }));
    return clock.sleep(serviceMs()).then(() => PAGE);
  };
}

export const closed =
  (clock: SimulatedClock): Host =>
  () =>
    clock.sleep(20).then(() => Promise.reject(Object.assign(new Error('refused'), { code: 'ECONNREFUSED' })));

export const silent: Host = abortion;
