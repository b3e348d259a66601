// Notices that cuts are not helping. Under a real quota or cap, a cut to the accepted rate ends the failures. If successes
// and failures go on taking turns after that, the failures are background, whatever their share.
import { TUNING } from './constants.ts';

export interface Futility {
  /** Runs of failures, and accepted calls, since the first began to outweigh the second. */
  bursts: number;
  accepted: number;
  /** The lane's allowance at that time, in calls a second. */
  fromPerSecond: number;
  /** The runs since the accepted rate was last measured, or nothing if it has not been. */
  sinceMeasured: number | undefined;
}

export const noFutility = (): Futility => ({ bursts: 0, accepted: 0, fromPerSecond: 0, sinceMeasured: undefined });

const excessOf = ({ bursts, accepted }: Futility): number => bursts - TUNING.futileShare * accepted;

/** For a failure of a restrained lane, after `gap` accepted calls. `isLeast`: the lane can be cut no further. */
export function isFutile(
  futility: Futility,
  gap: number,
  perSecond: number,
  isLeast: boolean,
  mistakes: number,
): boolean {
  if (gap === 0) return false;
  futility.accepted += gap;
  if (excessOf(futility) <= 0) Object.assign(futility, noFutility(), { fromPerSecond: perSecond });
  futility.bursts++;
  if (futility.sinceMeasured !== undefined) futility.sinceMeasured++;
  const isTested = (futility.sinceMeasured ?? 0) >= TUNING.futileRepeats;
  const isCutDeep = isTested && perSecond < TUNING.futileCut * futility.fromPerSecond;
  return (isLeast || isCutDeep) && excessOf(futility) >= TUNING.futileBursts * TUNING.mistakeFactor ** mistakes;
}
