import { within } from '../../support/within.ts';
import type { Explanation } from '../../laws/law.ts';
import type { Gate, LaneView } from './gate.ts';

const LOADING: Explanation = {
  boundBy: 'paused',
  reason: 'The lane waits a moment for what an earlier run learned.',
  evidence: {},
};

/** Holds a lane's first task while its store is read, and tells of the lane's use, after which it needs saving. */
export class StoreGate implements Gate {
  readonly kind = 'time';
  readonly mayPassOn = true;
  readonly take: () => void;
  readonly giveBack: () => void;
  readonly #lane: LaneView;
  #isOpen = true;

  constructor(lane: LaneView, onUse: () => void) {
    this.#lane = lane;
    this.take = this.giveBack = onUse;
  }

  waitFor(loaded: Promise<void>, mostMs: number): void {
    this.#isOpen = false;
    void within(this.#lane.clock, mostMs, loaded).then(() => {
      this.#isOpen = true;
      this.#lane.wake();
    });
  }

  admits(): boolean {
    return this.#isOpen;
  }

  explain(): Explanation {
    return LOADING;
  }
}
