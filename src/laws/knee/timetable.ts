// When to probe. Times come from the wall clock, so that instances which share a downstream probe together.
import { TUNING } from './constants.ts';

/** A power of two, so that instances whose latencies differ a little still meet. */
function periodMs(latencyMs: number): number {
  return 2 ** Math.ceil(Math.log2(Math.max(TUNING.shortestPeriodMs, TUNING.latenciesPerPeriod * latencyMs)));
}

export interface ProbeTime {
  /** A probe holds its lower limit for one beat before this moment, and its higher limit for one beat after. */
  readonly pivot: number;
  readonly beatMs: number;
}

export function nextProbe(now: number, wall: number, latencyMs: number, limit: number, spread = 0): ProbeTime {
  const period = periodMs(latencyMs);
  const calls = spread / TUNING.beatPrecision ** 2;
  const forCalls = Math.min(period / 4, Math.max(period / 8, (calls * latencyMs) / limit));
  const beatMs = Math.max(TUNING.latenciesPerBeat * latencyMs, forCalls);
  // It leaves half a beat for a reading at the present limit.
  return { pivot: now + Math.ceil((wall + 1.5 * beatMs) / period) * period - wall, beatMs };
}

/** A probe's step each way, as a factor. A smaller instance steps further, so reads less crowding, and grows. */
export const swingAt = (limit: number): number =>
  Math.exp(Math.min(TUNING.widestSwing, TUNING.swing * limit ** -TUNING.swingPower));
