import type { Explanation } from '../../laws/law.ts';
import type { Lane } from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';

/** After giving up, one call this often is let through as a trial. */
const TRIAL_MS = 1000;

export interface SavedGuard {
  readonly calledAt: number;
  readonly trialAt: number;
}

/** Carries out `giveUpAfterMs`: says when an outage has lasted too long, and which calls go through as trials. */
export class OutageGuard {
  readonly #lane: Lane;
  readonly #afterMs: number;
  readonly #onGiveUp: (now: number) => void;
  #calledAt = -Infinity;
  #trialAt = -Infinity;
  #timerAt = Infinity;
  #cancel: (() => void) | undefined = undefined;

  constructor(lane: Lane, afterMs: number, onGiveUp: (now: number) => void) {
    this.#lane = lane;
    this.#afterMs = afterMs;
    this.#onGiveUp = onGiveUp;
  }

  hasGivenUp(now: number): boolean {
    return now >= this.#dueAt;
  }

  /** A call arrives. Refusals from before a long spell with no calls say nothing of the downstream now. */
  noteCall(now: number, wasIdle: boolean): void {
    const quietMs = now - Math.max(this.#calledAt, this.#lane.outage?.lastAt ?? now);
    if (wasIdle && quietMs > Math.max(this.#afterMs, TRIAL_MS)) this.#lane.outage = undefined;
    this.#calledAt = now;
  }

  isTrialDue(now: number): boolean {
    return now >= this.#trialAt;
  }

  noteTrial(now: number): void {
    this.#trialAt = now + Math.min(TRIAL_MS, this.#afterMs);
  }

  /** Gives up if it is time, or sets the timer for when it will be. Call it when the outage or the waiting changes. */
  review(now: number, anyWaiting: boolean): void {
    const dueAt = anyWaiting ? this.#dueAt : Infinity;
    if (dueAt === this.#timerAt && now < dueAt) return;
    this.#cancel?.();
    [this.#cancel, this.#timerAt] = [undefined, Infinity];
    if (now >= dueAt) return this.#onGiveUp(now);
    if (dueAt === Infinity) return;
    const { clock } = this.#lane;
    this.#timerAt = dueAt;
    this.#cancel = clock.after(dueAt - now, () => this.review(Math.max(dueAt, clock.now()), true), true);
  }

  save(): SavedGuard {
    return { calledAt: this.#calledAt, trialAt: this.#trialAt };
  }

  restore({ calledAt, trialAt }: SavedGuard): void {
    this.#calledAt = calledAt;
    this.#trialAt = trialAt;
  }

  error(now: number): FlyballError {
    return new FlyballError('FLYBALL_OUTAGE', this.#describe(now), { cause: this.#lane.outage?.lastError });
  }

  /** Nothing unless it has given up. */
  explain(now: number): Explanation | undefined {
    if (!this.hasGivenUp(now)) return undefined;
    return { boundBy: 'outage', reason: this.#describe(now), evidence: { giveUpAfterMs: this.#afterMs } };
  }

  #describe(now: number): string {
    const { name, outage } = this.#lane;
    return `${outage?.describe(name, now).replace(/\.$/, '')}. Calls fail at once until a trial call succeeds.`;
  }

  get #dueAt(): number {
    return this.#lane.outage?.reachesAt(this.#afterMs) ?? Infinity;
  }
}
