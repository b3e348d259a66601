import type { Outcome } from '../../laws/law.ts';
import type { ShedReason } from '../events.ts';
import { RecentFailures } from './recent-failures.ts';

/** The means follow about this many of the latest tasks. */
const MEMORY = 64;
/** Each success moves the running median by this factor. */
const MEDIAN_STEP = 1.05;
/** The longest task fades by this factor with each later one, so it is remembered for some thousands. */
const LONGEST_FADE = 0.9999;
/** A task is overdue at this many times the longest seen; at more where the longest is further than that from the mean. */
const LEAST_MARGIN = 10;
const MOST_MARGIN = 100;

const NONE_SHED: Readonly<Record<ShedReason, number>> = { queueFull: 0, waitTooLong: 0, outage: 0 };

/** Counts and recent times of a lane's finished tasks. */
export class LaneStats {
  readonly outcomes: Record<Outcome, number> = { success: 0, failure: 0, overload: 0, throttled: 0, ignore: 0 };
  shed = NONE_SHED;
  readonly recent = new RecentFailures();
  /** When a call was last shed. */
  shedAt = -Infinity;
  finished = 0;
  serviceMs = 0;
  residenceMs = 0;
  longestMs = 0;
  /** About the median time of a success. Unlike the mean, one very slow task does not move it. */
  medianMs = 0;

  /** A task that has run this long is unlike any before it. */
  get overdueMs(): number {
    const spread = this.longestMs / this.serviceMs || 0;
    return this.longestMs * Math.min(MOST_MARGIN, Math.max(LEAST_MARGIN, spread));
  }

  addShed(reason: ShedReason, calls: number, now: number): void {
    this.shed = { ...this.shed, [reason]: this.shed[reason] + calls };
    this.shedAt = now;
  }

  add(outcome: Outcome, serviceMs: number, residenceMs: number, now: number): void {
    if (outcome === 'ignore') this.recent.lastAt = now;
    else this.recent.add(outcome !== 'success', now);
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
