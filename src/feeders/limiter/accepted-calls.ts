import { type CloseReport, Drain, type Lane } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import { FlyballError } from '../../support/errors.ts';

/** Counts down the calls that were submitted by a given time. */
interface Barrier {
  readonly at: number;
  left: number;
  readonly resolve: () => void;
  readonly promise: Promise<void>;
}

/** A limiter, with or without keys. */
export interface CallFeeder {
  readonly lane: Lane;
  /** Rejects the calls that wait, aborts those that run, and counts both. */
  abortAll(error: FlyballError): CloseReport;
}

/** The calls that a limiter has accepted and not yet settled, for those who wait for them: `idle`, a flush, a close. */
export class AcceptedCalls {
  count = 0;
  readonly drain: Drain;
  readonly #feeder: () => CallFeeder;
  /** One for each time asked about. */
  #barriers: Barrier[] | undefined = undefined;

  /** The feeder is made after this. */
  constructor(clock: Clock, feeder: () => CallFeeder) {
    this.#feeder = feeder;
    this.drain = new Drain(clock, {
      // A pause must not make the close wait for ever.
      stop: () => feeder().lane.resume(),
      isDone: () => this.count === 0,
      abort: () => feeder().abortAll(this.closedError()),
      release: () => feeder().lane.close(),
    });
  }

  /** `change` is 1 for a call that is accepted, and -1 for one that has settled. */
  add(submittedAt: number, change: number): void {
    this.count += change;
    if (this.count === 0) this.drain.check();
    if (this.#barriers === undefined) return;
    for (const barrier of this.#barriers) {
      if (submittedAt <= barrier.at && (barrier.left += change) === 0) barrier.resolve();
    }
    const open = this.#barriers.filter(({ left }) => left > 0);
    this.#barriers = open.length > 0 ? open : undefined;
  }

  pause(): void {
    if (!this.drain.hasBegun) this.#feeder().lane.pause();
  }

  idle(): Promise<void> {
    // The last call's own promise may settle a step later, and its caller must hear first.
    return Promise.resolve(this.#settledBy(Infinity)).then();
  }

  /** Only a close flushes, so it too ends a pause. */
  flush(): Promise<void> | undefined {
    const { lane } = this.#feeder();
    lane.resume();
    return this.#settledBy(lane.clock.now());
  }

  closedError(): FlyballError {
    return new FlyballError('FLYBALL_CLOSED', `Lane "${this.#feeder().lane.name}" is closed.`);
  }

  /** Resolves once every call submitted by `at` has settled; nothing if there is none. `at` is now or Infinity. */
  #settledBy(at: number): Promise<void> | undefined {
    if (this.count === 0) return undefined;
    const same = this.#barriers?.find((barrier) => barrier.at === at);
    if (same) return same.promise;
    let resolve = (): void => {};
    const promise = new Promise<void>((given) => (resolve = given));
    (this.#barriers ??= []).push({ at, left: this.count, resolve, promise });
    return promise;
  }
}
