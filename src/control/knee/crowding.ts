import type { Evidence } from '../law.ts';
import type { Estimate, Reading, Views } from './window.ts';

/*
 * Crowding is the share of added concurrency that turns into latency; by Little's law the rest turns into
 * throughput. It is 0 for a downstream with room to spare, 1 for a full one, and above 1 for one that thrashes.
 */

/** The knee: where 10% more concurrency buys under 2% more throughput. */
export const KNEE = 0.82;
/** Crowding under this is a downstream with room to spare. */
export const ROOM = 0.3;
/** How far the typical view of crowding is expected to stray from the mean view. */
const STRAY = 0.3;
/** Calls of constant length would otherwise claim a certainty that no later evidence could move. */
const LEAST_VARIANCE = 1e-5;

/**
 * Crowding between two readings, in both views; `noise` is how much two readings differ with no cause.
 * Nothing if the calls in flight did not follow the limit, since then there was no experiment.
 */
export function slopes(low: Reading, high: Reading, noise?: Views<number>): Views<Estimate> | undefined {
  const intended = Math.log(high.limit / low.limit);
  const span = Math.log(high.inFlight / low.inFlight);
  if (!(intended > 0 && span > intended / 3)) return undefined;
  const slope = (view: keyof Views<unknown>): Estimate => ({
    value: (high[view].value - low[view].value) / span,
    variance: Math.max(high[view].variance + low[view].variance, noise?.[view] ?? 0, LEAST_VARIANCE) / span ** 2,
  });
  return { mean: slope('mean'), typical: slope('typical') };
}

/** The mean decides throughput, so it is believed as far as it is precise; the typical view fills in the rest. */
export function crowding({ mean, typical }: Views<Estimate>): { value: number; error: number } {
  const trust = STRAY ** 2 / (STRAY ** 2 + Math.max(0, mean.variance - typical.variance));
  return {
    value: trust * mean.value + (1 - trust) * typical.value,
    error: trust * Math.sqrt(mean.variance) + (1 - trust) * Math.sqrt(typical.variance),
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
