import type { Explanation, HeldBy } from '../../laws/law.ts';
import { Pacer } from './pacer.ts';
import { LONGEST_WAIT_MS } from '../quotas/reported-quota.ts';
import type { Verdict } from '../outcomes/classify.ts';
import type { Gate, GateOwner, Ticket } from './gate.ts';
import { WakeTimer } from './wake-timer.ts';

/** A pause that the downstream asked for. */
export interface Hold {
  readonly until: number;
  readonly why: Explanation;
}

/** Spaces starts in time: for a declared `rate`, for the law's pace and for a Retry-After. */
export class PaceGate implements Gate {
  readonly kind = 'time';
  readonly #pacer = new Pacer();
  readonly #lane: GateOwner;
  readonly #timer: WakeTimer;
  #declared = Infinity;
  #advised = Infinity;
  #hold: Explanation | undefined = undefined;

  constructor(lane: GateOwner) {
    this.#lane = lane;
    this.#timer = new WakeTimer(lane);
  }

  setRates(declared: number, advised: number): void {
    if (declared === this.#declared && advised === this.#advised) return;
    this.#declared = declared;
    this.#advised = advised;
    this.#pacer.setRate(Math.min(declared, advised), declared);
    // The wait under way was computed from the old rate.
    if (!this.#timer.isSet) return;
    this.#timer.clear();
    this.#wait(this.#lane.clock.now());
  }

  honour({ outcome, retryAfterMs = 0 }: Verdict, now: number): void {
    this.#pacer.holdUntil(now + retryAfterMs);
    const bound = retryAfterMs < LONGEST_WAIT_MS ? '' : ' or more, the longest that a lane waits,';
    this.#hold = {
      boundBy: outcome === 'throttled' ? 'quota' : 'outage',
      reason: `The downstream asked for a pause of ${Math.round(retryAfterMs) / 1000} s${bound} with Retry-After or a reset time.`,
      evidence: { retryAfterMs },
    };
  }

  get inForceUntil(): number {
    return this.#pacer.dueAt;
  }

  holdAt(now: number): Hold | undefined {
    const why = this.explainHold(now);
    return why && { until: this.#pacer.heldUntil, why };
  }

  hold({ until, why }: Hold): void {
    this.#pacer.holdUntil(until);
    this.#hold = why;
  }

  endHold(): void {
    this.#pacer.endHold();
    this.#timer.clear();
  }

  admits(ticket: Ticket, now: number): boolean {
    if (ticket.purpose === 'standby') return now >= this.#pacer.dueAt;
    if (this.#pacer.allows(now)) return true;
    this.#wait(now);
    return false;
  }

  take(_ticket: Ticket, now: number): void {
    this.#pacer.take(now);
  }

  started(ticket: Ticket, now: number): void {
    if (ticket.purpose === 'standby') this.#pacer.startedLate(now);
  }

  giveBack(_ticket: Ticket, used: boolean): void {
    if (!used) this.#pacer.refund();
  }

  heldBy(now: number): HeldBy {
    return this.#isDeclared(now) ? 'other' : 'pace';
  }

  /** The law explains its own pace. */
  explain(now: number): Explanation | undefined {
    if (!this.#isDeclared(now)) return this.explainHold(now);
    const rate = this.#declared;
    return { boundBy: 'quota', reason: `Starts are spaced to the declared ${rate} a second.`, evidence: { rate } };
  }

  explainHold(now: number): Explanation | undefined {
    return this.#pacer.isHeld(now) ? this.#hold : undefined;
  }

  /** The law's own pace is left out, since it may change at any moment. */
  leastWaitMs(ahead: number, now: number): number {
    const firstAt = this.#isDeclared(now) ? this.#pacer.dueAt : this.#pacer.heldUntil;
    return Math.max(0, firstAt - now) + (1000 * ahead) / this.#declared;
  }

  afterWake(): void {
    if (this.#lane.feeder.waiting() === 0) this.#pacer.rest();
  }

  withdraw(): void {
    this.#timer.clear();
    this.#pacer.rest();
  }

  /** True if the user's rate, and nothing learned, is what spaces starts. */
  #isDeclared(now: number): boolean {
    return this.#declared <= this.#advised && this.#declared < Infinity && !this.#pacer.isHeld(now);
  }

  #wait(now: number): void {
    this.#timer.set(Math.max(0, this.#pacer.dueAt - now), now);
  }
}
