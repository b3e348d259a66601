import type { QuotaAccount } from '../quotas/account.ts';
import { createLedger, type QuotaLedger } from '../quotas/ledger.ts';
import { FlyballError } from '../../support/errors.ts';
import type { Explanation } from '../../laws/law.ts';
import { checkCost, type Cost, describeQuota, type Quota } from '../quotas/quotas.ts';
import type { QuotaSnapshot } from '../snapshot.ts';
import type { Gate, LaneView, Ticket } from './gate.ts';

const NO_ACCOUNTS: readonly never[] = [];

/** Keeps starts within the quotas that the user declared. A task is charged when its handler starts. */
export class QuotaGate implements Gate {
  readonly kind = 'time';
  /** Those of shared quotas. They are charged here, and the shared gate asks them. */
  leased: readonly QuotaAccount[] = NO_ACCOUNTS;
  /** Slots taken whose handlers have not started. Only polls stay so for long, and their cost is not yet known. */
  reserved = 0;
  readonly #lane: LaneView;
  #ledgers: readonly QuotaLedger[] = NO_ACCOUNTS;
  #shut: QuotaLedger | undefined = undefined;
  #chargedAt = -Infinity;

  constructor(lane: LaneView) {
    this.#lane = lane;
  }

  /** What was used of a unit still counts, so that a change grants no fresh burst. */
  setQuotas(quotas: readonly Quota[]): void {
    const before = this.#ledgers.toSorted((a, b) => b.quota.perMs - a.quota.perMs);
    this.#ledgers = quotas.map((quota) => {
      const alike = before.filter(({ unit }) => unit === quota.unit);
      const earlier = alike.findLast((ledger) => ledger.quota.perMs >= quota.perMs) ?? alike[0];
      return earlier ? createLedger(quota).continueFrom(earlier, this.#lane.clock.now()) : createLedger(quota);
    });
    this.#shut = undefined;
  }

  snapshot(now: number): QuotaSnapshot[] {
    return this.#ledgers.map((ledger) => {
      const { unit = 'calls', limit, perMs } = ledger.quota;
      return { source: 'declared', unit, limit, perMs, used: ledger.usedAt(now) };
    });
  }

  /** A task that was charged nothing may yet say what it spent, so every task counts. */
  inForceUntil(now: number): number {
    const untilOf = (ledger: QuotaLedger): number =>
      Math.max(this.#chargedAt + ledger.quota.perMs, now + ledger.msUntilFits(ledger.quota.limit, now));
    return this.#ledgers.reduce((latest, ledger) => Math.max(latest, untilOf(ledger)), now);
  }

  /** The error for a cost that no wait would make room for. */
  errorFor(cost: Cost | undefined): FlyballError | undefined {
    const ledger = this.#ledgers.find((each) => each.amountIn(cost) > each.quota.limit);
    if (ledger === undefined) return undefined;
    const message = `A cost of ${ledger.amountIn(cost)} ${ledger.unit} can never fit the quota of ${describeQuota(ledger.quota)}. Split the work, or raise the quota.`;
    return new FlyballError('FLYBALL_COST_TOO_HIGH', message);
  }

  /** The room that a ticket needs. A poll asks for as many jobs as will probably fit, since the rest would wait on their leases. */
  need(account: QuotaAccount, { cost }: Ticket, limit = Infinity): number {
    if (account.unit === undefined) return this.reserved + 1;
    const isPoll = cost === undefined && this.#lane.feeder.fetches;
    return isPoll ? Math.min(account.usual, limit) * (this.reserved + 1) : account.amountIn(cost);
  }

  admits(ticket: Ticket, now: number): boolean {
    let longestMs = 0;
    for (const ledger of this.#ledgers) {
      const waitMs = ledger.msUntilFits(this.need(ledger, ticket, ledger.quota.limit), now);
      if (waitMs > longestMs) [longestMs, this.#shut] = [waitMs, ledger];
    }
    if (longestMs === 0) return true;
    // Where polls under way leave no room, look again once the jobs that they bring have left the span.
    if (ticket.purpose !== 'standby') this.#lane.gates.wakeIn(Math.min(longestMs, this.#shut!.quota.perMs), now);
    return false;
  }

  take(): void {
    this.reserved++;
  }

  started(): void {
    this.reserved--;
  }

  giveBack(_ticket: Ticket, used: boolean): void {
    if (!used) this.reserved--;
  }

  /** Charges a task whose handler is about to start, and returns its `spent`. */
  charge(cost: Cost | undefined): (actual: Cost) => void {
    if (cost !== undefined) this.#checkUnits(cost);
    // The lane's own reading may be a little old, which would shorten the span.
    const chargedAt = (this.#chargedAt = this.#lane.clock.now());
    for (const ledger of this.#ledgers) {
      ledger.start(cost, chargedAt);
      ledger.spent += ledger.amountIn(cost);
      ledger.tasks++;
    }
    for (const account of this.leased) account.start(cost, chargedAt);
    let charged = cost;
    return (actual) => {
      const known = Object.entries(checkCost('task.spent', actual)).filter(([, amount]) => amount !== undefined);
      const before = charged;
      charged = { ...before, ...Object.fromEntries(known) };
      this.#correct(before, charged, chargedAt);
    };
  }

  /** Has the lane look again soon, since what waits first, or the room for it, has changed. */
  recheck(): void {
    if (this.#lane.feeder.waiting() > 0) this.#lane.gates.wakeIn(0, this.#lane.clock.now());
  }

  /** Only calls are counted here: the cost of those ahead is unknown, and may yet be corrected. */
  leastWaitMs(ahead: number, now: number): number {
    return Math.max(0, ...this.#ledgers.map((ledger) => (ledger.unit ? 0 : ledger.msUntilFits(ahead + 1, now))));
  }

  /** The wait behind so many tasks, if they use as much as the earlier ones did on average. */
  likelyWaitMs(ahead: number, now: number): number {
    const waitOf = (ledger: QuotaLedger): number =>
      ledger.msUntilFits(((ahead + 1) * ledger.spent) / ledger.tasks, now);
    return Math.max(0, ...this.#ledgers.filter(({ spent }) => spent > 0).map(waitOf));
  }

  explain(now: number): Explanation | undefined {
    if (this.#shut === undefined) return undefined;
    const { quota } = this.#shut;
    return {
      boundBy: 'quota',
      reason: `The declared quota of ${describeQuota(quota)} has no room for the next task.`,
      evidence: { used: this.#shut.usedAt(now), limit: quota.limit, perMs: quota.perMs },
    };
  }

  /** A misspelt unit would leave its quota unkept without a word. */
  #checkUnits(cost: Cost): void {
    const units = this.#ledgers.map(({ unit }) => unit);
    const missing = units.find((unit) => unit !== undefined && !(unit in cost));
    const unknown = missing && Object.keys(cost).find((unit) => unit !== 'memoryBytes' && !units.includes(unit));
    if (!unknown) return;
    const message = `A cost on "${this.#lane.name}" gives ${unknown}, which no quota counts, and leaves out ${missing}. Check the spelling, or give ${missing} as 0.`;
    this.#lane.warn('FLYBALL_OPTION_IGNORED', message);
  }

  #correct(before: Cost | undefined, after: Cost, chargedAt: number): void {
    const moreOf = (account: QuotaAccount): number => account.amountIn(after) - account.amountIn(before);
    for (const ledger of this.#ledgers) ledger.spent += moreOf(ledger);
    for (const account of [...this.#ledgers, ...this.leased]) {
      const more = moreOf(account);
      if (more > 0) account.charge(more, (this.#chargedAt = this.#lane.clock.now()));
      else if (more < 0) {
        account.refund(-more, chargedAt);
        this.recheck();
      }
    }
  }
}
