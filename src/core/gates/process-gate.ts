import type { Explanation } from '../../laws/law.ts';
import type { Governor } from '../../capacity/governor.ts';
import type { MemoryAccount } from '../../capacity/memory/account.ts';
import type { Ledger } from '../../capacity/memory/ledger.ts';
import type { ProcessShares } from '../../capacity/process-shares.ts';
import { LOOK_MS } from '../../capacity/readings/reading.ts';
import { BudgetGate } from './budget-gate.ts';
import type { LaneView, Ticket } from './gate.ts';

type Owner = LaneView & { readonly share: number };

/** Each task takes one of the slots that the process has room for, and reserves its lane's estimate in the ledger. */
export class ProcessGate extends BudgetGate {
  readonly kind = 'process';
  declare readonly lane: Owner;
  readonly account: MemoryAccount;
  readonly #ledger: Ledger;
  /** An `observe` lane is only advised. */
  readonly #refuses: boolean;
  readonly #governor: Governor;
  readonly #shares: ProcessShares;
  #isShortOfMemory = false;

  constructor(lane: Owner, governor: Governor, shares: ProcessShares) {
    super(lane, shares.budget, 1);
    this.#governor = governor;
    this.#shares = shares;
    this.#ledger = shares.ledger;
    this.account = shares.ledger.accountOf(lane);
    this.#refuses = lane.mode === 'enforce';
  }

  /** The most tasks that memory allows the lane now. */
  get slots(): number {
    return this.#refuses ? this.account.slots : Infinity;
  }

  override get mayPassOn(): boolean {
    return this.budget.hasRoom(0) && (!this.#refuses || this.#ledger.fits(this.account, 0));
  }

  override admits(ticket: Ticket, now: number): boolean {
    const { account, lane } = this;
    // Work that is already fetched need not have earned its slot.
    const mayDrain = ticket.purpose === 'drain' && lane.held < account.fit;
    const fits = this.#ledger.admits(account, now) || !this.#refuses || mayDrain;
    this.#isShortOfMemory = !fits;
    // With no task running, nothing else would keep the process alive until the next look.
    if (!fits && lane.held === 0 && ticket.purpose !== 'standby') lane.gates.wakeIn(LOOK_MS, now);
    if (fits && super.admits(ticket, now)) return true;
    if (ticket.purpose !== 'standby') this.#governor.stir(now);
    return false;
  }

  override take(ticket: Ticket): void {
    super.take(ticket);
    this.#ledger.take(this.account);
  }

  override giveBack(ticket: Ticket, used?: boolean, now = 0): void {
    if (used) this.#governor.ended(now);
    this.#ledger.give(this.account);
    super.giveBack(ticket);
  }

  explain(): Explanation {
    if (this.#isShortOfMemory) return this.#shares.explainLedger(this.lane.held);
    return this.#shares.explain(this.lane.share);
  }

  /** A caller's first slot never waits on the process, since the tasks that fill the process may be waiting on it. */
  protected override mayOverdraw({ purpose }: Ticket): boolean {
    return purpose === 'drain' || (this.lane.held === 0 && !this.lane.feeder.fetches);
  }
}
