import type { Evidence } from '../law.ts';
import type { Estimate, Reading } from './window.ts';

/*
 * Crowding is the share of added concurrency that turns into latency; by Little's law the rest turns into
 * throughput. It is 0 for a downstream with room to spare, 1 for a full one, and above 1 for one that thrashes.
 */

/** The knee: where 10% more concurrency buys under 2% more throughput. */
export const KNEE = 0.82;
/** How far the typical call's crowding may be expected to stray from the mean's. */
const STRAY = 0.3;

/** The variances of the differences between two readings. */
export interface Noise {
  readonly mean: number;
  readonly typical: number;
}

/** Both measures of crowding. */
export interface Slopes {
  readonly mean: Estimate;
  readonly typical: Estimate;
}

/** Nothing, if the calls in flight did not follow the limit: then the two readings were no experiment. */
export function slopes(low: Reading, high: Reading, noise?: Noise): Slopes | undefined {
  const span = Math.log(high.inFlight / low.inFlight);
  if (!(span > Math.abs(Math.log(high.limit / low.limit)) / 3) || high.limit <= low.limit) return undefined;
  const slope = (kind: keyof Slopes): Estimate => ({
    value: (high[kind].value - low[kind].value) / span,
    variance: Math.max(high[kind].variance + low[kind].variance, noise?.[kind] ?? 0, 1e-6) / span ** 2,
  });
  return { mean: slope('mean'), typical: slope('typical') };
}

/** The mean decides throughput, so it is believed as far as it is precise; the typical call fills in the rest. */
export function crowding({ mean, typical }: Slopes): Estimate {
  const trust = STRAY ** 2 / (STRAY ** 2 + Math.max(0, mean.variance - typical.variance));
  return {
    value: trust * mean.value + (1 - trust) * typical.value,
    variance: (trust * Math.sqrt(mean.variance) + (1 - trust) * Math.sqrt(typical.variance)) ** 2,
  };
}

export function comparison(low: Reading, high: Reading, value: number): Evidence {
  return {
    lowInFlight: low.inFlight,
    lowLatencyMs: low.latencyMs,
    highInFlight: high.inFlight,
    highLatencyMs: high.latencyMs,
    crowding: value,
  };
}
