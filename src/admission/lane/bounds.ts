import type { ProcessShares } from '../process/process-shares.ts';
import type { Explanation } from '../events.ts';
import type { LaneSettings } from './options.ts';
import type { LawRunner } from './law-runner.ts';

/** The four bounds of a lane (law, share, pool, ceiling): which is least, and how to say so. */
export class Bounds {
  /** The process share. */
  share = Infinity;
  readonly #settings: LaneSettings;
  readonly #steering: LawRunner | undefined;
  readonly #allotment: ProcessShares | undefined;

  constructor(settings: LaneSettings, steering: LawRunner | undefined, allotment: ProcessShares | undefined) {
    this.#settings = settings;
    this.#steering = steering;
    this.#allotment = allotment;
  }

  get poolSlots(): number {
    const { pool } = this.#settings;
    return pool ? Math.floor(pool.budget.size / pool.connectionsPerTask) : Infinity;
  }

  /** The limit if the process had room for anything. */
  get wanted(): number {
    return Math.min(this.#steering?.target ?? this.#settings.concurrency, this.poolSlots);
  }

  /** What `enforce` applies and `observe` advises. */
  get adaptive(): number {
    return Math.min(this.wanted, this.share);
  }

  /** What `fixed` and `observe` apply. */
  get fixed(): number {
    return Math.min(this.#settings.concurrency, this.poolSlots);
  }

  /** For fetched work in a drain: the law's target is lifted; memory, pool and ceiling hold. */
  get lifted(): number {
    const capacity = this.#allotment?.capacity;
    return capacity?.paused ? 0 : Math.min(this.#settings.max, this.poolSlots, capacity?.memorySlots ?? Infinity);
  }

  get memoryIsFull(): boolean {
    return this.#allotment?.capacity.isFull ?? false;
  }

  explainAdaptive(): Explanation {
    const steering = this.#steering;
    if (!steering) return this.explainFixed();
    if (this.share < this.wanted) return this.explainShare();
    const { target, advice } = steering;
    const { boundBy = 'downstream', reason, evidence = {} } = advice;
    if (boundBy === 'outage' || boundBy === 'quota') return { boundBy, reason, evidence };
    if (this.poolSlots <= target) return this.explainPool();
    if (target < this.#settings.max) return { boundBy, reason, evidence };
    return {
      boundBy: 'ceiling',
      reason: `The limit has reached maxConcurrency, ${target}.`,
      evidence: { ...evidence, maxConcurrency: target },
    };
  }

  explainFixed(): Explanation {
    const { concurrency } = this.#settings;
    if (this.poolSlots <= concurrency) return this.explainPool();
    return { boundBy: 'ceiling', reason: `The limit is fixed at ${concurrency}.`, evidence: { concurrency } };
  }

  explainShare(): Explanation {
    return this.#allotment?.explain(this.share) ?? this.explainFixed();
  }

  explainPool(): Explanation {
    const { pool } = this.#settings;
    const [budget, reserved] = [pool?.budget.size ?? 0, pool?.budget.used ?? 0];
    return {
      boundBy: 'pool',
      reason: `The pool has ${budget} connections for tasks, enough for ${this.poolSlots} at once over all its lanes.`,
      evidence: { budget, reserved, connectionsPerTask: pool?.connectionsPerTask ?? 0 },
    };
  }

  explainRate(): Explanation {
    const { rate } = this.#settings;
    return { boundBy: 'quota', reason: `Starts are spaced to the declared ${rate} a second.`, evidence: { rate } };
  }
}
