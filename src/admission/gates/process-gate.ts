import type { Explanation } from '../events.ts';
import type { Governor } from '../process/governor.ts';
import type { ProcessShares } from '../process/process-shares.ts';
import { BudgetGate } from './budget-gate.ts';
import type { Gate, GateOwner, Ticket } from './gate.ts';

type Owner = GateOwner & { readonly share: number };

/** Each task takes one of the slots that the process has room for. */
export class ProcessGate extends BudgetGate {
  declare readonly lane: Owner;
  readonly #governor: Governor;
  readonly #shares: ProcessShares;

  constructor(lane: Owner, governor: Governor, shares: ProcessShares) {
    super(lane, shares.budget, 1);
    this.#governor = governor;
    this.#shares = shares;
  }

  get kind(): Gate['kind'] {
    return 'process';
  }

  override admits(ticket: Ticket, now: number): boolean {
    if (super.admits(ticket, now)) return true;
    if (ticket.purpose !== 'standby') this.#governor.stir(now);
    return false;
  }

  explain(): Explanation {
    return this.#shares.explain(this.lane.share);
  }

  /** A caller's first slot never waits on the process, since the tasks that fill the process may be waiting on it. */
  protected override mayOverdraw({ purpose }: Ticket): boolean {
    return purpose === 'drain' || (this.lane.held === 0 && !this.lane.feeder.fetches);
  }
}
