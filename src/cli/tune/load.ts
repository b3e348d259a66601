import type { Call as EndedCall } from '../../laws/block.ts';
import type { Clock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { Timer } from '../../support/timer.ts';

/** Rejects if the call failed. */
export type TargetCall = () => Promise<unknown>;

/** The target has asked to be sent less. */
export class Refusal extends Error {}

export interface LoadOptions {
  readonly clock: Clock;
  readonly seconds: number;
  readonly stop: AbortSignal;
}

/** Fewer failures than this in one run are the target's background. */
const FAILURES = { calls: 5, share: 0.25 };
/** The rest of the time is for the last calls to end in. */
const STARTING_PART = 0.95;
/** Calls that still run when it has stopped get this long to end. */
const GRACE_MS = 5000;

/** Keeps a number of calls running, until the time is up or it is told or forced to stop. */
export class LoadGenerator {
  /** Why nothing more starts, to follow "since". */
  stoppedBy: string | undefined = undefined;
  /** The number that was running when the target refused or failed. */
  harmfulAt = Infinity;
  readonly #call: TargetCall;
  readonly #clock: Clock;
  readonly #deadline: Timer;
  readonly #grace: Timer;
  #running = 0;
  #hasSucceeded = false;
  #finish = (): void => {};

  constructor(call: TargetCall, { clock, seconds, stop }: LoadOptions) {
    this.#call = call;
    this.#clock = clock;
    this.#grace = new Timer(clock, () => this.#finish());
    this.#deadline = new Timer(clock, () => this.#stop('the time was up', GRACE_MS));
    this.#deadline.set(1000 * seconds * STARTING_PART);
    const interrupt = (): void => this.#stop('it was interrupted', 0);
    if (stop.aborted) interrupt();
    stop.addEventListener('abort', interrupt);
  }

  /** Runs as many as `limitAfter` gives: at first, and as each call ends. After 0, it resolves when all have ended. */
  run(limitAfter: (ended?: EndedCall) => number): Promise<void> {
    // Calls that outlasted the stop must not be waited for again.
    if (this.stoppedBy !== undefined) return Promise.resolve();
    const counts = { calls: 0, failed: 0 };
    const ended = new Promise<void>((resolve) => (this.#finish = resolve));
    const fill = (limit: number): void => {
      while (this.stoppedBy === undefined && this.#running < limit) start();
      if (this.#running === 0) this.#finish();
    };
    const start = (): void => {
      const startedAt = this.#clock.now();
      this.#running++;
      const end = (outcome: EndedCall['outcome']): void => {
        const now = this.#clock.now();
        this.#running--;
        counts.calls++;
        this.#hasSucceeded ||= outcome === 'success';
        fill(limitAfter({ now, latencyMs: now - startedAt, outcome }));
      };
      const fail = (error: unknown): void => {
        const isRefusal = error instanceof Refusal;
        const isMany = ++counts.failed >= Math.max(FAILURES.calls, FAILURES.share * counts.calls);
        if (this.stoppedBy === undefined && (isRefusal || isMany || !this.#hasSucceeded)) {
          this.harmfulAt = this.#running;
          const why = messageOf(error) || (error as NodeJS.ErrnoException).code;
          this.#stop(`calls ${isRefusal ? 'were refused' : 'failed'} with ${this.#running} at once (${why})`, GRACE_MS);
        }
        end('failure');
      };
      this.#call().then(() => end('success'), fail);
    };
    fill(limitAfter());
    return ended;
  }

  close(): void {
    this.#deadline.clear();
    this.#grace.clear();
  }

  #stop(cause: string, graceMs: number): void {
    this.stoppedBy ??= cause;
    this.#grace.setBy(this.#clock.now() + graceMs, this.#clock.now());
  }
}
