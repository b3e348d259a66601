export const DEFAULT_OUTAGE_GRACE_MS = 600_000;

/** A job is put off for this part of the time that the outage has lasted, within these bounds. */
const DELAY = { part: 0.25, leastMs: 1000, mostMs: 30_000 };

/**
 * Says which failures of a lane are an outage's doing, and so cost their job no attempt. Two kinds always count, or a
 * job that alone is at fault could go round for ever: the first of an outage, and all once it has outlasted the grace.
 */
export class OutageGrace {
  readonly #graceMs: number;
  #outage: object | undefined = undefined;
  #since = 0;
  #lastAt = 0;

  constructor(graceMs: number = DEFAULT_OUTAGE_GRACE_MS) {
    this.#graceMs = graceMs;
  }

  /** Takes each overload or refusal, with the lane's outage: an object that is the same until some other outcome comes. */
  excuses(outage: object | undefined, now: number): boolean {
    // On a quiet lane, no success need come between one day's outage and the next day's.
    const goesOn = outage !== undefined && outage === this.#outage && now - this.#lastAt < this.#graceMs;
    if (!goesOn) this.#since = now;
    this.#outage = outage;
    this.#lastAt = now;
    return goesOn && now - this.#since < this.#graceMs;
  }

  /** How long to put off a job that has just been excused. */
  delayMs(random: () => number): number {
    const longestMs = Math.min(DELAY.mostMs, DELAY.part * (this.#lastAt - this.#since));
    return Math.max(DELAY.leastMs, longestMs * (0.5 + random() / 2));
  }
}
