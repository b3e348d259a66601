// What a success cost in one block, and the arithmetic on such costs. Costs and loads are natural logarithms.
import { TUNING } from './constants.ts';

export interface Cost {
  /** Calls in flight. */
  readonly load: number;
  /** The geometric mean of latency, and more for each failure. A straggler cannot sway it. */
  readonly cost: number;
  readonly variance: number;
  /** What the slowest calls add: the mean over the geometric mean. */
  readonly skew: number;
  readonly skewVariance: number;
}

export interface Reading extends Cost {
  readonly limit: number;
  /** Work waited on the law's limit, so a higher one would be used. */
  readonly full: boolean;
  /** Work waited much of the time, on the law's limit or on another. */
  readonly backlogged: boolean;
}

export interface Rise {
  readonly rise: number;
  readonly error: number;
}

/** The weighted sum of independent costs. */
export function combine(costs: readonly Cost[], weights: readonly number[]): Cost {
  const sum = (field: keyof Cost, power: number): number =>
    costs.reduce((total, each, i) => total + weights[i]! ** power * each[field], 0);
  return {
    load: sum('load', 1),
    cost: sum('cost', 1),
    variance: sum('variance', 2),
    skew: sum('skew', 1),
    skewVariance: sum('skewVariance', 2),
  };
}

export const blend = (old: Cost, next: Cost, weight: number): Cost => combine([old, next], [1 - weight, weight]);

/** Throughput follows the mean, so the skew counts too, as far as it is known beside a difference of size `scale`. */
export function riseOf({ cost, variance, skew, skewVariance }: Cost, scale: number): Rise {
  const expected = (TUNING.skewShare * scale) ** 2;
  const trust = expected / (expected + skewVariance);
  return { rise: cost + trust * skew, error: Math.sqrt(variance + trust ** 2 * skewVariance) };
}

export const riseFrom = (from: Cost, to: Cost): Rise => riseOf(combine([from, to], [-1, 1]), Math.LN2);
