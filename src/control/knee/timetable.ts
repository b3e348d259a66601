/** A probe holds a lower limit for one beat up to its pivot, and a higher one for one beat after it. */
export interface Appointment {
  /** In monotonic time. */
  readonly pivot: number;
  readonly beatMs: number;
  /**
   * A `long` probe lasts long enough that instances whose clocks are seconds apart still make it together.
   * Where calls are slow every probe is that long, and its kind is `slow`.
   */
  readonly kind: 'quick' | 'long' | 'slow';
  /** False if instances that see a slightly higher latency, and so probe half as often, sit this one out. */
  readonly shared: boolean;
}

/** Two beats in eight are spent probing. */
const SHORTEST_PERIOD_MS = 1024;
const LATENCIES_PER_PERIOD = 14;
const BEATS_PER_PERIOD = 8;
/** One latency to take effect, and the rest to measure. */
const LATENCIES_PER_BEAT = 2.5;
/** The same for every instance, whatever latency it sees. */
export const LONG_PERIOD_MS = 32_768;
const LONG_BEAT_MS = 8192;
/** How far two instances' figures for one downstream's latency may differ. */
const DISAGREEMENT = 1.2;

/** Powers of two, so that every probe of a slower timetable is also on each faster one. */
function periodMs(latencyMs: number): number {
  return 2 ** Math.ceil(Math.log2(Math.max(SHORTEST_PERIOD_MS, LATENCIES_PER_PERIOD * latencyMs)));
}

/** Time enough for a change of limit to show. */
export function beatMs(latencyMs: number): number {
  return Math.max(periodMs(latencyMs) / BEATS_PER_PERIOD, LATENCIES_PER_BEAT * latencyMs);
}

/**
 * Pivots fall on multiples of a period in wall-clock time, so that the instances of a fleet probe together without
 * talking, and each sees what the fleet does to the downstream. The wall clock is read only here: a jump moves one probe.
 */
export function nextProbe(now: number, wall: number, latencyMs: number, longPeriodMs: number): Appointment {
  const [period, beat] = [periodMs(latencyMs), beatMs(latencyMs)];
  const at = Math.ceil((wall + beat) / period) * period;
  const longAt = Math.ceil((wall + LONG_BEAT_MS) / longPeriodMs) * longPeriodMs;
  if (longPeriodMs < Infinity && beat < LONG_BEAT_MS && longAt - LONG_BEAT_MS < at + 2 * beat) {
    return { pivot: now + longAt - wall, beatMs: LONG_BEAT_MS, kind: 'long', shared: true };
  }
  const shared = at % periodMs(DISAGREEMENT * latencyMs) === 0;
  return { pivot: now + at - wall, beatMs: beat, kind: beat < LONG_BEAT_MS ? 'quick' : 'slow', shared };
}
