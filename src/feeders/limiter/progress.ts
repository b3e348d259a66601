import type { Lane } from '../../core/index.ts';
import { messageOf } from '../../support/errors.ts';

/** How far a `map` has come. */
export interface Progress {
  /** Items finished, the failed ones included. */
  readonly done: number;
  readonly failed: number;
  /** The input's length, if it is an array, a set or a map. */
  readonly total: number | undefined;
  /** Items finished a second, lately. */
  readonly rate: number;
  /** The time left at that rate, or longer if a quota or a wait in force says so. It needs `total`. */
  readonly remainingMs: number | undefined;
}

/** The rate is taken over one to two spans, each at least this long and with at least this many items. */
const SPAN_MS = 5000;
const SPAN_ITEMS = 20;

interface Mark {
  readonly at: number;
  readonly done: number;
}

export function lengthOf(items: unknown): number | undefined {
  if (Array.isArray(items)) return items.length;
  return items instanceof Set || items instanceof Map ? items.size : undefined;
}

/** How long the lane's gates will take to let the last of so many unfinished items start. */
export function msUntilStarted({ gates, inFlight }: Lane, unfinished: number, now: number): number {
  const ahead = unfinished - inFlight - 1;
  return ahead < 0 ? 0 : Math.max(gates.leastWaitMs(ahead, now), gates.quotas?.likelyWaitMs(ahead, now) ?? 0);
}

/** Counts the items of a map, and tells its `onProgress` of each. */
export class ProgressMeter {
  readonly #lane: Lane;
  readonly #onProgress: (progress: Progress) => unknown;
  #done = 0;
  #failed = 0;
  #older: Mark;
  #newer: Mark;

  constructor(lane: Lane, onProgress: (progress: Progress) => unknown) {
    this.#lane = lane;
    this.#onProgress = onProgress;
    this.#older = this.#newer = { at: lane.clock.now(), done: 0 };
  }

  add(ok: boolean, total: number | undefined, leastMsFor: (left: number, now: number) => number): void {
    const { clock, name } = this.#lane;
    const now = clock.now();
    const done = ++this.#done;
    if (!ok) this.#failed++;
    if (now - this.#newer.at >= SPAN_MS && done - this.#newer.done >= SPAN_ITEMS) {
      [this.#older, this.#newer] = [this.#newer, { at: now, done }];
    }
    const spanMs = now - this.#older.at;
    const rate = spanMs > 0 ? (1000 * (done - this.#older.done)) / spanMs : 0;
    const left = total === undefined ? undefined : Math.max(0, total - done);
    const remainingMs = left && (rate > 0 ? Math.max((1000 * left) / rate, leastMsFor(left, now)) : undefined);
    const progress = { done, failed: this.#failed, total, rate, remainingMs };
    new Promise((resolve) => resolve(this.#onProgress(progress))).catch((error: unknown) => {
      this.#lane.warn('FLYBALL_LISTENER_FAILED', `The onProgress of a map on "${name}" threw: ${messageOf(error)}`);
    });
  }
}
