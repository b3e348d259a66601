import type { Clock } from '../support/clock.ts';
import { within } from '../support/within.ts';
import type { CloseOptions, CloseReport } from './feeder.ts';

/** After a close has run out of time, what is on its way back to a server has this long. */
const GRACE_MS = 1000;

/** What a feeder does at each step of its close. */
export interface DrainSteps {
  /** Takes no more work. */
  stop(): void;
  /** True once the work that was accepted has ended. */
  isDone(): boolean;
  /** Counts what is left, if anything, and aborts it. */
  abort(): CloseReport;
  /** Lets go of the lane and of any connections. */
  release(): Promise<unknown> | void;
}

/** The close of every feeder: stop, wait, abort, release. */
export class Drain {
  /** True once some close's `timeoutMs` has passed. */
  isOutOfTime = false;
  readonly #clock: Clock;
  readonly #steps: DrainSteps;
  #closed: Promise<CloseReport> | undefined = undefined;
  #outOfTime: Promise<void> | undefined = undefined;
  #timeOut: (() => void) | undefined = undefined;
  #endWait: (() => void) | undefined = undefined;

  constructor(clock: Clock, steps: DrainSteps) {
    this.#clock = clock;
    this.#steps = steps;
  }

  get hasBegun(): boolean {
    return this.#closed !== undefined;
  }

  /** Every call gives the same report. A later one may have less patience than the first. */
  close({ timeoutMs }: CloseOptions): Promise<CloseReport> {
    if (this.#closed === undefined) {
      this.#outOfTime = new Promise((resolve) => (this.#timeOut = resolve));
      this.#closed = new Promise<void>((resolve) => (this.#endWait = resolve)).then(() => this.#finish());
      this.#steps.stop();
      this.check();
    }
    // The caller hears of a failure through the promise that is returned.
    const ended = this.#closed.catch(() => {});
    void within(this.#clock, timeoutMs, ended).then((inTime) => {
      if (inTime) return;
      this.isOutOfTime = true;
      this.#timeOut?.();
      this.#endWait?.();
    });
    return this.#closed;
  }

  /** Call it whenever `isDone` may have become true. */
  check(): void {
    if (this.#endWait !== undefined && this.#steps.isDone()) this.#endWait();
  }

  /** For `release`: waits for `work` while there is time, and then a moment more for the part that is `needed`. */
  async waitFor(work: Promise<unknown>, needed: Promise<unknown> = work): Promise<void> {
    await Promise.race([work, this.#outOfTime]);
    await within(this.#clock, GRACE_MS, needed);
  }

  async #finish(): Promise<CloseReport> {
    const report = this.#steps.abort();
    await this.#steps.release();
    return report;
  }
}
