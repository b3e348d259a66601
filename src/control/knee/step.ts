import type { Advice, Sample } from '../law.ts';
import { type Reading, Window } from './window.ts';

/** Hold this limit, and report what the calls did under it. */
export interface Step extends Pick<Advice, 'limit' | 'reason' | 'evidence'> {
  /** When to report. Left out: as soon as the latency is known well enough. */
  readonly until?: number;
  /** Or report on just the next so many calls. */
  readonly calls?: number;
  /** Spend longer on a noisy latency, where a wrong answer would cost more than the wait. */
  readonly careful?: boolean;
  /** Further windows that are to see this step's calls. */
  readonly cohorts?: readonly Window[];
}

/** A strategy, written as the sequence of its steps. */
export type Plan<Result> = Generator<Step, Result, Reading>;

/** The standard error at which a latency is known well enough. */
const PRECISION = 0.05;
/** A step stops waiting for that after this many calls, in all and for each slot. */
const ENOUGH_CALLS = 100;
const ENOUGH_TURNOVERS = 6;
/** Fewer calls say little about their own spread, and a shorter time measures the machine's hiccups. */
const HASTY = { fewestCalls: 16, shortestMs: 2, patienceMs: 0 };
const CAREFUL = { fewestCalls: 24, shortestMs: 60, patienceMs: 2000 };
/**
 * By Little's law, the calls that finished should account for all the time that slots were held. Under this share,
 * slow calls are yet to be seen; but they may hang, so the wait for them has an end.
 */
const ACCOUNTED_SHARE = 0.6;
const MOST_CALLS = 2000;
/** Only a part of the calls briefer than this are measured, so they cannot be accounted for. */
export const BRIEF_MS = 0.25;

/** Carries out one step: lets the effects of the limit before it pass, then measures. */
export class Measurement {
  readonly step: Step;
  readonly #window: Window;
  #unsettled: number;
  #openedAt = 0;

  /** Passes over the next `unsettled` calls, and any that started before `from`. */
  constructor(step: Step, unsettled: number, from = -Infinity) {
    this.step = step;
    this.#unsettled = step.calls === undefined ? unsettled : 0;
    this.#window = new Window(step.calls === undefined ? from : -Infinity);
  }

  /** The measurement of the step after this one. A line takes one turnover of the slots to reach its new length. */
  follow(next: Step, { now, full }: Reading, inFlight: number): Measurement {
    if (next.until !== undefined) return new Measurement(next, next.limit === this.step.limit ? 0 : inFlight);
    return new Measurement(next, Math.max(inFlight, full ? next.limit : 0), now);
  }

  add(sample: Sample, walled: boolean): Reading | undefined {
    const { cohorts } = this.step;
    if (cohorts !== undefined) for (const cohort of cohorts) cohort.add(sample, walled);
    if (this.#unsettled > 0) {
      this.#unsettled--;
      return undefined;
    }
    if (this.#window.calls === 0) this.#openedAt = sample.now;
    this.#window.add(sample, walled);
    return this.#isDone(sample) ? this.#window.read(sample.now, sample.limit) : undefined;
  }

  #isDone({ now, inFlight }: Sample): boolean {
    const { step } = this;
    const { calls } = this.#window;
    if (step.until !== undefined) return now >= step.until && calls >= 2;
    if (step.calls !== undefined) return calls >= step.calls;
    const { fewestCalls, shortestMs, patienceMs } = step.careful ? CAREFUL : HASTY;
    const tookMs = now - this.#openedAt;
    if (calls < fewestCalls || calls < inFlight / 2 || tookMs < shortestMs) return false;
    const { busyMs } = this.#window;
    if (busyMs < ACCOUNTED_SHARE * inFlight * tookMs && busyMs > BRIEF_MS * calls && calls < MOST_CALLS) return false;
    if (this.#window.variance <= PRECISION ** 2) return true;
    return calls >= Math.max(ENOUGH_CALLS, ENOUGH_TURNOVERS * inFlight) && tookMs >= patienceMs;
  }
}
