import { performance as realPerformance } from 'node:perf_hooks';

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

/** Node counts timers in whole ms, so a real one can seem this early. */
const TIMER_SLACK_MS = 5;

/** Vitest and Jest fake `performance`. `node:test` and older Vitest fake only `Date`, and mark it. */
function timeSource(): { now(): number } {
  if (performance !== realPerformance) return performance;
  return 'isMock' in Date || 'isFake' in Date ? Date : realPerformance;
}

/** Real time, or a test's fake timers while they are installed. It never runs backward when they come or go. */
class SystemTime {
  #setTimeout: unknown = undefined;
  #source: { now(): number } = realPerformance;
  #offset = 0;
  #latest = 0;

  now(): number {
    if (setTimeout !== this.#setTimeout) this.#changeSource();
    const time = this.#source.now() + this.#offset;
    if (time > this.#latest) this.#latest = time;
    // Timers have run far ahead of the source, so only they are fake; or a fake date was set back.
    else if (this.#latest - time > TIMER_SLACK_MS) this.#offset += this.#latest - time;
    return this.#latest;
  }

  /** A timer that has fired proves that its time has come. */
  reach(time: number): void {
    if (time > this.#latest) this.#latest = time;
  }

  #changeSource(): void {
    this.#setTimeout = setTimeout;
    this.#source = timeSource();
    // Whole numbers keep fake time exact.
    this.#latest = Math.ceil(this.#latest);
    this.#offset = this.#latest - this.#source.now();
  }
}

const time = new SystemTime();

export const systemClock: Clock = {
  now: () => time.now(),
  wall: () => Date.now(),
  after(ms, action, background = false) {
    const waitMs = Math.min(ms, LONGEST_TIMER_MS);
    const dueAt = time.now() + waitMs;
    const timer = setTimeout(() => {
      time.reach(dueAt);
      action();
    }, Math.ceil(waitMs));
    // The fake timers of a browser-like test environment are numbers.
    if (background) timer.unref?.();
    // Fake timers may come or go before the cancel.
    const clear = clearTimeout;
    return () => clear(timer);
  },
};
