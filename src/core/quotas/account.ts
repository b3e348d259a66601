import type { Cost } from './quotas.ts';

/** The weight of the latest task in `usual`. */
const LATEST_WEIGHT = 0.2;

/** Absorbs rounding in sums of fractions, and in a timer set for the last answer. */
export const TOLERANCE = 1e-6;

/** What tasks use of one unit. A subclass says where the supply comes from: a `QuotaLedger` here, or a lease from a fleet. */
export abstract class QuotaAccount {
  /** About what a task has given as its cost of late. */
  usual = 0;

  /** Nothing for calls. */
  abstract get unit(): string | undefined;
  abstract charge(amount: number, now: number): void;
  /** Takes back part of what was charged at `chargedAt`. */
  abstract refund(amount: number, chargedAt: number): void;

  amountIn(cost: Cost | undefined): number {
    return this.unit === undefined ? 1 : (cost?.[this.unit] ?? 0);
  }

  start(cost: Cost | undefined, now: number): void {
    const amount = this.amountIn(cost);
    if (amount > 0) this.usual += (this.usual === 0 ? 1 : LATEST_WEIGHT) * (amount - this.usual);
    this.charge(amount, now);
  }
}
