import { KNEE, slopes } from './crowding.ts';
import type { Appointment } from './timetable.ts';
import { type Estimate, type Reading, type Views, Window } from './window.ts';

export interface ProbeResult {
  readonly low: Reading;
  readonly high: Reading;
  readonly slopes: Views<Estimate>;
  /** The higher limit clearly lost throughput. */
  readonly thrashed: boolean;
}

/** The share of a beat, at each end, whose calls do not count: limits take time to act, and clocks differ. */
const MARGIN = 0.2;
/** Crowding above this, in the upper half of a probe, is a clear loss of throughput. */
const THRASHING = 1.3;

/**
 * How far a probe steps each way, as a logarithm. A small limit yields few calls, so it needs a wide step. This also
 * evens out a fleet: all see one change in latency, which a smaller instance divides by a wider step, and so grows.
 */
export function swingAt(limit: number): number {
  return Math.min(0.4, 0.7 * limit ** -0.35);
}

/**
 * The books of one probe. Calls count for the beat in which they started, whenever they finish: counting by finish
 * would credit each beat with the slow calls of the one before, and understate crowding.
 */
export class Probe {
  readonly cohorts: readonly [Window, Window];

  constructor({ pivot, beatMs }: Appointment, latencyMs: number) {
    const head = MARGIN * beatMs;
    // The last calls of a beat run on into the next.
    const tail = Math.max(head, Math.min(2 * head, latencyMs));
    this.cohorts = [new Window(pivot - beatMs + head, pivot - tail), new Window(pivot + head, pivot + beatMs - tail)];
  }

  /** The readings are from before the probe, from its two beats, and from after it. */
  result(
    readings: readonly [Reading, Reading, Reading, Reading],
    noise: Views<number>,
    restNoise: number,
  ): ProbeResult | undefined {
    const [before, down, up, after] = readings;
    if (this.cohorts.some(({ calls }) => calls < 2)) return undefined;
    const low = { ...this.cohorts[0].read(down.now, down.limit), inFlight: down.inFlight };
    const high = { ...this.cohorts[1].read(up.now, up.limit), inFlight: up.inFlight };
    const found = slopes(low, high, noise);
    if (!found) return undefined;

    const middle = (before.typical.value + after.typical.value) / 2;
    const chance = 2 * Math.sqrt(Math.max(restNoise, before.typical.variance / 2 + high.typical.variance));
    const lower = { rise: middle - low.typical.value, span: Math.log(before.limit / low.limit) };
    const upper = { rise: high.typical.value - middle, span: Math.log(high.limit / before.limit) };
    if ([lower, upper].every(({ rise, span }) => rise - chance <= span))
      return { low, high, slopes: found, thrashed: false };

    // Latency outran the limit. Either the downstream thrashes, or a queue has formed: it adds one wait to every call,
    // which is a far larger share of a typical call than of the mean. Taken as a share of the mean, the two differ.
    const scale = Math.exp((low.typical.value + high.typical.value - low.mean.value - high.mean.value) / 2);
    const queued = Math.min(KNEE, lower.span > 0 ? (lower.rise / lower.span + 1) / 2 : 1);
    const value = Math.min(found.typical.value, Math.max(found.typical.value * scale, queued));
    const thrashed = scale * (upper.rise - chance) > THRASHING * upper.span;
    return { low, high, slopes: { ...found, typical: { ...found.typical, value } }, thrashed };
  }
}
