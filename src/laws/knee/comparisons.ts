// The law's memory of latency. It holds differences between readings close in time, so that slow drift cancels out.
import { TUNING } from './constants.ts';
import type { Reading } from './reading.ts';

export interface Comparison {
  /** Logs of two loads. */
  low: number;
  high: number;
  /** Log of the ratio of their latencies, and the variance of its error. */
  rise: number;
  variance: number;
}

/** Nothing, if the loads are too alike to compare. `drift` is the variance of all that changed besides the load. */
export function compare(a: Reading, b: Reading, drift: number): Comparison[] {
  const [low, high] = a.load < b.load ? [a, b] : [b, a];
  if (high.load - low.load < TUNING.sameLoad) return [];
  const variance = TUNING.reuse * (a.variance + b.variance + drift);
  return [{ low: low.load, high: high.load, rise: high.level - low.level, variance }];
}

/** Pools each new comparison with an old one of the same loads, if there is one. */
export function remember(known: Comparison[], recent: readonly Comparison[]): void {
  const isNear = (a: number, b: number): boolean => Math.abs(a - b) < TUNING.sameLoad;
  for (const found of recent) {
    for (const old of known) old.variance /= TUNING.fade;
    const at = known.findIndex(({ low, high }) => isNear(low, found.low) && isNear(high, found.high));
    const [like] = at < 0 ? [] : known.splice(at, 1);
    if (like) {
      const weight = found.variance / (found.variance + like.variance);
      for (const key of ['low', 'high', 'rise'] as const) found[key] += weight * (like[key] - found[key]);
      found.variance *= 1 - weight;
    }
    if (known.push(found) > TUNING.memory) known.shift();
  }
}
