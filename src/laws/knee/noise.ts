import { TUNING } from './constants.ts';
import type { Cost } from './reading.ts';

/** Pairs of blocks over which `usualDrift` is taken. */
const DRIFT_PAIRS = 12;

/** How a lane's calls vary, over many blocks. One block has too few calls to tell its own error. */
export class Noise {
  /** The mean for a success, or 0 before the first block. */
  latencyMs = 0;
  /** The variance of one call's latency: of its logarithm, and over the mean. */
  spread = 0;
  meanSpread = 0;
  /** The latency of the call that a slot holds at a moment taken by chance, over the mean latency. */
  tail = 1;
  /** What failures add to `spread`. */
  failureSpread = 0;
  /** The usual `size`, or 0 if none is given. */
  size = 0;
  /** The variance of cost between blocks at one limit, beyond what their calls explain: of late, and as a rule. */
  drift = TUNING.firstDrift ** 2;
  usualDrift = 0;
  #pairs = 0;

  compare(earlier: Cost, later: Cost): void {
    const excess = Math.max(0, (later.cost - earlier.cost) ** 2 - later.variance - earlier.variance);
    // The first block starts into an empty downstream, so it may differ for that reason alone.
    if (this.#pairs++ === 0) return void (this.drift = Math.min(excess, Math.LN2 ** 2));
    this.drift = this.#pairs === 2 ? excess : (this.drift + excess) / 2;
    // One jump is no rule.
    this.usualDrift += (Math.min(excess, TUNING.shift ** 2) - this.usualDrift) / Math.min(DRIFT_PAIRS, this.#pairs);
  }
}
