import { KNEE, slopes } from './crowding.ts';
import type { Appointment } from './timetable.ts';
import { type Estimate, type Reading, type Views, Window } from './window.ts';

/** The share of a beat, at each end, whose calls do not count: limits take time to act, and clocks differ. */
const MARGIN = 0.2;
const CLIP = 2;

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

  /** `down` and `up` are readings taken in the two beats, and `rest` one from outside them. */
  result(down: Reading, rest: Reading, up: Reading, noise: Views<number>, restNoise: number): Result | undefined {
    if (this.cohorts.some(({ calls }) => calls < 2)) return undefined;
    const low = { ...this.cohorts[0].read(down.now, down.limit), inFlight: down.inFlight };
    const high = { ...this.cohorts[1].read(up.now, up.limit), inFlight: up.inFlight };
    const found = slopes(low, high, noise);
    if (!found) return undefined;
    const chance = CLIP * Math.sqrt(Math.max(restNoise, rest.typical.variance + high.typical.variance));
    const steep = (a: Reading, b: Reading): boolean =>
      b.typical.value - a.typical.value - chance > Math.log(b.limit / a.limit);
    if (!steep(low, rest) && !steep(rest, high)) return { low, high, found, steep: false };
    // A queue adds the same wait to every call, which is a far larger share of a typical call than of the mean.
    const scale = Math.exp((low.typical.value + high.typical.value - low.mean.value - high.mean.value) / 2);
    const lowerHalf =
      rest.limit > low.limit ? (rest.typical.value - low.typical.value) / Math.log(rest.limit / low.limit) : 1;
    const value = Math.max(found.typical.value * scale * SCALE, Math.min(KNEE, (lowerHalf + 1) / 2));
    return {
      low,
      high,
      found: { ...found, typical: { ...found.typical, value: Math.min(value, found.typical.value) } },
      steep: scale > 0.7 && high.typical.value - rest.typical.value - chance > 1.3 * Math.log(high.limit / rest.limit),
    };
  }
}
const SCALE = 1;

export interface Result {
  readonly low: Reading;
  readonly high: Reading;
  readonly found: Views<Estimate>;
  readonly steep: boolean;
}
