import type { Evidence } from '../law.ts';
import type { Estimate, Reading, Views } from './window.ts';

/*
 * Crowding is the share of added concurrency that turns into latency; by Little's law the rest turns into
 * throughput. It is 0 for a downstream with room to spare, 1 for a full one, and above 1 for one that thrashes.
 */

export interface Crowding {
  readonly value: number;
  readonly error: number;
}

/** The knee: where 10% more concurrency buys under 2% more throughput. */
export const KNEE = 0.82;
/** Crowding under this is a downstream with room to spare. */
export const ROOM = 0.3;
/** How far the typical view of crowding is expected to stray from the mean view. */
const STRAY = 0.3;
/** Calls of constant length would otherwise claim a certainty that no later evidence could move. */
const LEAST_VARIANCE = 1e-5;

/** A few more slots cost little, so at a small limit they need buy less. */
export function kneeAt(limit: number): number {
  return KNEE + Math.min(0.06, 0.25 / limit);
}

/**
 * Crowding between two readings, in both views; `noise` is how much two readings differ with no cause.
 * Nothing if the calls in flight did not follow the limit, since then there was no experiment.
 */
export function slopes(low: Reading, high: Reading, noise?: Views<number>): Views<Estimate> | undefined {
  const intended = Math.log(high.limit / low.limit);
  const followed = Math.log(high.inFlight / low.inFlight);
  // Calls that end in batches see few others in flight; slots that are well used and waited for are proof enough.
  const span = followed > intended / 3 ? followed : high.full && high.inFlight > high.limit / 3 ? intended : 0;
  if (!(intended > 0 && span > 0)) return undefined;
  const slope = (view: keyof Views<Estimate>): Estimate => {
    // A window that happened to hold no slow call understates its spread, so the wider one counts for both.
    const spread = Math.max(low[view].variance * low.calls, high[view].variance * high.calls);
    const variance = Math.max(spread / low.calls + spread / high.calls, noise?.[view] ?? 0, LEAST_VARIANCE);
    return { value: (high[view].value - low[view].value) / span, variance: variance / span ** 2 };
  };
  return { mean: slope('mean'), typical: slope('typical') };
}

/** The mean decides throughput, so it is believed as far as it is precise; the typical view fills in the rest. */
export function crowding({ mean, typical }: Views<Estimate>): Crowding {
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
