import { performance } from 'node:perf_hooks';
import { thriftyNow } from './thrifty-now.ts';

/** All time in flyball comes from here, so that tests and simulations can replace it. */
export interface Clock {
  /** Monotonic time in ms. */
  now(): number;
  /** Epoch time in ms. */
  wall(): number;
  /** Calls `action` once and returns its cancel. A `background` timer must not keep the process alive. */
  after(ms: number, action: () => void, background?: boolean): () => void;
}

/** Node fires longer timers at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: thriftyNow(
    () => performance.now(),
    (action) => process.nextTick(action),
  ),
  wall: () => Date.now(),
  after(ms, action, background = false) {
    const timer = setTimeout(action, Math.min(Math.ceil(ms), LONGEST_TIMER_MS));
    if (background) timer.unref();
    return () => clearTimeout(timer);
  },
};
