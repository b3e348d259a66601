import type { Evidence, Sample } from '../law.ts';
import { type Reading, Window } from './window.ts';

/** Hold this limit, and report what the calls did under it. */
export interface Step {
  readonly limit: number;
  readonly reason: string;
  readonly evidence?: Evidence | undefined;
  /** When to report. Left out: as soon as the latency is known well enough. */
  readonly until?: number;
}

/** A strategy, written as the sequence of its steps. */
export type Plan<Result> = Generator<Step, Result, Reading>;

/** The standard error at which a latency is known well enough. */
const PRECISION = 0.04;
/** A step that waits for precision gives up after each slot has turned over this often. */
const MOST_TURNOVERS = 6;
/** Fewer calls say nothing about their own spread. */
const FEWEST_CALLS = 8;
const ENOUGH_CALLS = 100;
/** Shorter windows measure the event loop's hiccups. */
const SHORTEST_WINDOW_MS = 2;

/** Carries out one step: lets the calls of the limit before it finish, then measures. */
export class Measurement {
  readonly step: Step;
  readonly #window = new Window();
  #leftOver: number;
  #openedAt = 0;

  constructor(step: Step, leftOver: number) {
    this.step = step;
    this.#leftOver = leftOver;
  }

  add(sample: Sample, capped: boolean): Reading | undefined {
    if (this.#leftOver > 0) {
      this.#leftOver--;
      return undefined;
    }
    if (this.#window.calls === 0) this.#openedAt = sample.now;
    this.#window.add(sample, capped);
    return this.#isDone(sample) ? this.#window.read(sample.now, sample.limit) : undefined;
  }

  #isDone({ now, inFlight }: Sample): boolean {
    const { calls } = this.#window;
    if (this.step.until !== undefined) return now >= this.step.until && calls >= 2;
    if (calls < FEWEST_CALLS || calls < inFlight / 2 || now - this.#openedAt < SHORTEST_WINDOW_MS) return false;
    return this.#window.variance <= PRECISION ** 2 || calls >= Math.max(ENOUGH_CALLS, MOST_TURNOVERS * inFlight);
  }
}
