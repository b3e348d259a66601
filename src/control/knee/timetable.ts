/** A probe holds a lower limit for one beat up to its pivot, and a higher one for one beat after it. */
export interface Appointment {
  /** In monotonic time. */
  readonly pivot: number;
  readonly beatMs: number;
  /** Long enough that instances whose clocks are seconds apart still make it together. */
  readonly long: boolean;
  /** False if instances that see a slightly higher latency, and so probe half as often, sit this one out. */
  readonly shared: boolean;
}

const SHORTEST_PERIOD_MS = 1024;
const LATENCIES_PER_PERIOD = 14;
const BEATS_PER_PERIOD = 8;
const LATENCIES_PER_BEAT = 2.5;
const LONG_PERIOD_MS = 32_768;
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
export function nextProbe(now: number, wall: number, latencyMs: number): Appointment {
  const [period, beat] = [periodMs(latencyMs), beatMs(latencyMs)];
  const [longPeriod, longBeat] = [Math.max(period, LONG_PERIOD_MS), Math.max(beat, LONG_BEAT_MS)];
  const quickAt = Math.ceil((wall + beat) / period) * period;
  const longAt = Math.ceil((wall + longBeat) / longPeriod) * longPeriod;
  const long = longAt - longBeat < quickAt + 2 * beat;
  const at = long ? longAt : quickAt;
  const shared = at % periodMs(DISAGREEMENT * latencyMs) === 0;
  return { pivot: now + at - wall, beatMs: long ? longBeat : beat, long, shared };
}
