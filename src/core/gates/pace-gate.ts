import type { Explanation, HeldBy } from '../../laws/law.ts';
import { LONGEST_WAIT_MS } from '../quotas/reported-quota.ts';
import type { Verdict } from '../outcomes/classify.ts';
import type { Gate, LaneView, Ticket } from './gate.ts';
import { LastSecond, TOLERANCE_MS } from './last-second.ts';

/** While work waits, starts missed through a late timer or a poll's round trip are made up, this far back. */
const CATCH_UP_MS = 100;

/** A pause that the downstream asked for. */
export interface Hold {
  readonly until: number;
  readonly why: Explanation;
}

/** Spaces starts in time: for a declared `rate`, for the law's pace and for a Retry-After. An idle spell saves up no burst. */
export class PaceGate implements Gate {
  readonly kind = 'time';
  readonly #lane: LaneView;
  #declared = Infinity;
  #advised = Infinity;
  #gapMs = 0;
  #lastStart = -Infinity;
  /** Work has waited, so there may be starts to make up. */
  #isBehind = false;
  /** Making up for missed starts never puts more than the declared rate, rounded up, into any one second. */
  #lastSecond: LastSecond | undefined = undefined;
  #hold: Hold | undefined = undefined;

  constructor(lane: LaneView) {
    this.#lane = lane;
  }

  /** The earliest time for the next start. */
  get dueAt(): number {
    return Math.max(
      this.#lastStart + this.#gapMs,
      this.#hold?.until ?? -Infinity,
      this.#lastSecond?.dueAt ?? -Infinity,
    );
  }

  setRates(declared: number, advised: number): void {
    if (declared === this.#declared && advised === this.#advised) return;
    this.#declared = declared;
    this.#advised = advised;
    this.#gapMs = 1000 / Math.min(declared, advised);
    const most = Math.ceil(declared);
    if (most !== this.#lastSecond?.most) this.#lastSecond = most < Infinity ? new LastSecond(most) : undefined;
    // The wait under way was computed from the old rate.
    if (this.#lane.gates.shut === this) this.#wait(this.#lane.clock.now());
  }

  /** Starts nothing until the verdict's Retry-After has passed. */
  honour({ outcome, retryAfterMs = 0 }: Verdict, now: number): void {
    const bound = retryAfterMs < LONGEST_WAIT_MS ? '' : ' or more, the longest that a lane waits,';
    const reason = `The downstream asked for a pause of ${Math.round(retryAfterMs) / 1000} s${bound} with Retry-After or a reset time.`;
    const boundBy = outcome === 'throttled' ? 'quota' : 'outage';
    this.hold({ until: now + retryAfterMs, why: { boundBy, reason, evidence: { retryAfterMs } } });
  }

  holdAt(now: number): Hold | undefined {
    return this.#hold !== undefined && now < this.#hold.until ? this.#hold : undefined;
  }

  hold({ until, why }: Hold): void {
    this.#hold = { until: Math.max(until, this.#hold?.until ?? until), why };
  }

  endHold(): void {
    this.#hold = undefined;
  }

  admits(ticket: Ticket, now: number): boolean {
    if (ticket.purpose === 'standby') return now >= this.dueAt;
    if (now + TOLERANCE_MS >= this.dueAt) return true;
    this.#isBehind = true;
    this.#wait(now);
    return false;
  }

  take(_ticket: Ticket, now: number): void {
    if (this.#gapMs === 0) return;
    this.#lastStart = this.#isBehind ? Math.max(this.dueAt, now - CATCH_UP_MS) : now;
    this.#lastSecond?.add(now);
  }

  /** A long poll's start was reserved earlier, and happens only when it answers. */
  started(ticket: Ticket, now: number): void {
    if (ticket.purpose === 'standby') this.#lastStart = Math.max(this.#lastStart, now);
  }

  giveBack(_ticket: Ticket, used: boolean): void {
    if (used) return;
    this.#lastStart -= this.#gapMs;
    this.#lastSecond?.removeLast();
  }

  heldBy(now: number): HeldBy {
    return this.#isDeclared(now) ? 'other' : 'pace';
  }

  /** The law explains its own pace. */
  explain(now: number): Explanation | undefined {
    if (!this.#isDeclared(now)) return this.holdAt(now)?.why;
    const rate = this.#declared;
    return { boundBy: 'quota', reason: `Starts are spaced to the declared ${rate} a second.`, evidence: { rate } };
  }

  /** The law's own pace is left out, since it may change at any moment. */
  leastWaitMs(ahead: number, now: number): number {
    const firstAt = this.#isDeclared(now) ? this.dueAt : (this.#hold?.until ?? now);
    return Math.max(0, firstAt - now) + (1000 * ahead) / this.#declared;
  }

  afterWake(): void {
    if (this.#lane.feeder.waiting() === 0) this.#isBehind = false;
  }

  withdraw(): void {
    this.#isBehind = false;
  }

  /** True if the user's rate, and nothing learned, is what spaces starts. */
  #isDeclared(now: number): boolean {
    return this.#declared <= this.#advised && this.#declared < Infinity && this.holdAt(now) === undefined;
  }

  #wait(now: number): void {
    this.#lane.gates.wakeIn(Math.max(0, this.dueAt - now), now);
  }
}
