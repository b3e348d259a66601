import type { Evidence, LawSettings } from '../law.ts';
import { comparison, crowding, KNEE, ROOM, slopes } from './crowding.ts';
import type { Plan } from './step.ts';
import type { Reading } from './window.ts';

/** Where a search starts, and why. */
export interface Lead {
  readonly from: Reading;
  /** The first limit to try, as a multiple of the one in force. */
  readonly factor: number;
  readonly reason: string;
  readonly evidence?: Evidence;
  /** The typical latency that growth may reach. Left out: a little over the lowest that this search sees. */
  readonly tolerated?: number;
}

export interface Finding {
  readonly limit: number;
  /**
   * - `sharp`: latency is flat just below this limit;
   * - `soft`: latency rises all the way up to it;
   * - `unknown`: the work ran out, or another bound held, before any knee was met.
   */
  readonly knee: 'sharp' | 'soft' | 'unknown';
}

/** A little under the knee, so that noise does not end a descent while the downstream is still full. */
const CROWDED = 0.72;
/** Latency within this factor of the lowest counts as flat. */
const FLAT = 1.15;
/** How far above a sharp knee to settle, so that a little noise costs no throughput. */
const HEADROOM = 1.15;
const BLEND = 0.5;

/**
 * Doubles or halves the limit until the knee lies between two neighbours. It runs at its own pace, out of step with
 * the rest of a fleet, where growth always seems to pay because it takes from the others. So it grows only while
 * latency stays flat, and leaves growth that costs latency to the probes.
 */
export function* search(lead: Lead, limit: number, { min, max }: LawSettings): Plan<Finding> {
  let { from: here, factor, reason, evidence } = lead;
  let lowest = here.typical.value;
  /** Crowding on the way up to `here`, and on the way on from it. */
  let below: number | undefined;
  let above: number | undefined;
  for (;;) {
    if (here.limit <= min) below ??= 0;
    if (below !== undefined) {
      const knee = below < ROOM ? 'sharp' : 'soft';
      if (above !== undefined) return { limit: kneeNear(limit, below, above), knee };
      if (limit >= max || (lead.factor < 1 && below > ROOM / 2)) return { limit, knee };
      factor = 2;
    } else if (above !== undefined || limit >= max) {
      factor = Math.min(factor, 1 / 2);
    }
    const growing = factor > 1;
    if (growing ? !here.full : !here.busy) return { limit, knee: 'unknown' };

    const tried = Math.max(min, Math.min(max, Math.round(here.limit * factor)));
    const there = yield { limit: tried, reason, evidence, careful: !growing };
    const [low, high] = growing ? [here, there] : [there, here];
    const found = slopes(low, high);
    // Work that stopped waiting is what a higher limit is for.
    if (!found) return { limit: growing && !there.busy ? tried : limit, knee: there.full ? 'sharp' : 'unknown' };

    const { value } = crowding(found);
    lowest = growing ? Math.min(lowest, there.typical.value) : there.typical.value;
    const error = Math.sqrt(here.typical.variance + there.typical.variance);
    const costly = growing && there.typical.value > (lead.tolerated ?? lowest + Math.log(FLAT)) + error;
    if (costly && lead.tolerated !== undefined && value < ROOM) return { limit, knee: 'sharp' };
    const crowded = costly || value >= CROWDED;
    if (crowded) above = costly && below === undefined ? 1 : value;
    else below = value;
    if (crowded !== growing) [here, limit] = [there, tried];
    factor = 1 / 2;
    reason = crowded
      ? 'The higher of the last two limits added latency, so a lower one is being tried.'
      : 'The higher of the last two limits gave more throughput, so a higher one still is being tried.';
    evidence = comparison(low, high, value);
  }
}

/** Two slopes do not tell a sharp knee from a smooth one, so this goes halfway between where each would lie. */
function kneeNear(limit: number, below: number, above: number): number {
  const [low, high] = [Math.max(0, below), Math.min(1, above)];
  const doublingsIfSharp = 1 - high - low + Math.log2(HEADROOM);
  const doublingsIfSmooth = (high > KNEE ? (KNEE - low) / (high - low) : 1) - 1 / 2;
  return limit * 2 ** (BLEND * doublingsIfSharp + (1 - BLEND) * doublingsIfSmooth);
}
