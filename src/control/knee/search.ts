import type { Evidence, LawSettings } from '../law.ts';
import { comparison, crowding, KNEE, kneeAt, ROOM, slopes } from './crowding.ts';
import { REASONS } from './reasons.ts';
import type { Plan } from './step.ts';
import type { Reading } from './window.ts';

/** Where a search starts, and why. */
export interface Lead {
  readonly from: Reading;
  /** The first limit to try, as a multiple of the one in force. */
  readonly factor: number;
  /** Work began to wait, the downstream changed, or probes found room in a downstream that had not. */
  readonly cause: 'demand' | 'change' | 'room';
  readonly reason: string;
  readonly evidence?: Evidence;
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

/** A flood is costly to miss, so a noisy step counts as crowded from this far under the knee. */
const BENEFIT_OF_DOUBT = 0.1;
/** Latency within this factor of the lowest counts as flat. */
const FLAT = 1.15;
/** Readings this short are easily spoilt and cheap to take, so they are taken twice before growth ends. */
const HICCUP_MS = 200;
/** How far above a sharp knee to settle, so that a little noise costs no throughput. */
const HEADROOM = 1.15;

/**
 * Doubles or halves the limit until the knee lies between two neighbours. It runs at its own pace, out of step with
 * the rest of a fleet, where growth always seems to pay because it takes from the others. So it grows only while
 * latency stays flat, within a little of the level `lowest`, and leaves growth that costs latency to the probes.
 */
export function* search(lead: Lead, limit: number, lowest: number, { min, max }: LawSettings): Plan<Finding> {
  let { from: here, reason, evidence } = lead;
  /** Crowding on the way up to `here`, and on the way on from it. */
  let below: number | undefined;
  let above: number | undefined;
  let repeated = false;
  for (;;) {
    const first = below === undefined && above === undefined;
    if (here.limit <= min) below ??= 0;
    if (below !== undefined) {
      const knee = below < ROOM ? 'sharp' : 'soft';
      if (above !== undefined) return { limit: kneeNear(limit, below, above), knee };
      // After a rise in latency, only a cut that changed nothing is a reason to go the other way.
      if (limit >= max || (lead.factor < 1 && here === lead.from && below > ROOM / 2)) return { limit, knee };
    }
    const growing = below !== undefined || (first && lead.factor > 1 && limit < max);
    if (growing ? !here.full : !here.busy) return { limit, knee: 'unknown' };

    const factor = growing ? 2 : Math.min(1 / 2, first ? lead.factor : 1);
    const tried = Math.max(min, Math.min(max, Math.round(here.limit * factor)));
    if (first && !growing && lead.factor > 1) reason = REASONS.probeDown;
    const there = yield { limit: tried, reason, evidence, careful: !growing };
    const [low, high] = growing ? [here, there] : [there, here];
    const found = slopes(low, high);
    if (!found) {
      // Calls in flight did not follow. A higher limit stays unless latency rose: what held them back may give way.
      const harmless = growing && there.typical.value < here.typical.value + Math.log(FLAT * FLAT);
      return { limit: harmless ? tried : limit, knee: !harmless && there.full ? 'sharp' : 'unknown' };
    }

    const { value: measured, error } = crowding(found);
    // Crowding over 1 may be a reading of `here` that came out low, which then also hides crowding below it.
    const hidden = !growing && above !== undefined && above > 1 ? (measured + above - BENEFIT_OF_DOUBT) / 2 : measured;
    const value = Math.max(measured, hidden);
    lowest = growing ? Math.min(lowest, there.typical.value + Math.sqrt(there.typical.variance)) : there.typical.value;
    const chance = Math.sqrt(found.typical.variance) * Math.log(high.limit / low.limit);
    const costly = growing && there.typical.value > lowest + Math.log(FLAT) + chance;
    const crowded = costly || value >= Math.max(KNEE - BENEFIT_OF_DOUBT, kneeAt(high.limit) - error);
    repeated = growing && crowded && !repeated && there.now - here.now < HICCUP_MS;
    if (repeated) {
      here = yield { limit, reason: REASONS.again };
      if (first) lowest = here.typical.value;
      continue;
    }
    if (!crowded) below = value;
    else if (!growing) above = Math.min(1, value);
    else above = below === undefined ? Math.max(1, value) : value;
    if (crowded !== growing) [here, limit] = [there, tried];
    reason = crowded ? REASONS.crowded : REASONS.paid;
    evidence = comparison(low, high, value);
  }
}

/** Two slopes do not tell a sharp knee from a smooth one, so this goes halfway between where each would lie. */
function kneeNear(limit: number, below: number, above: number): number {
  const [low, high, knee] = [Math.max(0, below), Math.min(1, above), kneeAt(limit)];
  // Both slopes are short of the knee, and neither is flat: it lies toward the far end of the upper step.
  if (low > ROOM && high < knee) return limit * 2 ** (3 / 4);
  const doublingsIfSharp = 1 - high - low + Math.log2(HEADROOM);
  const doublingsIfSmooth = (high > knee ? Math.max(0, knee - low) / (high - Math.min(low, KNEE)) : 1) - 1 / 2;
  return limit * 2 ** ((doublingsIfSharp + doublingsIfSmooth) / 2);
}
