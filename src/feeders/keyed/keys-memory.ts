import { LaneMemory, LEARNED_VERSION, type LearnedState, type Remembering } from '../../core/index.ts';
import type { KeyTable } from './key-table.ts';

/** A keyed limiter learns nothing itself, and hands on what its keys have learned. */
export class KeysMemory extends LaneMemory {
  readonly #keys: KeyTable;

  constructor(parent: Remembering, keys: KeyTable) {
    super(parent);
    this.#keys = keys;
  }

  protected override describe(): LearnedState {
    const { clock } = this.lane;
    return { version: LEARNED_VERSION, at: Math.round(clock.wall()), keys: this.#keys.lessons(clock) };
  }

  protected override resume({ keys = [] }: LearnedState): void {
    this.#keys.recall(keys, this.lane.clock);
  }
}
