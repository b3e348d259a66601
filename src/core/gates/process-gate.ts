import type { Explanation } from '../../laws/law.ts';
import type { Mode } from '../../support/mode.ts';
import type { Governor } from '../../capacity/governor.ts';
import { LaneRoom, type Occupant } from '../../capacity/lane-rooms.ts';
import type { ProcessShares } from '../../capacity/process-shares.ts';
import { BudgetGate } from './budget-gate.ts';
import type { Gate, GateOwner, Ticket } from './gate.ts';

type Owner = GateOwner & Occupant & { readonly mode: Mode; readonly share: number };

/** Each task takes one of the slots that the process has room for, and that its lane has earned. */
export class ProcessGate extends BudgetGate {
  declare readonly lane: Owner;
  /** Set for an `enforce` lane. */
  readonly room: LaneRoom | undefined;
  readonly #governor: Governor;
  readonly #shares: ProcessShares;

  constructor(lane: Owner, governor: Governor, shares: ProcessShares) {
    super(lane, shares.budget, 1);
    this.#governor = governor;
    this.#shares = shares;
    this.room = lane.mode === 'enforce' ? new LaneRoom(lane, governor.laneRooms) : undefined;
  }

  get kind(): Gate['kind'] {
    return 'process';
  }

  override get mayPassOn(): boolean {
    return this.budget.hasRoom(0) && (this.room === undefined || this.lane.held <= this.room.slots);
  }

  override admits(ticket: Ticket, now: number): boolean {
    if (this.room?.admits(now) !== false && super.admits(ticket, now)) return true;
    if (ticket.purpose !== 'standby') this.#governor.stir(now);
    return false;
  }

  override started(ticket: Ticket, now: number): void {
    super.started(ticket, now);
    this.room?.enter(now);
  }

  explain(): Explanation {
    if (this.room?.isFull) return this.#shares.explainLaneRoom(this.room.slots);
    return this.#shares.explain(this.lane.share);
  }

  /** A caller's first slot never waits on the process, since the tasks that fill the process may be waiting on it. */
  protected override mayOverdraw({ purpose }: Ticket): boolean {
    return purpose === 'drain' || (this.lane.held === 0 && !this.lane.feeder.fetches);
  }
}
