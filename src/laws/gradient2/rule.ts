// The Gradient2 rule of Netflix's concurrency-limits (https://github.com/Netflix/concurrency-limits), with its constants:
//
//   gradient = clamp(1.5 × baseline / latency, 0.5, 1)
//   limit    ← 0.8 × limit + 0.2 × (gradient × limit + 4)

/** Latency may be this many times the baseline before the gradient falls below 1. */
export const TOLERANCE = 1.5;
/** Calls that the rule lets queue at the downstream; this is what makes it grow. */
export const ALLOWANCE = 4;
const SMOOTHING = 0.2;
const WARM_UP = 10;
const LONG_WINDOW = 600;
const RECOVERY = 0.95;

export function gradientOf(baselineMs: number, latencyMs: number): number {
  return latencyMs <= TOLERANCE * baselineMs ? 1 : Math.max(0.5, (TOLERANCE * baselineMs) / latencyMs);
}

export function nextLimit(limit: number, gradient: number): number {
  return (1 - SMOOTHING) * limit + SMOOTHING * (gradient * limit + ALLOWANCE);
}

/** A limit that is less than half used says nothing about the downstream. */
export const isUsed = (inFlight: number, limit: number): boolean => inFlight >= limit / 2;

/** The long-run average of latency. */
export class Baseline {
  /** Undefined until the first latency is learned. */
  ms: number | undefined;
  #count = 0;

  /** Returns the baseline to compare `latencyMs` with. */
  learn(latencyMs: number): number {
    const weight = ++this.#count <= WARM_UP ? 1 / this.#count : 2 / (LONG_WINDOW + 1);
    const before = this.ms ?? latencyMs;
    const average = before + weight * (latencyMs - before);
    // An average that has absorbed an overload would otherwise take hundreds of updates to forget it.
    this.ms = average > 2 * latencyMs ? average * RECOVERY : average;
    return average;
  }

  /** Takes a latency that an experiment has shown to be within reach. */
  lowerTo(latencyMs: number): void {
    this.ms = Math.min(this.ms ?? latencyMs, latencyMs);
  }
}
