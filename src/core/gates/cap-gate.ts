import type { Explanation } from '../../laws/law.ts';
import type { CapacityCap, CapWaiter } from '../../capacity/capacity-cap.ts';
import { BudgetGate } from './budget-gate.ts';
import type { LaneView, Ticket } from './gate.ts';

/** Holds all `enforce` lanes together to `maxCapacity`, which a limiter's first slot would otherwise pass. */
export class CapGate extends BudgetGate implements CapWaiter {
  readonly kind = 'process';
  innerCalls = 0;
  keepsSlot = false;
  readonly #cap: CapacityCap;

  constructor(lane: LaneView, cap: CapacityCap) {
    super(lane, cap.budget, 1);
    this.#cap = cap;
  }

  /** A limiter has taken a call. If a task made it, this returns what to call when it has settled. */
  beginCall(): (() => void) | undefined {
    const caller = this.#cap.beginInnerCall();
    if (caller === undefined) return undefined;
    this.innerCalls++;
    if (this.isInLine) this.#cap.addWaiter(this);
    return () => {
      this.innerCalls--;
      this.#cap.endInnerCall(caller);
    };
  }

  /** An inner call has had to wait, which may have left no task working. */
  wakeIfStalled(): void {
    this.#cap.wakeIfStalled();
    this.lane.wake();
  }

  override admits(ticket: Ticket, now: number): boolean {
    if (super.admits(ticket, now)) return true;
    if (!this.lane.feeder.fetches) this.#cap.addWaiter(this);
    return false;
  }

  /** A lane that has passed the cap gives up its place, or the turn meant for an inner call would be lost on it. */
  override take(ticket: Ticket): void {
    super.take(ticket);
    if (this.isInLine) this.withdraw();
  }

  override giveBack(ticket: Ticket): void {
    this.#cap.favourInnerCall();
    super.giveBack(ticket);
    this.#cap.wakeIfStalled();
  }

  override takeTurn(): void {
    this.#cap.removeWaiter(this);
    super.takeTurn();
  }

  override withdraw(): void {
    this.#cap.removeWaiter(this);
    super.withdraw();
  }

  explain(): Explanation {
    const capacity = this.budget.size;
    return { boundBy: 'share', reason: `The process is at its maxCapacity, ${capacity}.`, evidence: { capacity } };
  }

  protected override mayOverdraw({ purpose }: Ticket): boolean {
    if (purpose === 'drain' || (this.keepsSlot && this.lane.held === 0)) return true;
    return this.innerCalls > 0 && this.#cap.isStalled;
  }
}
