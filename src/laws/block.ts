// The calls that started during one stretch of time at one limit. A call belongs to the block in which it started:
// counting calls as they end would favour the quick ones just after a step up.
import type { Sample } from './law.ts';

/** A finished call. A law's `Sample` is one. */
export type Call = Pick<Sample, 'now' | 'latencyMs' | 'outcome' | 'size'>;

export class Block {
  readonly from: number;
  to = Infinity;
  calls = 0;
  successes = 0;
  /** Time taken by all calls, and by those that succeeded. */
  spentMs = 0;
  successMs = 0;

  constructor(from: number) {
    this.from = from;
  }

  has({ now, latencyMs }: Call): boolean {
    return now - latencyMs >= this.from && now - latencyMs < this.to;
  }

  add({ latencyMs, outcome }: Call): void {
    this.calls++;
    this.spentMs += latencyMs;
    if (outcome !== 'success') return;
    this.successes++;
    this.successMs += latencyMs;
  }
}
