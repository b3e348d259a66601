import type { Evidence, LawSettings } from '../law.ts';
import { comparison, crowding, KNEE, slopes } from './crowding.ts';
import type { Plan } from './step.ts';
import type { Reading } from './window.ts';

/** Under the knee's own figure, so that noise does not end a descent while the downstream is still full. */
const CROWDED = 0.72;
const HEADROOM = 1.15;
const BLEND = 0.5;

export interface Lead {
  /** Where the search stands. */
  readonly from: Reading;
  /** The first limit to try, as a multiple of that one. */
  readonly factor: number;
  readonly reason: string;
  readonly evidence?: Evidence;
  /** Growth stops where the typical latency passes this. */
  readonly ceiling?: number;
}

/** Doubles or halves the limit until the knee lies between two neighbours, and returns the limit to settle on. */
export function* search(lead: Lead, { min, max }: LawSettings): Plan<number> {
  let { from: here, factor, reason, evidence } = lead;
  let below: number | undefined;
  let above: number | undefined;
  for (;;) {
    if (here.limit <= min) below ??= 0;
    if (here.limit >= max || !here.full) {
      if (below !== undefined && above === undefined) return here.limit;
      if (factor > 1) factor = 0.5;
    }
    if (below !== undefined && above !== undefined) return kneeNear(here.limit, below, above);
    if (above !== undefined) factor = Math.min(factor, 0.5);
    if (below !== undefined) factor = 2;

    const growing = factor > 1;
    const limit = Math.max(min, Math.min(max, Math.round(here.limit * factor)));
    const next = yield { limit, reason, evidence };
    const [low, high] = growing ? [here, next] : [next, here];
    const found = slopes(low, high);
    if (!found) return growing && !next.full ? limit : here.limit;
    const { value } = crowding(found);
    if (growing && next.typical.value > (lead.ceiling ?? Infinity) && value < CROWDED) return here.limit;
    const crowded = value >= CROWDED;
    if (crowded) above = value;
    else below = value;
    if (crowded !== growing) here = next;
    factor = crowded ? 0.5 : 2;
    reason = crowded
      ? 'the higher of the last two limits added latency, not throughput; trying a lower one'
      : 'the higher of the last two limits gave more throughput; trying a higher one';
    evidence = comparison(low, high, value);
  }
}

function kneeNear(limit: number, below: number, above: number): number {
  const [low, high] = [Math.max(0, below), Math.min(1, above)];
  const sharp = 1 - high - low + Math.log2(HEADROOM);
  const smooth = Math.min(1, (KNEE - low) / (high - low)) - 0.5;
  return limit * 2 ** (BLEND * sharp + (1 - BLEND) * smooth);
}
