import type { Explanation } from '../../laws/law.ts';
import type { CeilingGate } from '../ceilings/ceiling-gate.ts';
import { explainPool, poolSlots } from '../gates/pool-gate.ts';
import type { SharedGate } from '../gates/shared-gate.ts';
import type { Holder } from '../../capacity/memory/account.ts';
import type { ProcessShares } from '../../capacity/process-shares.ts';
import type { LawRunner } from './law-runner.ts';
import type { LaneSettings } from './options.ts';

interface Bounded extends Holder {
  readonly settings: LaneSettings;
  readonly law: LawRunner | undefined;
  readonly gates: { readonly shared: SharedGate | undefined; readonly ceilings: readonly CeilingGate[] };
}

/** A lane's limit is the least of its bounds (law, share, pool, `keepUnder`, ceiling). This says which, and explains it. */
export class LimitBounds {
  /** The process share. */
  share = Infinity;
  /** The division of the process that it takes part in, unless it is `fixed`. */
  shares: ProcessShares | undefined = undefined;
  /** The number that `compare` runs for now, in place of the lane's own. */
  tried: number | undefined = undefined;
  readonly #lane: Bounded;

  constructor(lane: Bounded) {
    this.#lane = lane;
  }

  /** The limit if the process had room for anything. */
  get wanted(): number {
    return Math.min(this.tried ?? this.#lane.law?.target ?? this.#lane.settings.concurrency, this.#outerSlots());
  }

  /** The same, with the law's probes and back-offs left out. */
  get settled(): number {
    return Math.min(this.#lane.law?.settled ?? this.#lane.settings.concurrency, this.#outerSlots());
  }

  /** What `enforce` applies and `observe` advises. */
  get adaptive(): number {
    return Math.min(this.wanted, this.share);
  }

  /** What `fixed` and `observe` apply. */
  get fixed(): number {
    return Math.min(this.tried ?? this.#lane.settings.concurrency, this.#outerSlots());
  }

  /** The most slots of a shared limit that it has a use for. One beyond the process share lets that grow. */
  get usable(): number {
    const { mode, max, pool } = this.#lane.settings;
    return mode === 'enforce' ? Math.min(max, poolSlots(pool), this.share + 1) : this.fixed;
  }

  /** For fetched work in a drain: the law's target is lifted; memory, pool and ceiling hold. */
  get lifted(): number {
    const { max } = this.#lane.settings;
    const capacity = this.shares?.capacity;
    return capacity?.paused ? 0 : Math.min(max, this.#outerSlots(), capacity?.isFull ? 1 : Infinity);
  }

  explainFullMemory(): Explanation | undefined {
    return this.shares?.capacity.isFull ? this.shares.explain(this.share) : undefined;
  }

  explainAdaptive(): Explanation {
    if (!this.#lane.law || !this.shares) return this.explainFixed();
    if (this.share < this.wanted) return this.shares.explain(this.share, this.#lane);
    const { max, pool } = this.#lane.settings;
    const { target, advice } = this.#lane.law;
    const byOperator = this.#explainOperators(target);
    if (byOperator) return byOperator;
    const { boundBy = 'downstream', reason, evidence = {} } = advice;
    if (boundBy === 'outage' || boundBy === 'quota') return { boundBy, reason, evidence };
    if (pool && poolSlots(pool) <= target) return explainPool(pool);
    const { shared } = this.#lane.gates;
    if (target < max && shared && this.#lane.settings.mode === 'enforce') return shared.explainShare();
    if (target < max) return { boundBy, reason, evidence };
    return {
      boundBy: 'ceiling',
      reason: `The limit has reached maxConcurrency, ${target}.`,
      evidence: { ...evidence, maxConcurrency: target },
    };
  }

  explainFixed(): Explanation {
    const { concurrency, pool } = this.#lane.settings;
    const byOperator = this.#explainOperators(concurrency);
    if (byOperator) return byOperator;
    if (pool && poolSlots(pool) <= concurrency) return explainPool(pool);
    return { boundBy: 'ceiling', reason: `The limit is fixed at ${concurrency}.`, evidence: { concurrency } };
  }

  /** What the pool and the `keepUnder` readings allow. */
  #outerSlots(): number {
    const { settings, gates } = this.#lane;
    return gates.ceilings.reduce((least, { slots }) => Math.min(least, slots), poolSlots(settings.pool));
  }

  /** Nothing unless a `keepUnder` reading or a comparison takes the place of the lane's `own` limit. */
  #explainOperators(own: number): Explanation | undefined {
    const { tried } = this;
    const ceiling = this.#lane.gates.ceilings.find(
      ({ slots }) => slots === this.#outerSlots() && slots < (tried ?? own),
    );
    if (ceiling !== undefined || tried === undefined) return ceiling?.explain();
    return { boundBy: 'ceiling', reason: `A comparison is trying a fixed ${tried}.`, evidence: { concurrency: tried } };
  }
}
