import { charge, createLedger, type QuotaLedger, refund, usedAt } from '../../core/index.ts';
import type { Claim } from './protocol.ts';

/** A member asks for credit that would last this many intervals at its present rate. */
const AHEAD_INTERVALS = 3;
/** The weight of the latest task in `usual`. */
const LATEST_WEIGHT = 0.2;
/** Past these, the oldest are dropped. That only leaves a refund unmade. */
const MOST_RECEIPTS = 2048;
const MOST_REFUNDS = 4096;

/** The time at which Redis booked what was charged between two times on our own clock. */
interface Receipt {
  readonly from: number;
  readonly to: number;
  readonly bookedAt: number;
}

/** What a member may use, and has used, of one unit of the shared quotas. */
export class Account {
  /** Set aside for us in Redis, and so ours to use without asking. */
  credit = 0;
  /** What the task that was last refused needed. */
  need = 0;
  /** About what a task has cost of late. */
  usual = 0;
  /** All that we have used, to tell a Redis that has lost it. */
  history: QuotaLedger;
  #untold: QuotaLedger;
  /** In the request under way. */
  #told: QuotaLedger | undefined = undefined;
  #toldAt: number;
  #receipts: Receipt[] = [];
  #refunds: { readonly chargedAt: number; readonly amount: number }[] = [];

  /** `perMs` is the longest window of the unit's quotas. */
  constructor(perMs: number, now: number) {
    this.history = createLedger(Infinity, perMs);
    this.#untold = createLedger(Infinity, perMs);
    this.#toldAt = now;
  }

  /** Another member may bring a quota with a longer window. */
  widen(perMs: number): void {
    if (perMs <= this.history.perMs) return;
    this.history = createLedger(Infinity, perMs, this.history);
    this.#untold = createLedger(Infinity, perMs, this.#untold);
  }

  use(amount: number, now: number): void {
    this.credit -= amount;
    charge(this.history, amount, now);
    charge(this.#untold, amount, now);
  }

  noteCost(amount: number): void {
    if (amount > 0) this.usual += (this.usual === 0 ? 1 : LATEST_WEIGHT) * (amount - this.usual);
  }

  /** It goes back to Redis and not into the credit, since using it later would move its place in the window. */
  giveBack(amount: number, chargedAt: number): void {
    refund(this.history, amount, chargedAt);
    if (this.#refunds.length < MOST_REFUNDS) this.#refunds.push({ chargedAt, amount });
  }

  /** What the next interval or so would use, at the rate since the last request. */
  expected(intervalMs: number, now: number): number {
    return (AHEAD_INTERVALS * intervalMs * usedAt(this.#untold, now)) / Math.max(1, now - this.#toldAt);
  }

  /** Gives up the credit beyond `keep`. */
  claim(keep: number, want: number, retells: boolean, now: number): Claim {
    const told = retells ? createLedger(Infinity, this.history.perMs, this.history) : this.#untold;
    usedAt(told, now);
    [this.#told, this.#toldAt, this.#untold] = [told, now, createLedger(Infinity, told.perMs)];
    this.credit = Math.max(0, Math.min(this.credit, keep));
    if (retells) [this.#receipts, this.#refunds] = [[], []];
    const used = told.slices.map(({ to, amount }) => [Math.floor(now - to), amount] as const);
    return { keep: this.credit, need: this.need, want, used, refunds: this.#takeRefunds() };
  }

  /** `redisNow` is when Redis booked the request. */
  booked(redisNow: number | undefined): void {
    const slices = this.#told?.slices ?? [];
    this.#told = undefined;
    if (redisNow === undefined) return;
    for (const { from, to } of slices) {
      this.#receipts.push({ from, to, bookedAt: redisNow + 1 - Math.floor(this.#toldAt - to) });
    }
    if (this.#receipts.length > MOST_RECEIPTS) this.#receipts = this.#receipts.slice(-MOST_RECEIPTS / 2);
  }

  /** Redis may have booked it all the same. Counting it twice is the safe side. */
  lost(): void {
    const told = this.#told;
    if (told === undefined) return;
    for (const { to, amount } of this.#untold.slices) charge(told, amount, to);
    [this.#untold, this.#told] = [told, undefined];
  }

  #takeRefunds(): Claim['refunds'] {
    const bookedUntil = this.#receipts.at(-1)?.to ?? -Infinity;
    const amounts = new Map<number, number>();
    for (const { chargedAt, amount } of this.#refunds) {
      const receipt = this.#receipts.findLast(({ from }) => from <= chargedAt);
      if (receipt && chargedAt <= receipt.to)
        amounts.set(receipt.bookedAt, (amounts.get(receipt.bookedAt) ?? 0) + amount);
    }
    this.#refunds = this.#refunds.filter(({ chargedAt }) => chargedAt > bookedUntil);
    return [...amounts];
  }
}
