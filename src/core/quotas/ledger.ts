import { QuotaAccount, TOLERANCE } from './account.ts';
import type { Quota } from './quotas.ts';

/** Uses that came close together. They leave the span with the last of them, so the count errs on the safe side. */
interface Slice {
  readonly from: number;
  to: number;
  amount: number;
}

/** Bounds a ledger's memory at any rate of calls, and leaves at most one part in this many of the quota unused. */
const SLICES = 256;

const NO_SLICES: Slice[] = [];

/** An account that one process keeps by itself, for one quota. */
export abstract class QuotaLedger extends QuotaAccount {
  readonly quota: Quota;
  /** All that tasks have used, and how many they were. */
  spent = 0;
  tasks = 0;

  constructor(quota: Quota) {
    super();
    this.quota = quota;
  }

  get unit(): string | undefined {
    return this.quota.unit;
  }

  /** What counts against the quota now, oldest first. */
  abstract usesAt(now: number): readonly Slice[];
  abstract usedAt(now: number): number;
  /** How long until `amount` has been let through, in parts if it is above the limit. */
  abstract msUntilFits(amount: number, now: number): number;

  /** Goes on from what another ledger has counted. */
  continueFrom(earlier: QuotaLedger | undefined, now: number): this {
    if (earlier === undefined) return this;
    for (const slice of earlier.usesAt(now)) this.add({ ...slice });
    [this.usual, this.spent, this.tasks] = [earlier.usual, earlier.spent, earlier.tasks];
    return this;
  }

  protected add({ to, amount }: Slice): void {
    this.charge(amount, to);
  }
}

/** No span of `perMs` holds more than `limit`. */
export class SlidingLedger extends QuotaLedger {
  #slices = NO_SLICES;
  #total = 0;

  usesAt(now: number): readonly Slice[] {
    const slices = this.#slices;
    const since = now - this.quota.perMs + TOLERANCE;
    for (let first = slices[0]; first !== undefined && first.to <= since; first = slices[0]) {
      slices.shift();
      this.#total = slices.length === 0 ? 0 : this.#total - first.amount;
    }
    return slices;
  }

  usedAt(now: number): number {
    this.usesAt(now);
    return this.#total;
  }

  msUntilFits(amount: number, now: number): number {
    const { limit, perMs } = this.quota;
    const spans = Math.max(0, Math.ceil(amount / limit - TOLERANCE) - 1);
    let excess = this.usedAt(now) + amount - (spans + 1) * limit;
    let roomAt = now;
    for (let index = 0; excess > TOLERANCE && index < this.#slices.length; index++) {
      const slice = this.#slices[index]!;
      [excess, roomAt] = [excess - slice.amount, slice.to + perMs];
    }
    return roomAt - now + spans * perMs;
  }

  charge(amount: number, now: number): void {
    if (amount === 0) return;
    const last = this.usesAt(now).at(-1);
    if (last === undefined || now - last.from >= this.quota.perMs / SLICES)
      return this.add({ from: now, to: now, amount });
    last.to = Math.max(last.to, now);
    last.amount += amount;
    this.#total += amount;
  }

  refund(amount: number, chargedAt: number): void {
    const slice = this.#slices.findLast(({ from }) => from <= chargedAt);
    if (slice === undefined || slice.to < chargedAt) return;
    const back = Math.min(amount, slice.amount);
    slice.amount -= back;
    this.#total -= back;
  }

  protected override add(slice: Slice): void {
    this.#total += slice.amount;
    // A push makes room for 17, and most of a limiter's keys never need two.
    if (this.#slices.length === 0) this.#slices = [slice];
    else this.#slices.push(slice);
  }
}

/** What is used drains away at `limit` in each `perMs`. */
class BucketLedger extends QuotaLedger {
  #level = 0;
  #at = -Infinity;
  /** When the bucket last began to fill. What was charged before that has all drained. */
  #filledFrom = -Infinity;

  usesAt(now: number): readonly Slice[] {
    return this.usedAt(now) > 0 ? [{ from: this.#filledFrom, to: this.#at, amount: this.usedAt(now) }] : NO_SLICES;
  }

  usedAt(now: number): number {
    return Math.max(0, this.#level - (Math.max(0, now - this.#at) * this.quota.limit) / this.quota.perMs);
  }

  msUntilFits(amount: number, now: number): number {
    const excess = this.usedAt(now) + amount - this.quota.limit;
    return excess <= TOLERANCE ? 0 : (excess * this.quota.perMs) / this.quota.limit;
  }

  charge(amount: number, now: number): void {
    const used = this.usedAt(now);
    if (used === 0) this.#filledFrom = now;
    [this.#level, this.#at] = [used + amount, Math.max(this.#at, now)];
  }

  refund(amount: number, chargedAt: number): void {
    if (chargedAt >= this.#filledFrom) this.#level = Math.max(0, this.#level - amount);
  }
}

export const createLedger = (quota: Quota): QuotaLedger =>
  quota.shape === 'bucket' ? new BucketLedger(quota) : new SlidingLedger(quota);
