import type { Explanation } from '../../laws/law.ts';
import type { PoolLink } from '../pool-link.ts';
import { BudgetGate } from './budget-gate.ts';
import type { LaneView } from './gate.ts';

/** How many tasks the pool has connections for. */
export const poolSlots = (pool: PoolLink | undefined): number =>
  pool ? Math.floor(pool.budget.size / pool.connectionsPerTask) : Infinity;

export function explainPool(pool: PoolLink): Explanation {
  const { size: budget, used: reserved } = pool.budget;
  return {
    boundBy: 'pool',
    reason: `The pool has ${budget} connections for tasks, enough for ${poolSlots(pool)} at once over all its lanes.`,
    evidence: { budget, reserved, connectionsPerTask: pool.connectionsPerTask },
  };
}

/** No task starts without its connections. */
export class PoolGate extends BudgetGate {
  readonly kind = 'shared';
  readonly #pool: PoolLink;

  constructor(lane: LaneView, pool: PoolLink) {
    super(lane, pool.budget, pool.connectionsPerTask);
    this.#pool = pool;
  }

  explain(): Explanation {
    return explainPool(this.#pool);
  }
}
