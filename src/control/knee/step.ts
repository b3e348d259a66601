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
/** Fewer calls say little about their own spread. */
const FEWEST_CALLS = 8;
const FEWEST_CAREFUL_CALLS = 8;
/** A step stops waiting for precision after this many calls, in all and for each slot. */
const ENOUGH_CALLS = 100;
const ENOUGH_TURNOVERS = 6;
const CAREFUL_MS = 2000;
/** A shorter window measures the event loop's hiccups. */
const SHORTEST_MS = 2;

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
    this.#window = new Window(from);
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
    const { calls } = this.#window;
    const { until, careful } = this.step;
    if (this.step.calls !== undefined) return calls >= this.step.calls;
    if (until !== undefined) return now >= until && calls >= 2;
    const tookMs = now - this.#openedAt;
    if (calls < (careful ? FEWEST_CAREFUL_CALLS : FEWEST_CALLS) || calls < inFlight / 2 || tookMs < SHORTEST_MS)
      return false;
    if (this.#window.variance <= PRECISION ** 2) return true;
    return calls >= Math.max(ENOUGH_CALLS, ENOUGH_TURNOVERS * inFlight) && (!careful || tookMs >= CAREFUL_MS);
  }
}
