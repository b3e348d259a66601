import type { Explanation } from '../../laws/law.ts';
import type { FullVerdict } from '../outcomes/classify.ts';
import { RouteTable } from '../quotas/route-table.ts';
import type { AnsweredCall, Gate, LaneView, Ticket } from './gate.ts';
import { ReportedQuotaGate } from './reported-quota-gate.ts';

/** The server chooses the names, so their number needs a bound. */
const MOST_SCOPES = 32;

/** A quota that the server names, and the calls that count against it. */
class QuotaScope {
  starts = 0;
  inFlight = 0;
  held = 0;
  readonly gate: ReportedQuotaGate = new ReportedQuotaGate(this);
  readonly gates: LaneView['gates'];

  constructor(lane: LaneView) {
    this.gates = lane.gates;
  }
}

/** Keeps each route of a host within the quota that its answers name, and within no other. */
export class RouteQuotaGate implements Gate {
  readonly kind = 'time';
  /** By name, the one that was heard of longest ago first. */
  readonly scopes = new Map<string, QuotaScope>();
  /** The ticket that was last refused, and by what. */
  #shut: { readonly ticket: Ticket; readonly gate: ReportedQuotaGate } | undefined = undefined;
  readonly #lane: LaneView;
  readonly #routes = new RouteTable();
  /** The tickets that were counted in a scope, each with its place among the starts there. */
  readonly #counted = new Map<Ticket, { readonly scope: QuotaScope; serial: number }>();

  constructor(lane: LaneView) {
    this.#lane = lane;
  }

  /** Returns true for a refusal that its own quota explains, and which so says nothing of other routes. */
  hear({ ticket, startedAt }: AnsweredCall, verdict: FullVerdict, now: number): boolean {
    const { route = '' } = ticket;
    const name = verdict.quotaName?.replace(/:id$/, () => /\/\d+(?=\/|$)/.exec(route)?.[0] ?? '');
    if (name !== undefined || verdict.outcome === 'success') this.#routes.learn(route, name);
    if (name === undefined) return false;
    const scope = this.scopes.get(name) ?? new QuotaScope(this.#lane);
    this.scopes.delete(name);
    if (this.scopes.size >= MOST_SCOPES) this.scopes.delete(this.scopes.keys().next().value!);
    this.scopes.set(name, scope);

    const counted = this.#counted.get(ticket);
    if (counted?.scope === scope) {
      scope.gate.hear({ serial: counted.serial, startedAt }, verdict, now);
      return verdict.outcome === 'throttled' && verdict.quotas?.some(({ remaining }) => remaining < 1) === true;
    }
    // It started before its route was known, and so before the calls that are counted there now.
    const serial = scope.inFlight === 0 ? ++scope.starts : scope.starts - scope.inFlight;
    scope.inFlight++;
    scope.gate.hear({ serial, startedAt }, verdict, now);
    scope.inFlight--;
    return false;
  }

  admits(ticket: Ticket, now: number): boolean {
    const gate = this.#scopeOf(ticket)?.gate;
    this.#shut = gate?.admits(ticket, now) === false ? { ticket, gate } : undefined;
    return this.#shut === undefined;
  }

  refuserOf(ticket: Ticket | undefined): ReportedQuotaGate | undefined {
    return this.#shut?.ticket === ticket ? this.#shut?.gate : undefined;
  }

  take(ticket: Ticket): void {
    const scope = this.#scopeOf(ticket);
    if (scope === undefined) return;
    this.#counted.set(ticket, { scope, serial: 0 });
    scope.held++;
    scope.gate.take();
  }

  started(ticket: Ticket): void {
    const counted = this.#counted.get(ticket);
    if (counted === undefined) return;
    counted.serial = ++counted.scope.starts;
    counted.scope.inFlight++;
    counted.scope.gate.started();
  }

  giveBack(ticket: Ticket, used: boolean): void {
    const scope = this.#counted.get(ticket)?.scope;
    if (scope === undefined) return;
    this.#counted.delete(ticket);
    scope.held--;
    if (used) scope.inFlight--;
    scope.gate.giveBack(ticket, used);
  }

  explain(now: number): Explanation | undefined {
    return this.#shut?.gate.explain(now);
  }

  #scopeOf({ route }: Ticket): QuotaScope | undefined {
    const name = route && this.#routes.find(route);
    return name ? this.scopes.get(name) : undefined;
  }
}
