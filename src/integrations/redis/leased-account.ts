import {
  QuotaAccount,
  createLedger,
  type QuotaLedger,
  type Quota,
  SlidingLedger,
  TOLERANCE,
} from '../../core/index.ts';
import type { CreditRequest } from './protocol.ts';

/** A member asks for credit that would last this many intervals at its present rate. */
const AHEAD_INTERVALS = 3;
/** Past these, the oldest are dropped. That only leaves a refund unmade. */
const MOST_RECEIPTS = 2048;
const MOST_REFUNDS = 4096;

/** With what the fleet had used of it, when Redis last said. */
export type SharedQuota = Quota & { readonly used?: number };

/** The time at which Redis booked what was charged between two times on our own clock. */
interface Receipt {
  readonly from: number;
  readonly to: number;
  readonly bookedAt: number;
}

/** An account whose supply is the credit that Redis sets aside for it, in one unit of the shared quotas. */
export class LeasedAccount extends QuotaAccount {
  /** Ours to use without asking. */
  credit = 0;
  /** What the task that was last refused needed. */
  need = 0;
  quotas: readonly SharedQuota[] = [];
  /** Under `split`, an equal part of each quota stands in for the credit while Redis is away. */
  parts: readonly QuotaLedger[] | undefined = undefined;
  /** A task that costs more than a whole part is paid off over several spans. */
  #owedUntil = 0;
  /** All that we have used, to tell a Redis that has lost it. */
  #history!: QuotaLedger;
  #untold!: QuotaLedger;
  /** In the request under way. */
  #told: QuotaLedger | undefined = undefined;
  #toldAt: number;
  #receipts: Receipt[] = [];
  #refunds: { readonly chargedAt: number; readonly amount: number }[] = [];

  constructor(now: number) {
    super();
    this.#toldAt = now;
  }

  get unit(): string | undefined {
    return this.quotas[0]?.unit;
  }

  /** Another member may bring a quota with a longer span. */
  setQuotas(quotas: readonly SharedQuota[], now: number): void {
    const spanOf = (all: readonly Quota[]): number => Math.max(0, ...all.map(({ perMs }) => perMs));
    const span = { limit: Infinity, perMs: spanOf(quotas) };
    if (span.perMs > spanOf(this.quotas)) {
      this.#history = new SlidingLedger(span).continueFrom(this.#history, now);
      this.#untold = new SlidingLedger(span).continueFrom(this.#untold, now);
    }
    this.quotas = quotas;
  }

  /** `isOnly` says that the need is that of one task. */
  covers(need: number, isOnly: boolean, now: number): boolean {
    if (this.parts === undefined || need === 0) return need <= Math.max(0, this.credit) + TOLERANCE;
    const fits = (part: QuotaLedger): boolean =>
      part.msUntilFits(isOnly ? Math.min(need, part.quota.limit) : need, now) === 0;
    return now >= this.#owedUntil && this.parts.every(fits);
  }

  charge(amount: number, now: number): void {
    this.credit -= amount;
    this.#history.charge(amount, now);
    this.#untold.charge(amount, now);
    for (const part of this.parts ?? []) {
      part.charge(amount, now);
      const spans = part.usedAt(now) / part.quota.limit;
      if (spans > 1 + TOLERANCE) this.#owedUntil = Math.max(this.#owedUntil, now + spans * part.quota.perMs);
    }
  }

  /** It goes back to Redis and not into the credit, since using it later would move its place in the span. */
  refund(amount: number, chargedAt: number): void {
    this.#history.refund(amount, chargedAt);
    if (this.#refunds.length < MOST_REFUNDS) this.#refunds.push({ chargedAt, amount });
  }

  split(members: number, now: number): void {
    this.parts ??= this.quotas.map(({ used = 0, ...quota }) => {
      const part = createLedger({ ...quota, limit: quota.limit / members });
      part.charge(used / members, now);
      return part;
    });
  }

  /** What the next interval or so would use, at the rate since the last request. */
  expected(intervalMs: number, now: number): number {
    return (AHEAD_INTERVALS * intervalMs * this.#untold.usedAt(now)) / Math.max(1, now - this.#toldAt);
  }

  /** Gives up the credit beyond `keep`. */
  claim(keep: number, want: number, retells: boolean, now: number): CreditRequest {
    const { quota } = this.#history;
    const told = retells ? new SlidingLedger(quota).continueFrom(this.#history, now) : this.#untold;
    [this.#told, this.#toldAt, this.#untold] = [told, now, new SlidingLedger(quota)];
    this.credit = Math.max(0, Math.min(this.credit, keep));
    if (retells) [this.#receipts, this.#refunds] = [[], []];
    const used = told.usesAt(now).map(({ to, amount }) => [Math.floor(now - to), amount] as const);
    return { keep: this.credit, need: this.need, want, used, refunds: this.#takeRefunds() };
  }

  /** `redisNow` is when Redis booked the request. */
  booked(redisNow: number | undefined): void {
    const uses = this.#told?.usesAt(this.#toldAt) ?? [];
    this.#told = undefined;
    if (redisNow === undefined) return;
    for (const { from, to } of uses) {
      this.#receipts.push({ from, to, bookedAt: redisNow + 1 - Math.floor(this.#toldAt - to) });
    }
    if (this.#receipts.length > MOST_RECEIPTS) this.#receipts = this.#receipts.slice(-MOST_RECEIPTS / 2);
  }

  /** Redis may have booked it all the same. Counting it twice is the safe side. */
  lost(): void {
    const told = this.#told;
    if (told === undefined) return;
    for (const { to, amount } of this.#untold.usesAt(this.#toldAt)) told.charge(amount, to);
    [this.#untold, this.#told] = [told, undefined];
  }

  #takeRefunds(): CreditRequest['refunds'] {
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
