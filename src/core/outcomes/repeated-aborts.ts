/** Timers fire late by about this share, or by this many milliseconds. */
const TOLERANCE = { share: 0.02, ms: 5 };

/** Finds the timeouts among aborts: a timeout comes after the same time, call after call, and an abort at any time. */
export class RepeatedAborts {
  #afterMs = Number.NaN;
  #firstAt = Number.NaN;

  isTimeout(latencyMs: number, now: number): boolean {
    const toleranceMs = Math.max(TOLERANCE.ms, TOLERANCE.share * latencyMs);
    // Calls that start together and are aborted together also last equally long, so a later one has to agree.
    if (Math.abs(latencyMs - this.#afterMs) <= toleranceMs) {
      return latencyMs > 2 * toleranceMs && now - this.#firstAt > latencyMs / 2;
    }
    this.#afterMs = latencyMs;
    this.#firstAt = now;
    return false;
  }
}
