import type { SharingLane, Ticket } from '../../core/index.ts';
import { LeasedAccount, type SharedQuota } from './leased-account.ts';
import { type CreditRequest, LEASE_MS, type Reply, spell } from './protocol.ts';

export interface Appetite {
  readonly members: number;
  readonly intervalMs: number;
  /** Tasks that could start now, but for the quotas. */
  readonly ready: number;
  readonly retells: boolean;
  readonly leaves: boolean;
}

/** Asks Redis for the credit of a member's accounts. A task needs all its units, so they are asked for together. */
export class Credit {
  /** Redis had no room for our last request. */
  isRefused = false;
  /** What the task that was last refused was short of. */
  shortOf: LeasedAccount | undefined = undefined;
  readonly #lane: SharingLane;
  #accounts: readonly LeasedAccount[] = [];
  #terms = spell({ quotas: [] });
  #isScarce = false;
  #claimedAt = -Infinity;
  /** After this, Redis may have counted the credit as used, and so it is no longer ours. */
  #validUntil = -Infinity;

  constructor(lane: SharingLane) {
    this.#lane = lane;
  }

  get isSplit(): boolean {
    return this.#accounts.some(({ parts }) => parts !== undefined);
  }

  /** Whether tasks wait for credit when there is none. */
  get isNeeded(): boolean {
    return this.#accounts.length > 0 && !this.isSplit;
  }

  setQuotas(quotas: readonly SharedQuota[], now: number): void {
    this.#accounts = [...new Set(quotas.map(({ unit }) => unit))].map((unit) => {
      const account = this.#accounts.find((each) => each.unit === unit) ?? new LeasedAccount(now);
      account.setQuotas(
        quotas.filter((quota) => quota.unit === unit),
        now,
      );
      return account;
    });
    const terms = spell({ quotas });
    if (terms === this.#terms) return;
    [this.#terms, this.shortOf] = [terms, undefined];
    this.#lane.gates.shareQuotas(quotas, this.#accounts);
  }

  admits(ticket: Ticket, now: number): boolean {
    const gate = this.#lane.gates.quotas;
    this.shortOf = undefined;
    if (gate === undefined) return true;
    for (const account of this.#accounts) {
      if (now >= this.#validUntil) account.credit = Math.min(0, account.credit);
      account.need = Math.min(gate.need(account, ticket), ...account.quotas.map(({ limit }) => limit));
      if (!account.covers(account.need, gate.reserved === 0, now)) this.shortOf = account;
    }
    if (this.shortOf === undefined) this.forgetNeed();
    return this.shortOf === undefined;
  }

  /** No task waits for credit, as far as is known. */
  forgetNeed(): void {
    this.shortOf = undefined;
    for (const account of this.#accounts) account.need = 0;
  }

  claims({ members, intervalMs, ready, retells, leaves }: Appetite, now: number): Record<string, CreditRequest> {
    const isShort = this.shortOf !== undefined;
    const reserved = this.#lane.gates.quotas?.reserved ?? 0;
    this.#claimedAt = now;
    const claims = this.#accounts.map((account) => {
      // Until a task has started, the one that waits is the best guess.
      const usual = account.unit === undefined ? 1 : account.usual || account.need;
      const perInterval = Math.min(...account.quotas.map(({ limit, perMs }) => (limit * intervalMs) / perMs));
      // A little in hand spares the next task a round trip, unless another member waits for it.
      const inHand = this.#isScarce ? 0 : Math.floor(perInterval / Math.max(1, members));
      const expected = Math.ceil(Math.max(inHand, account.expected(intervalMs, now), isShort ? ready * usual : 0));
      const want = leaves ? 0 : expected + reserved * usual;
      const keep = account.parts || (isShort && this.isRefused) ? reserved * usual : Math.max(want, account.need);
      const isOurs = !leaves && now < this.#validUntil;
      return [account.unit ?? '', account.claim(isOurs ? keep : 0, want, retells, now)] as const;
    });
    return Object.fromEntries(claims);
  }

  booked({ now, isBooked }: Reply): void {
    for (const account of this.#accounts) account.booked(isBooked ? now : undefined);
  }

  lost(): void {
    for (const account of this.#accounts) account.lost();
  }

  receive({ credit, isScarce }: Reply): void {
    [this.isRefused, this.#isScarce, this.#validUntil] = [credit === undefined, isScarce, this.#claimedAt + LEASE_MS];
    for (const account of this.#accounts) {
      account.parts = undefined;
      account.credit += credit?.[account.unit ?? ''] ?? 0;
    }
  }

  split(members: number, now: number): void {
    for (const account of this.#accounts) account.split(members, now);
  }
}
