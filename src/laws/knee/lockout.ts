// A downstream may shut the lane out for passing its rate, so that each try at more costs a long wait. This weighs the
// whole of such a try, wait included, against staying at the user's number.
import type { Sample } from '../law.ts';
import { TUNING } from './constants.ts';

export class Lockouts {
  /** Since when the limit has been above the user's number, and the time that successes have taken since. */
  #from: number | undefined = undefined;
  #usefulMs = 0;
  #shutAt: number | undefined = undefined;
  /** Tries in a row that did less than the user's number would have. */
  #losses = 0;
  readonly #start: number;

  constructor(start: number) {
    this.#start = start;
  }

  begin(now: number): void {
    this.#shutAt ??= now;
  }

  /** For each success. If it ends a lockout that made the try a loss, it returns how long to stay at the user's number. */
  record({ now, latencyMs, limit }: Sample): number | undefined {
    const startedAt = now - latencyMs;
    if (this.#shutAt === undefined || startedAt <= this.#shutAt) {
      if (limit > this.#start) this.#from ??= startedAt;
      if (this.#from !== undefined) this.#usefulMs += latencyMs;
      return undefined;
    }
    const [from, usefulMs] = [this.#from, this.#usefulMs];
    [this.#from, this.#usefulMs, this.#shutAt] = [undefined, 0, undefined];
    if (from === undefined) return undefined;
    const lostMs = startedAt - from - (TUNING.wastes * usefulMs) / this.#start;
    this.#losses = lostMs > 0 ? this.#losses + 1 : 0;
    // The first may have been an outage.
    return lostMs > 0 ? (this.#losses - 1) * TUNING.lockoutRest * lostMs : undefined;
  }
}
