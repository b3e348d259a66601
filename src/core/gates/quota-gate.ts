import { charge, createLedger, msUntilFits, type QuotaLedger, refund, usedAt } from '../quotas/quota-ledger.ts';
import { FlyballError } from '../../support/errors.ts';
import type { Events } from '../events.ts';
import type { Explanation } from '../../laws/law.ts';
import { checkCost, type Cost, describeQuota, type Quota } from '../quotas/quotas.ts';
import type { QuotaSnapshot } from '../snapshot.ts';
import type { Gate, GateOwner, Ticket } from './gate.ts';
import type { Meter } from './shared-gate.ts';
import { WakeTimer } from './wake-timer.ts';

export interface QuotaOwner extends GateOwner {
  readonly name: string;
  readonly events: Events;
}

interface Account {
  readonly quota: Quota;
  readonly ledger: QuotaLedger;
  /** About what a task has cost of late. */
  usual: number;
}

/** The weight of the latest task in `usual`. */
const LATEST_WEIGHT = 0.2;

const amountOf = (cost: Cost | undefined, { unit }: Quota): number => (unit === undefined ? 1 : (cost?.[unit] ?? 0));

/** Keeps starts within the quotas that the user declared. A task is charged when its handler starts. */
export class QuotaGate implements Gate {
  readonly kind = 'time';
  /** Set if some of the quotas are shared. */
  meter: Meter | undefined = undefined;
  readonly #lane: QuotaOwner;
  readonly #timer: WakeTimer;
  #accounts: readonly Account[] = [];
  #shut: Account | undefined = undefined;
  /** Slots taken whose handlers have not started. Only polls stay so for long, and their cost is not yet known. */
  #reserved = 0;
  #chargedAt = -Infinity;

  constructor(lane: QuotaOwner) {
    this.#lane = lane;
    this.#timer = new WakeTimer(lane);
  }

  /** What was used of a unit still counts, so that a change grants no fresh burst. */
  setQuotas(quotas: readonly Quota[]): void {
    const before = this.#accounts.toSorted((a, b) => b.quota.perMs - a.quota.perMs);
    this.#accounts = quotas.map((quota) => {
      const alike = before.filter((account) => account.quota.unit === quota.unit);
      const earlier = alike.findLast((account) => account.quota.perMs >= quota.perMs) ?? alike[0];
      return { quota, ledger: createLedger(quota.limit, quota.perMs, earlier?.ledger), usual: earlier?.usual ?? 0 };
    });
    this.#shut = undefined;
  }

  snapshot(now: number): QuotaSnapshot[] {
    return this.#accounts.map(({ quota: { unit = 'calls', limit, perMs }, ledger }) => {
      return { source: 'declared', unit, limit, perMs, used: usedAt(ledger, now) };
    });
  }

  /** A task that was charged nothing may yet say what it spent, so every task counts. */
  get inForceUntil(): number {
    return this.#accounts.reduce((latest, { quota }) => Math.max(latest, this.#chargedAt + quota.perMs), -Infinity);
  }

  /** The error for a cost that no wait would make room for. */
  errorFor(cost: Cost | undefined): FlyballError | undefined {
    const { quota } = this.#accounts.find((account) => amountOf(cost, account.quota) > account.quota.limit) ?? {};
    if (quota === undefined) return undefined;
    const message = `A cost of ${amountOf(cost, quota)} ${quota.unit} can never fit the quota of ${describeQuota(quota)}. Split the work, or raise the quota.`;
    return new FlyballError('FLYBALL_COST_TOO_HIGH', message);
  }

  admits({ purpose, cost }: Ticket, now: number): boolean {
    const isPoll = cost === undefined && this.#lane.feeder.fetches;
    let longestMs = 0;
    for (const account of this.#accounts) {
      const { quota, ledger, usual } = account;
      // A poll asks for as many jobs as will probably fit, since the rest would wait on their leases.
      const forPolls = isPoll ? Math.min(usual, quota.limit) * (this.#reserved + 1) : amountOf(cost, quota);
      const waitMs = msUntilFits(ledger, quota.unit === undefined ? this.#reserved + 1 : forPolls, now);
      if (waitMs <= longestMs) continue;
      longestMs = waitMs;
      this.#shut = account;
    }
    if (longestMs === 0) this.#timer.clear();
    // Where polls under way leave no room, look again once the jobs that they bring have left the span.
    else if (purpose !== 'standby') this.#timer.set(Math.min(longestMs, this.#shut?.quota.perMs ?? 0), now);
    return longestMs === 0;
  }

  take(): void {
    this.#reserved++;
  }

  started(): void {
    this.#reserved--;
  }

  giveBack(_ticket: Ticket, used: boolean): void {
    if (!used) this.#reserved--;
  }

  /** Charges a task whose handler is about to start, and returns its `spent`. */
  charge(cost: Cost | undefined): (actual: Cost) => void {
    if (cost !== undefined) this.#checkUnits(cost);
    // The lane's own reading may be a little old, which would shorten the span.
    const chargedAt = (this.#chargedAt = this.#lane.clock.now());
    for (const account of this.#accounts) {
      const amount = amountOf(cost, account.quota);
      charge(account.ledger, amount, chargedAt);
      if (amount > 0) account.usual += (account.usual === 0 ? 1 : LATEST_WEIGHT) * (amount - account.usual);
    }
    this.meter?.charge(cost, chargedAt);
    let charged = cost;
    return (actual) => {
      const known = Object.entries(checkCost('task.spent', actual)).filter(([, amount]) => amount !== undefined);
      const before = charged;
      charged = { ...before, ...Object.fromEntries(known) };
      this.#correct(before, charged, chargedAt);
      this.meter?.correct(before, charged, chargedAt);
    };
  }

  /** Has the lane look again soon, since what waits first, or the room for it, has changed. */
  recheck(): void {
    if (this.#lane.feeder.waiting() > 0) this.#timer.set(0, this.#lane.clock.now());
  }

  /** Only calls are counted here: the cost of those ahead is unknown, and may yet be corrected. */
  leastWaitMs(ahead: number, now: number): number {
    const waits = this.#accounts.map(({ quota: { limit, perMs, unit }, ledger }) =>
      unit === undefined ? msUntilFits(ledger, (ahead % limit) + 1, now) + perMs * Math.floor(ahead / limit) : 0,
    );
    return Math.max(0, ...waits);
  }

  explain(now: number): Explanation | undefined {
    if (this.#shut === undefined) return undefined;
    const { quota, ledger } = this.#shut;
    return {
      boundBy: 'quota',
      reason: `The declared quota of ${describeQuota(quota)} has no room for the next task.`,
      evidence: { used: usedAt(ledger, now), limit: quota.limit, perMs: quota.perMs },
    };
  }

  withdraw(): void {
    this.#timer.clear();
  }

  /** A misspelt unit would leave its quota unkept without a word. */
  #checkUnits(cost: Cost): void {
    const units = this.#accounts.map(({ quota }) => quota.unit);
    const missing = units.find((unit) => unit !== undefined && !(unit in cost));
    const unknown = missing && Object.keys(cost).find((unit) => unit !== 'memoryBytes' && !units.includes(unit));
    if (!unknown) return;
    const { name: lane, events } = this.#lane;
    const message = `A cost on "${lane}" gives ${unknown}, which no quota counts, and leaves out ${missing}. Check the spelling, or give ${missing} as 0.`;
    events.warnSparingly({ code: 'FLYBALL_OPTION_IGNORED', lane, message });
  }

  #correct(before: Cost | undefined, after: Cost, chargedAt: number): void {
    for (const { quota, ledger } of this.#accounts) {
      const more = amountOf(after, quota) - amountOf(before, quota);
      if (more >= 0) charge(ledger, more, (this.#chargedAt = this.#lane.clock.now()));
      else {
        refund(ledger, -more, chargedAt);
        this.recheck();
      }
    }
  }
}
