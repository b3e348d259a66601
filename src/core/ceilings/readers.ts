import { inspect } from 'node:util';
import type { Outcome } from '../../laws/law.ts';
import { messageOf } from '../../support/errors.ts';
import type { TaskWatcher } from '../lane/task-timing.ts';
import type { LatencyCeiling, ReadingCeiling } from './options.ts';

export interface ReadingListener {
  heard(value: number): void;
  /** `fault` completes "The reading ...". */
  failed(fault: string): void;
}

/** A read that is unanswered after this many intervals is warned of, and after the greater number is made again. */
const LATE = { warn: 2, retry: 30 };

/** Calls the user's `read`, one call at a time. */
export class UsersReader {
  readonly #ceiling: ReadingCeiling;
  readonly #listener: ReadingListener;
  #pending: { intervals: number } | undefined = undefined;

  constructor(ceiling: ReadingCeiling, listener: ReadingListener) {
    this.#ceiling = ceiling;
    this.#listener = listener;
  }

  read(): void {
    if (this.#pending !== undefined && ++this.#pending.intervals < LATE.retry) {
      if (this.#pending.intervals >= LATE.warn) this.#listener.failed('does not answer');
      return;
    }
    const pending = (this.#pending = { intervals: 0 });
    const settle = (tell: () => void): void => {
      if (this.#pending !== pending) return;
      this.#pending = undefined;
      tell();
    };
    new Promise((resolve) => resolve(this.#ceiling.read())).then(
      (value) => settle(() => this.#take(value)),
      (error: unknown) => settle(() => this.#listener.failed(`threw: ${messageOf(error)}`)),
    );
  }

  #take(value: unknown): void {
    if (typeof value === 'number' && !Number.isNaN(value)) this.#listener.heard(value);
    else this.#listener.failed(`must be a number, but is ${inspect(value, { depth: -1, maxStringLength: 80 })}`);
  }
}

/** The most latencies kept between two readings. Later ones take their places. */
const MOST_KEPT = 10_000;
/** So many calls over the ceiling are no bad luck, however few have ended. */
const PLAINLY_OVER = 3;

/** Gives a percentile of the lane's own calls, whenever enough of them have ended. */
export class LatencyReader implements TaskWatcher {
  readonly #ceiling: LatencyCeiling;
  readonly #listener: ReadingListener;
  #latencies: number[] = [];
  #count = 0;
  #since = -Infinity;

  constructor(ceiling: LatencyCeiling, listener: ReadingListener) {
    this.#ceiling = ceiling;
    this.#listener = listener;
  }

  taskEnded(outcome: Outcome, latencyMs: number, now: number): void {
    if (outcome !== 'ignore' && now - latencyMs >= this.#since) this.#latencies[this.#count++ % MOST_KEPT] = latencyMs;
  }

  /** Calls that started before a cut say nothing of what it has done. */
  forgetBefore(now: number): void {
    this.#since = now;
  }

  read(): void {
    const { latencyPercentile, max } = this.#ceiling;
    const sorted = Float64Array.from(this.#latencies).sort();
    const isEnough = sorted.length * (100 - latencyPercentile) >= 100 * PLAINLY_OVER;
    const value = sorted[Math.ceil((sorted.length * latencyPercentile) / 100) - 1] ?? 0;
    if (!isEnough && !(value > max && (sorted.at(-PLAINLY_OVER) ?? 0) > max)) return;
    [this.#latencies, this.#count] = [[], 0];
    this.#listener.heard(value);
  }
}
