import { LEARNED_VERSION, type Lane, type LearnedState, Learning, LIFE_MS } from '../../core/index.ts';
import type { KeyTable } from './key-table.ts';

/** This many of the keys that were last used are handed on to a later run. */
const MOST_LESSONS = 1000;

/** A keyed limiter learns nothing itself, and hands on what its keys have learned. */
export class KeysLearning extends Learning {
  readonly #keys: KeyTable;

  constructor(parent: Lane, keys: KeyTable) {
    super(parent);
    this.#keys = keys;
  }

  protected override describe(): LearnedState {
    const keys = this.#keys
      .all()
      .slice(-MOST_LESSONS)
      .map(({ key, lane }) => {
        const { version: _, ...lesson } = lane.learning.learned();
        return { ...lesson, key };
      });
    return { version: LEARNED_VERSION, at: Math.round(this.lane.clock.wall()), keys };
  }

  protected override resume({ keys = [] }: LearnedState): void {
    for (const { key, ...lesson } of keys) {
      if (Math.abs(this.lane.clock.wall() - lesson.at) >= LIFE_MS) continue;
      // A key's first call may have come while the store was read.
      const known = this.#keys.get(key) ?? this.#keys.addIdle(key);
      known?.lane.learning.recall({ ...lesson, version: LEARNED_VERSION });
    }
  }
}
