import { type Crowding, crowding } from './crowding.ts';
import type { Estimate, Views } from './window.ts';

/** Standard errors by which crowding must miss the knee before the limit moves. */
const SIGMAS = 1.1;
/** A noisy verdict would make a large move, and is looked at many times, so it needs this many more per unit of error. */
const CAUTION = 2;
/** The same, for growth where latency is known to rise with the limit already. */
const SOFT_CAUTION = 6;
/** A probe this many standard errors from the earlier ones is of a changed downstream, and they are dropped. */
const CHANGED = 3;
/** The weight that earlier probes keep at each new one. */
const MEMORY = 0.97;
/** Each move that agrees with the last doubles the momentum, up to this. */
const MOST_MOMENTUM = 4;
/** Crowding does not tell how deep a flood is, so a descent that goes on lengthens its stride by this much. */
const DESCENT = 0.1;

function merge(known: Estimate, found: Estimate): Estimate {
  const weight = found.variance / (known.variance / MEMORY + found.variance);
  return { value: weight * known.value + (1 - weight) * found.value, variance: (1 - weight) * found.variance };
}

const agree = (a: Estimate, b: Estimate): boolean =>
  (a.value - b.value) ** 2 <= CHANGED ** 2 * (a.variance + b.variance);

/** Pools probes until they tell which side of the knee the limit is on, and sizes the move. Noise only makes it wait. */
export class Trim {
  readonly #soft: boolean;
  #known: Views<Estimate> | undefined;
  #direction = 0;
  #momentum = 1;

  constructor(soft: boolean) {
    this.#soft = soft;
  }

  /** The pooled crowding, once it is clearly on one side of `knee`. */
  weigh(found: Views<Estimate>, knee: number): Crowding | undefined {
    const known = this.#known;
    const pooled =
      known && agree(known.typical, found.typical)
        ? { mean: merge(known.mean, found.mean), typical: merge(known.typical, found.typical) }
        : found;
    const { value, error } = crowding(pooled);
    const caution = this.#soft && value < knee ? SOFT_CAUTION : CAUTION;
    const clear = Math.abs(value - knee) >= (SIGMAS + caution * error) * error;
    this.#known = clear ? undefined : pooled;
    return clear ? { value, error } : undefined;
  }

  /** As a logarithm: what would put a sharp knee back in its place within the probe, and more while moves agree. */
  move({ value, error }: Crowding, knee: number, swing: number): number {
    const direction = Math.sign(knee - value);
    this.#momentum = direction === this.#direction ? Math.min(MOST_MOMENTUM, 2 * this.#momentum) : 1;
    this.#direction = direction;
    const gap = knee - Math.max(0, Math.min(1.4, value));
    const move = 2 * swing * gap * (1 - error / 2 / Math.abs(knee - value));
    if (direction > 0) return Math.min(1.5 * swing, move * this.#momentum);
    return Math.max(-Math.LN2, move - DESCENT * (this.#momentum - 1));
  }
}
