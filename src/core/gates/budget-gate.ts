import type { Budget, Claimant } from '../../support/budget.ts';
import type { Explanation } from '../../laws/law.ts';
import { wakeLater } from '../../support/wakes.ts';
import type { Gate, LaneView, Ticket } from './gate.ts';

/** One lane's use of a budget that it shares with others. Lanes that find no room take turns. */
export abstract class BudgetGate implements Gate, Claimant {
  abstract readonly kind: Gate['kind'];
  previous: Claimant | undefined = undefined;
  next: Claimant | undefined = undefined;
  /** What one task takes. */
  readonly units: number;
  readonly lane: LaneView;
  protected readonly budget: Budget;
  /** Its turn has come, and the units are set aside for its next task. */
  #hasTurn = false;

  constructor(lane: LaneView, budget: Budget, units: number) {
    this.lane = lane;
    this.budget = budget;
    this.units = units;
  }

  abstract explain(): Explanation;

  /** True to admit the ticket although the budget is used up. */
  protected mayOverdraw(_ticket: Ticket): boolean {
    return false;
  }

  get isInLine(): boolean {
    return this.budget.isInLine(this);
  }

  get mayPassOn(): boolean {
    return this.budget.hasRoom(0);
  }

  admits(ticket: Ticket, _now: number): boolean {
    if (ticket.purpose === 'standby') return this.budget.hasStandbyRoom(this.units);
    if (this.#hasTurn || this.budget.hasRoom(this.units) || this.mayOverdraw(ticket)) return true;
    this.budget.joinLine(this);
    return false;
  }

  take(ticket: Ticket): void {
    if (ticket.purpose === 'standby') this.budget.takeStandby(this.units);
    else if (this.#hasTurn) this.#hasTurn = false;
    else this.budget.take(this.units);
  }

  started(ticket: Ticket, _now: number): void {
    if (ticket.purpose === 'standby') this.budget.endStandby(this.units);
  }

  giveBack(ticket: Ticket): void {
    if (ticket.purpose === 'standby') this.budget.endStandby(this.units);
    if (!this.budget.give(this.units)) this.lane.reportAnomaly();
  }

  takeTurn(): void {
    this.#hasTurn = true;
    wakeLater(this.lane);
  }

  /** A turn is kept while the lane waits at a later budget; otherwise turns at the two might never coincide. */
  afterWake(inLaterLine: boolean): void {
    if (!inLaterLine) this.#passTurn();
  }

  withdraw(): void {
    this.budget.leaveLine(this);
    this.#passTurn();
  }

  #passTurn(): void {
    if (!this.#hasTurn) return;
    this.#hasTurn = false;
    this.budget.give(this.units);
  }
}
