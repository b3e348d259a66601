import type { CapacitySettings } from './capacity-settings.ts';
import type { Holder } from './memory/account.ts';
import type { Ledger } from './memory/ledger.ts';
import { ProcessCapacity } from './process-capacity.ts';
import type { Reading } from './readings/reading.ts';
import { divideCapacity, type SlotsWanted } from './shares.ts';
import { Budget } from '../support/budget.ts';
import type { Explanation } from '../laws/law.ts';
import { sum } from '../support/numbers.ts';
import type { Mode } from '../support/mode.ts';

/** A lane, as the division of capacity sees it. */
export interface Sharer extends Holder {
  readonly feeder: Holder['feeder'] & { readonly fetches: boolean };
  readonly share: number;
  readonly capGate: { readonly innerCalls: number } | undefined;
  slotsWanted(): SlotsWanted;
  setShare(share: number): void;
}

/** Between exact divisions a share moves only by more than this, or bursty backlogs would flood the decisions. */
const NOTABLE_CHANGE = 0.25;

/** Calls are traced to their tasks only under a `maxCapacity`. Otherwise the sign is no more calls than other lanes have tasks. */
function mayBeInner({ feeder, capGate }: Sharer, backlog: number, heldByOthers: number): boolean {
  return !feeder.fetches && ((capGate?.innerCalls ?? 0) > 0 || backlog <= heldByOthers);
}

const percent = (fraction: number): string => `${Math.round(100 * fraction)}%`;

export const describeMemory = ({ heap, memory = 0 }: Reading): string =>
  `Live heap is at ${percent(heap)} of its limit and resident memory at ${percent(memory)}`;

/**
 * The process's capacity and its division, for the lanes of one mode. The `observe` lanes have their own, which
 * refuses nothing, so that they can be advised without changing what `enforce` lanes get.
 */
export class ProcessShares {
  readonly capacity: ProcessCapacity;
  readonly budget: Budget;
  readonly ledger: Ledger;
  /** False until a lane of its mode opens. */
  inUse = false;
  readonly #mode: Mode;
  readonly #maxCapacity: number;

  constructor(mode: Mode, settings: CapacitySettings, ledger: Ledger) {
    this.#mode = mode;
    this.ledger = ledger;
    this.#maxCapacity = settings.maxCapacity;
    this.capacity = new ProcessCapacity(settings);
    this.budget = new Budget(mode === 'enforce' ? this.capacity.slots : Infinity);
  }

  /** Makes room for a new lane's first limit. */
  admit(concurrency: number): void {
    this.inUse = true;
    this.capacity.allow(concurrency);
    this.#resize();
  }

  /** The share of a lane that gets all it wants. In a pause a limiter keeps one slot: a running task may wait on it. */
  openShare(fetches: boolean): number {
    if (this.capacity.paused) return fetches ? 0 : 1;
    return this.#maxCapacity;
  }

  /** Sets the shares of the rivals that are of its mode. */
  divide(rivals: readonly Sharer[], exactly: boolean): void {
    const { slots, paused } = this.capacity;
    // A cut comes before any lane is woken, and a rise after the shares that it is for.
    if (slots < this.budget.size) this.#resize();
    const active = rivals.map((lane) => ({ lane, ...lane.slotsWanted() })).filter(({ wants }) => wants > 0);
    const held = sum(rivals, (lane) => lane.held);
    this.capacity.given = sum(active, ({ lane, wants }) => Math.min(wants, lane.settings.concurrency));
    const shares = divideCapacity(
      slots,
      active.map(({ lane, wants, backlog }) => ({
        wants,
        backlog,
        mayBeInner: mayBeInner(lane, backlog, held - lane.held),
      })),
    );
    const cut = new Map<Sharer, number>();
    active.forEach(({ lane, wants }, index) => {
      const share = shares[index] ?? wants;
      if (share < wants) cut.set(lane, share);
    });
    for (const lane of rivals) {
      if (lane.mode !== this.#mode) continue;
      // The ledger refuses an `observe` lane nothing, so its part shows only in the advice.
      const fit = this.#mode === 'observe' ? this.ledger.accountOf(lane).fit : Infinity;
      const share = Math.min(this.openShare(lane.feeder.fetches), cut.get(lane) ?? Infinity, fit);
      if (exactly || paused || Math.abs(share - lane.share) > NOTABLE_CHANGE * lane.share) lane.setShare(share);
    }
    this.#resize();
  }

  explain(share: number, lane?: Holder): Explanation {
    if (lane && !this.capacity.isFull && share === this.ledger.accountOf(lane).fit) return this.explainLedger(share);
    const { reading, slots: capacity, paused, scarce } = this.capacity;
    const { cpu, heap, memory = 0 } = reading;
    const evidence = { capacity, share: Math.min(share, capacity), cpu, heap, memory };
    if (paused) return { boundBy: 'memory', reason: `${describeMemory(reading)}, so new work is paused.`, evidence };
    const room = `room for ${capacity} tasks, ${evidence.share} of them in this lane`;
    const boundBy = scarce ?? 'share';
    const reasons = {
      memory: `${describeMemory(reading)}, which leaves ${room}.`,
      cpu: `CPU is at ${percent(cpu)}, which leaves ${room}.`,
      share: `The process has ${room}.`,
    };
    return { boundBy, reason: reasons[boundBy], evidence };
  }

  explainLedger(share: number): Explanation {
    const { reading, slots: capacity } = this.capacity;
    const { cpu, heap, memory = 0 } = reading;
    const reason = `${describeMemory(reading)}, and this lane's tasks have so far shown that ${share} of them fit.`;
    return { boundBy: 'memory', reason, evidence: { capacity, share, cpu, heap, memory } };
  }

  #resize(): void {
    if (this.#mode === 'enforce') this.budget.resize(this.capacity.slots);
  }
}
