import { crowding, KNEE } from './crowding.ts';
import type { Estimate, Views } from './window.ts';

/** Standard errors by which crowding must miss the knee before the limit moves. */
const Z = 1.1;
const ZS = 3;
/** The weight that earlier probes keep at each new one. */
const MEMORY = 0.97;
const GAIN = 2;
const BOLD = 1.5;
const MOST_MOMENTUM = 4;
const TOP = 1.4;
const SECOND = 2;
const UP = 1.5;
const DOWN = 0.7;
const SHY = 0.5;

function merge(known: Estimate, found: Estimate): Estimate {
  const weight = found.variance / (known.variance / MEMORY + found.variance);
  return { value: weight * known.value + (1 - weight) * found.value, variance: (1 - weight) * found.variance };
}

export interface Verdict {
  readonly value: number;
  readonly error: number;
}

/** Pools probes until they tell which side of the knee the limit is on, and sizes the move. Noise only makes it wait. */
export class Trim {
  /** The last move, as a logarithm. */
  moved = 0;
  #known: Views<Estimate> | undefined;
  #momentum = 1;

  weigh(found: Views<Estimate>, afresh: boolean): Verdict | undefined {
    const known = this.#known;
    const stale =
      !known ||
      (found.typical.value - known.typical.value) ** 2 > 9 * (found.typical.variance + known.typical.variance);
    const pooled =
      stale || afresh ? found : { mean: merge(known.mean, found.mean), typical: merge(known.typical, found.typical) };
    const verdict = crowding(pooled);
    const clear = Math.abs(verdict.value - KNEE) >= (Z + ZS * verdict.error) * verdict.error;
    this.#known = clear ? undefined : pooled;
    return clear ? verdict : undefined;
  }

  /** The move that would put a sharp knee back in its place within the probe; larger while moves agree. */
  move({ value, error }: Verdict, swing: number, long: boolean): number {
    const gap = KNEE - Math.max(0, Math.min(TOP, value));
    this.#momentum =
      gap * this.moved > 0 ? Math.min(MOST_MOMENTUM, SECOND * this.#momentum) : gap < 0 && long ? BOLD : 1;
    const move =
      GAIN *
      (gap < 0 && this.#momentum > 1.6 ? Math.max(swing, 0.25) : swing) *
      this.#momentum *
      gap *
      (1 - (error * SHY) / Math.abs(KNEE - value));
    return Math.max(-DOWN, Math.min(UP * swing, move));
  }
}
