import type { Outcome } from '../../laws/law.ts';
import type { ShedReason } from '../events.ts';
import { RecentFailures, STEP_MS } from './recent-failures.ts';

/** The means follow about this many of the latest tasks. */
const MEMORY = 64;
/** Each success moves the running median by this factor. */
const MEDIAN_STEP = 1.05;
/** The longest task fades by this factor with each later one, so it is remembered for some thousands. */
const LONGEST_FADE = 0.9999;
/** A task is overdue at this many times the longest seen; at more where the longest is further than that from the mean. */
const LEAST_MARGIN = 10;
const MOST_MARGIN = 100;

/** The usual time of a task may double in this many steps, so a lasting change becomes usual. */
const STEPS_A_DOUBLING = 600_000 / STEP_MS;
/** It is not known before this many successes, nor before as many as run at once, since the quickest end first. */
const LEAST_SUCCESSES = 20;

const NONE_SHED = { calls: { queueFull: 0, waitTooLong: 0, outage: 0 }, at: -Infinity };

/** Counts and recent times of a lane's finished tasks. */
export class LaneStats {
  readonly outcomes: Record<Outcome, number> = { success: 0, failure: 0, overload: 0, throttled: 0, ignore: 0 };
  /** The calls shed so far, and when the last was. */
  shed = NONE_SHED;
  readonly recent = new RecentFailures();
  finished = 0;
  serviceMs = 0;
  residenceMs = 0;
  longestMs = 0;
  /** About the median time of a success. Unlike the mean, one very slow task does not move it. */
  medianMs = 0;
  /** The logarithm of `usualMs`, since a whole number costs each key of a keyed limiter less. */
  #usual: number | undefined = undefined;

  /** About how long tasks took at their quickest, in the last half hour or so. */
  get usualMs(): number | undefined {
    return this.#usual === undefined ? undefined : 2 ** (this.#usual / STEPS_A_DOUBLING);
  }

  /** A task that has run this long is unlike any before it. */
  get overdueMs(): number {
    const spread = this.longestMs / this.serviceMs || 0;
    return this.longestMs * Math.min(MOST_MARGIN, Math.max(LEAST_MARGIN, spread));
  }

  addShed(reason: ShedReason, calls: number, now: number): void {
    this.shed = { calls: { ...this.shed.calls, [reason]: this.shed.calls[reason] + calls }, at: now };
  }

  /** It is due before `add`, once `recent.stepEndsAt` has come. */
  step(now: number, isAborted: boolean, inFlight: number): void {
    const steps = this.recent.step(now, isAborted);
    if (this.outcomes.success < Math.max(LEAST_SUCCESSES, inFlight)) return;
    const level = Math.round(STEPS_A_DOUBLING * Math.log2(Math.max(1, this.serviceMs, this.medianMs)));
    this.#usual = Math.min(level, (this.#usual ?? level) + steps);
  }

  add(outcome: Outcome, serviceMs: number, residenceMs: number, now: number): void {
    this.recent.lastAt = now;
    if (outcome !== 'ignore') this.recent.add(outcome !== 'success');
    if (outcome === 'success') this.#addSuccess(serviceMs);
    else this.outcomes[outcome]++;
    const weight = 1 / Math.min(++this.finished, MEMORY);
    this.serviceMs += (serviceMs - this.serviceMs) * weight;
    this.residenceMs += (residenceMs - this.residenceMs) * weight;
    this.longestMs = Math.max(serviceMs, this.longestMs * LONGEST_FADE);
  }

  addUntimed(): void {
    this.outcomes.success++;
    this.finished++;
  }

  #addSuccess(ms: number): void {
    this.outcomes.success++;
    const median = this.medianMs || ms;
    this.medianMs = Math.min(median * MEDIAN_STEP, Math.max(median * (1 / MEDIAN_STEP), ms));
  }
}
