import type { Lane } from '../../core/index.ts';
import type { Explanation } from '../../laws/law.ts';
import { FlyballError } from '../../support/errors.ts';
import { Timer } from '../../support/timer.ts';

/** After giving up, one call this often is let through as a trial. */
const TRIAL_MS = 1000;

interface Guarded {
  readonly lane: Lane;
  readonly calls: number;
  waiting(): number;
  retrying(): number;
  giveUp(error: (calls: number) => FlyballError): void;
}

/** Carries out `giveUpAfterMs`: asks the lane's outage how long it has lasted, and lets trial calls through. */
export class OutageGuard {
  readonly #dispatcher: Guarded;
  readonly #afterMs: number;
  #calledAt = 0;
  #trialAt = 0;
  #timer: Timer | undefined = undefined;

  constructor(dispatcher: Guarded, giveUpAfterMs: number) {
    this.#dispatcher = dispatcher;
    this.#afterMs = giveUpAfterMs;
  }

  hasGivenUp(now: number): boolean {
    return now >= this.#dueAt();
  }

  /** A call arrives. Refusals from before a long spell with no calls say nothing of the downstream now. */
  takesOnlyTrials(now: number): boolean {
    const { lane, calls } = this.#dispatcher;
    if (lane.outage === undefined) return false;
    const quietMs = now - Math.max(this.#calledAt, lane.outage.lastAt);
    if (calls === 0 && quietMs > Math.max(this.#afterMs, TRIAL_MS)) lane.outage = undefined;
    this.#calledAt = now;
    return this.hasGivenUp(now);
  }

  isTrialDue(now: number): boolean {
    return now >= this.#trialAt;
  }

  noteTrial(now: number): void {
    this.#trialAt = now + Math.min(TRIAL_MS, this.#afterMs);
  }

  /** Gives up if it is time, or sets the timer for when it will be. Call it when the outage or the waiting changes. */
  review(now: number): void {
    const dispatcher = this.#dispatcher;
    const dueAt = dispatcher.waiting() + dispatcher.retrying() > 0 ? this.#dueAt() : Infinity;
    if (now < dueAt && dueAt < Infinity) {
      const { clock } = dispatcher.lane;
      return (this.#timer ??= new Timer(clock, () => this.review(clock.now()), true)).setBy(dueAt, now);
    }
    this.#timer?.clear();
    if (now >= dueAt) dispatcher.giveUp((calls) => this.shed(calls, now));
  }

  /** Counts calls as shed, and gives their error. */
  shed(calls: number, now: number): FlyballError {
    const { lane } = this.#dispatcher;
    lane.countShed('outage', calls);
    return new FlyballError('FLYBALL_OUTAGE', this.#describe(now), { cause: lane.outage?.lastError });
  }

  /** Nothing unless it has given up. */
  explain(now: number): Explanation | undefined {
    if (!this.hasGivenUp(now)) return undefined;
    return { boundBy: 'outage', reason: this.#describe(now), evidence: { giveUpAfterMs: this.#afterMs } };
  }

  #describe(now: number): string {
    const { name, outage } = this.#dispatcher.lane;
    return `${outage?.describe(name, now).replace(/\.$/, '')}. Calls fail at once until a trial call succeeds.`;
  }

  #dueAt(): number {
    return this.#dispatcher.lane.outage?.reachesAt(this.#afterMs) ?? Infinity;
  }
}
