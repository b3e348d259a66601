// Keeps a fleet from flooding its downstream when its instances do not probe in step.
//
// One instance of ten that steps up alone sees little crowding, and gains what the other nine lose. So crowding cannot
// be trusted by itself. It is checked against the floor, the lowest latency seen: a rise that our own growth does not
// explain is the doing of others.
import { TUNING } from './constants.ts';
import { earlyBias, type Reading } from './reading.ts';
import { isInControl, type Search } from './search-state.ts';

export interface Sharing {
  /** The crowding that our own steps cause. */
  readonly own: number;
  readonly mayGrow: boolean;
  /** Latency over its floor, as a log. */
  readonly rise: number;
}

/** `fitted` is the crowding by the fitted curves. It also moves the floor, and notes signs of others. */
export function judgeSharing(search: Search, reading: Reading, fitted: number): Sharing {
  const { rest, noise, floor = reading } = search;
  const own = Math.max(0, Math.min(1, fitted + 0.1, rest.crowding ?? 0));
  // The floor may date from before the slowest kind of call had been seen.
  const unseen = floor.early ? Math.max(0, earlyBias(noise.spread) - earlyBias(floor.spread)) : 0;
  const floorVariance = Math.max(
    floor.variance,
    floor.early ? noise.spread / floor.calls + earlyBias(noise.spread) ** 2 : 0,
  );
  const tolerance = TUNING.flat + Math.sqrt(floorVariance + reading.variance / 2 + noise.drift);
  const rise = (rest.usual ?? reading.level) - floor.level - unseen;
  const addedShare = Math.max(0, 1 - Math.exp(floor.load - reading.load));
  const byOthers = rise + Math.log(1 - Math.min(0.9, own) * addedShare);

  if (Math.min(own, fitted) > TUNING.inControl && !isInControl(search)) search.controlled++;
  if (rise < -tolerance) search.floor = reading;
  if (Math.max(byOthers, -rise) > 1.5 * tolerance) search.shared = true;

  const isOutOfStep = search.shared && !isInControl(search);
  const isMinor = own < (isOutOfStep ? TUNING.inControl : TUNING.majority);
  const takesFromOthers = byOthers > tolerance || (isMinor && (isOutOfStep || rise > TUNING.mostRise));
  return {
    own,
    rise,
    mayGrow: (rise <= tolerance && !(search.shared && isMinor && own > TUNING.queueing)) || !takesFromOthers,
  };
}
