import type { HeldBy } from '../../control/law.ts';
import type { Bounds } from './bounds.ts';
import type { Explanation } from '../events.ts';
import type { Feeder } from '../feeder.ts';
import type { Pace } from './pace.ts';

/** What last kept a lane from giving out a slot. */
export type Refusal = 'limit' | 'pace' | 'share' | 'pool';

const NO_DEMAND: Explanation = { boundBy: 'demand', reason: 'No work is waiting.', evidence: {} };

const BEHIND_KEYS: Explanation = {
  boundBy: 'ordering',
  reason: 'Work is waiting, but behind keys that are busy; a higher limit would not help.',
  evidence: {},
};

/** What keeps a lane's next task from starting at this moment, which need not be what sets its limit. */
export class Holdup {
  refusal: Refusal = 'limit';
  readonly #feeder: Feeder;
  readonly #bounds: Bounds;
  readonly #pace: Pace;

  constructor(feeder: Feeder, bounds: Bounds, pace: Pace) {
    this.#feeder = feeder;
    this.#bounds = bounds;
    this.#pace = pace;
  }

  /** For the law. `capped` says that another bound holds the limit under the law's target. */
  heldBy(now: number, capped: boolean): HeldBy {
    if (this.#feeder.waiting() === 0) return this.#feeder.behindKeys?.() ? 'ordering' : 'demand';
    if (this.refusal === 'limit') return capped ? 'other' : 'limit';
    return this.refusal === 'pace' && !this.#pace.isDeclared(now) ? 'pace' : 'other';
  }

  /** For people: by the adaptive bounds or by the fixed ones. */
  explain(now: number, adaptive: boolean): Explanation {
    const bounds = this.#bounds;
    if (adaptive && bounds.memoryIsFull) return bounds.explainShare();
    if (this.#feeder.waiting() === 0) return this.#feeder.behindKeys?.() ? BEHIND_KEYS : NO_DEMAND;
    if (this.refusal === 'pool') return bounds.explainPool();
    if (this.refusal === 'share') return bounds.explainShare();
    if (this.refusal === 'pace' && this.#pace.isDeclared(now)) return bounds.explainRate();
    return this.#pace.explainHold(now) ?? (adaptive ? bounds.explainAdaptive() : bounds.explainFixed());
  }
}
