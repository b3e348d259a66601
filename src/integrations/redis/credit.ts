import {
  charge,
  type Cost,
  createLedger,
  type Meter,
  msUntilFits,
  type Quota,
  type QuotaLedger,
  usedAt,
} from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import { Account } from './account.ts';
import type { Claim, Reply } from './protocol.ts';

const CALLS = '';
const TOLERANCE = 1e-6;

const amountOf = (cost: Cost | undefined, unit: string): number => (unit === CALLS ? 1 : (cost?.[unit] ?? 0));

/** A member's part of one quota, while Redis gives no credit. */
interface Part {
  readonly unit: string;
  readonly ledger: QuotaLedger;
  /** A task that costs more than the whole part is paid off over several windows. */
  owedUntil: number;
}

export interface Appetite {
  readonly members: number;
  readonly intervalMs: number;
  /** Tasks that could start now, but for the quotas. */
  readonly ready: number;
  readonly retells: boolean;
  readonly leaves: boolean;
}

/** A member's side of the shared quotas: it starts tasks on credit, and tells Redis what it has used. */
export class Credit implements Meter {
  /** As Redis last gave them, with what the fleet had used. */
  quotas: readonly (Quota & { readonly used?: number })[] = [];
  /** Slots taken whose handlers have not started. */
  reserved = 0;
  /** Redis had no room for our last request. */
  isRefused = false;
  /** The unit that the task which was last refused was short of. */
  shortOf: string | undefined = undefined;
  readonly #clock: Clock;
  readonly #accounts = new Map<string, Account>();
  #isScarce = false;
  #parts: Part[] | undefined = undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isAlone(): boolean {
    return this.#parts !== undefined && this.#parts.length > 0;
  }

  setQuotas(quotas: Credit['quotas'], now: number): void {
    this.quotas = quotas;
    const units = new Set(quotas.map(({ unit = CALLS }) => unit));
    for (const unit of this.#accounts.keys()) if (!units.has(unit)) this.#accounts.delete(unit);
    if (this.shortOf !== undefined && !units.has(this.shortOf)) this.shortOf = undefined;
    for (const unit of units) {
      const perMs = Math.max(...this.#quotasIn(unit).map((quota) => quota.perMs));
      if (this.#accounts.has(unit)) this.#accounts.get(unit)?.widen(perMs);
      else this.#accounts.set(unit, new Account(perMs, now));
    }
  }

  /** A poll's cost is not known yet, so it is taken to be the usual one. */
  admits(cost: Cost | undefined, isPoll: boolean, now: number): boolean {
    this.shortOf = undefined;
    for (const [unit, account] of this.#accounts) {
      const need = this.#needOf(unit, account, cost, isPoll);
      const fits = this.#parts ? this.#fitsPart(unit, need, now) : need <= Math.max(0, account.credit) + TOLERANCE;
      if (!fits) this.shortOf = unit;
    }
    const isShort = this.shortOf !== undefined;
    for (const [unit, account] of this.#accounts)
      account.need = isShort ? this.#needOf(unit, account, cost, isPoll) : 0;
    return !isShort;
  }

  /** No task waits for credit, as far as is known. */
  forgetNeed(): void {
    this.shortOf = undefined;
    for (const account of this.#accounts.values()) account.need = 0;
  }

  charge(cost: Cost | undefined, now: number): void {
    for (const [unit, account] of this.#accounts) {
      account.noteCost(amountOf(cost, unit));
      this.#use(unit, account, amountOf(cost, unit), now);
    }
  }

  correct(before: Cost | undefined, after: Cost, chargedAt: number): void {
    for (const [unit, account] of this.#accounts) {
      const more = amountOf(after, unit) - amountOf(before, unit);
      if (more > 0) this.#use(unit, account, more, this.#clock.now());
      else if (more < 0) account.giveBack(-more, chargedAt);
    }
  }

  claims({ members, intervalMs, ready, retells, leaves }: Appetite, now: number): Record<string, Claim> {
    const isShort = this.shortOf !== undefined;
    const claims = [...this.#accounts].map(([unit, account]) => {
      const usual = unit === CALLS ? 1 : account.usual;
      const perInterval = Math.min(...this.#quotasIn(unit).map(({ limit, perMs }) => (limit * intervalMs) / perMs));
      // A little in hand spares the next task a round trip, unless another member waits for it.
      const inHand = this.#isScarce ? 0 : Math.floor(perInterval / Math.max(1, members));
      const expected = Math.ceil(Math.max(inHand, account.expected(intervalMs, now), isShort ? ready * usual : 0));
      const want = leaves ? 0 : expected + this.reserved * usual;
      const keep = this.#parts || (isShort && this.isRefused) ? this.reserved * usual : Math.max(want, account.need);
      return [unit, account.claim(leaves ? 0 : keep, want, retells, now)] as const;
    });
    return Object.fromEntries(claims);
  }

  booked({ now, isBooked }: Reply): void {
    for (const account of this.#accounts.values()) account.booked(isBooked ? now : undefined);
  }

  lost(): void {
    for (const account of this.#accounts.values()) account.lost();
  }

  receive({ credit, isScarce }: Reply): void {
    [this.isRefused, this.#isScarce, this.#parts] = [credit === undefined, isScarce, undefined];
    for (const [unit, amount] of Object.entries(credit ?? {})) {
      const account = this.#accounts.get(unit);
      if (account) account.credit += amount;
    }
  }

  /** After a lease has run out, Redis counts its credit as used. */
  forfeit(): void {
    for (const account of this.#accounts.values()) account.credit = Math.min(0, account.credit);
  }

  /** Goes on without Redis, on an equal part of each quota and of what the fleet had used of it. */
  goAlone(members: number, now: number): void {
    this.#parts ??= this.quotas.map(({ limit, perMs, unit = CALLS, used = 0 }) => {
      const part = limit / Math.max(1, members);
      const ledger = createLedger(part, perMs);
      charge(ledger, used / Math.max(1, members), now);
      return { unit, ledger, owedUntil: 0 };
    });
  }

  #quotasIn(unit: string): Quota[] {
    return this.quotas.filter((quota) => (quota.unit ?? CALLS) === unit);
  }

  #needOf(unit: string, account: Account, cost: Cost | undefined, isPoll: boolean): number {
    if (unit === CALLS) return this.reserved + 1;
    if (!isPoll) return amountOf(cost, unit);
    return Math.min(account.usual * (this.reserved + 1), ...this.#quotasIn(unit).map(({ limit }) => limit));
  }

  #fitsPart(unit: string, need: number, now: number): boolean {
    return this.#parts!.every(({ unit: its, ledger, owedUntil }) => {
      if (its !== unit || need === 0) return true;
      return (
        now >= owedUntil && msUntilFits(ledger, this.reserved > 0 ? need : Math.min(need, ledger.limit), now) === 0
      );
    });
  }

  #use(unit: string, account: Account, amount: number, now: number): void {
    account.use(amount, now);
    for (const part of this.#parts ?? []) {
      if (part.unit !== unit) continue;
      const { ledger } = part;
      charge(ledger, amount, now);
      const windows = usedAt(ledger, now) / ledger.limit;
      if (windows > 1 + TOLERANCE) part.owedUntil = now + windows * ledger.perMs;
    }
  }
}
