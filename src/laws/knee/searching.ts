// The search's first two states, which move in big steps.
//
//   opening    the first calls were far faster than the next   -> searching, downward
//              latency is far above what it was known to be    -> searching, downward
//              latency is as it was known to be                -> holding, at the limit that it was known for
//              work waits                                      -> searching, upward
//              otherwise                                       -> holding
//   searching  latency is still flat, and work waits           -> searching, a step higher
//              even the lowest limit tried may be too high     -> searching, a step lower
//              otherwise                                       -> holding, at the best limit so far
import type { LawSettings, Sample } from '../law.ts';
import { compare, remember } from './comparisons.ts';
import { TUNING } from './constants.ts';
import { FOREVER, leastCrowding, type Reading, spreadOf } from './reading.ts';
import {
  fitAt,
  isInControl,
  isSurprising,
  loadAt,
  type Search,
  searchDown,
  settle,
  startSearch,
  tryLimit,
} from './search-state.ts';

/** True once a step has been measured well enough. */
export function hasEnoughCalls(search: Search, now: number, inFlight: number, settings: LawSettings): boolean {
  const { state, tally, noise, rest } = search;
  const { calls, sumMs } = tally;
  if (calls < Math.max(TUNING.fewestCalls, TUNING.alikeTurnover * inFlight)) return false;
  if (calls < TUNING.leastTurnover * inFlight && !isPlainlyFlat(search, settings)) return false;
  const from = state === 'opening' ? rest.until : tally.from;
  if (now - from < Math.min(TUNING.shortestStepMs, (4 * sumMs) / calls)) return false;
  const isPrecise = Math.max(noise.spread / 2, spreadOf(tally)) / calls <= TUNING.precision ** 2;
  return isPrecise || calls >= Math.max(TUNING.enoughCalls, TUNING.mostTurnovers * inFlight);
}

/** True if all the calls that a step added have ended, and each took as long as calls do with no crowding. */
function isPlainlyFlat({ state, tally, noise, floor }: Search, { runningSince }: LawSettings): boolean {
  if (state !== 'searching' || Math.max(noise.spread, spreadOf(tally)) > TUNING.sameLoad ** 2) return false;
  if (floor === undefined || tally.y / tally.calls > floor.level + TUNING.sameLoad) return false;
  // Added calls start a little after the step, and the one that is being recorded still counts as running.
  return (runningSince?.(tally.from + TUNING.beatHead * floor.latencyMs) ?? 0) <= 1;
}

/** A lane's first calls start beside few others, and so show a flood without an experiment. */
export function isBornFlooded({ tally, rest }: Search, { inFlight }: Sample): boolean {
  if (rest.usual !== undefined) return false;
  // Unless the limit sets the load, a slow call is itself the reason why more are in flight when it ends.
  if (tally.calls < TUNING.fewestCalls || tally.full < tally.calls) return false;
  // The calls that end first are also those that happened to be fast.
  return leastCrowding(tally, tally.calls < inFlight ? TUNING.floodedErrors : 1) > TUNING.floodedCrowding;
}

export function leaveFlood(search: Search, first: Reading, now: number): void {
  // The reading is of the first few calls. This guesses what it would be of all, with an error of a fifth.
  const load = Math.log(first.limit);
  const flooded = { ...first, load, level: first.level + load - first.load, variance: first.variance + 0.2 ** 2 };
  startSearch(search, flooded, Math.min(1 / TUNING.stride, Math.exp(first.load - load)), 'bornFlooded', now);
}

export function leaveOpening(search: Search, reading: Reading, now: number, { max, wall }: LawSettings): void {
  // An earlier run, or the time before a hang, may have left the latency to expect.
  const { usual } = search.rest;
  const off = reading.level - (usual ?? reading.level);
  if (reading.backlogged && isSurprising(search, reading, Math.max(0, off)))
    return searchDown(search, reading, off, now);
  const isAsKnown = usual !== undefined && !isSurprising(search, reading, off);
  if (!isAsKnown && reading.full && search.limit < max)
    return startSearch(search, reading, TUNING.stride, 'waiting', now);
  // That is as good as one probe in control, and no better, since a whole fleet may have restarted.
  if (isAsKnown) [search.floor, search.explored, search.controlled] = [reading, true, Math.max(1, search.controlled)];
  settle(search, isAsKnown ? search.expected : search.centre, isAsKnown ? 'atKnee' : 'noKnee', now, wall());
}

export function takeStep(search: Search, reading: Reading, now: number, { min, max, wall }: LawSettings): void {
  const { range, noise, last = reading, floor = reading } = search;
  const { limit, level, variance } = reading;
  const highestBefore = range.highest;
  const lowest = (range.lowest = Math.min(range.lowest, limit));
  const highest = (range.highest = Math.max(range.highest, limit));
  const step = compare(last, reading, noise.drift + TUNING.searchMisfit ** 2);
  remember(search.known, step);
  const around = Math.min(highest, 3 * limit);
  const found = fitAt(search, reading, loadAt(reading, around));
  const crowding = step[0] ? step[0].rise / (step[0].high - step[0].low) : 0;
  search.evidence = {
    lowInFlight: Math.min(last.fill * last.limit, reading.fill * limit),
    highInFlight: Math.max(last.fill * last.limit, reading.fill * limit),
    latencyMs: reading.latencyMs,
    crowding,
  };

  const isFlat =
    level < floor.level + TUNING.flat + TUNING.flatErrors * Math.sqrt(variance + floor.variance + noise.drift);
  if (level + Math.sqrt(variance) < floor.level + Math.sqrt(floor.variance)) search.floor = reading;
  if (isFlat && highest < Math.min(range.bound, max)) {
    if (reading.full) return tryLimit(search, highest * TUNING.stride, 'paid', now);
    search.explored = false;
    return settle(search, Math.max(search.centre, highest), 'noKnee', now, wall());
  }
  if (
    reading.backlogged &&
    lowest > min &&
    found.tooHigh(loadAt(reading, lowest) + 2 * TUNING.sameLoad) > TUNING.goOnDown
  ) {
    // The step up did not pay, whatever the steps down may seem to show.
    if (limit > highestBefore) range.bound = Math.min(range.bound, highestBefore);
    return tryLimit(search, lowest / TUNING.stride, 'crowded', now);
  }

  const centre = Math.min(range.bound, highest, around * Math.exp(found.best));
  // Latency rose, but not for our load. A lane that is in control can trust that, and looks for room above.
  const isBackAtStart = range.bound < max && centre >= Math.min(range.bound, highest);
  if (isBackAtStart && crowding < TUNING.roomCrowding && isInControl(search)) search.explored = false;
  if (!reading.full && centre >= highest && range.bound < FOREVER)
    return settle(search, range.bound, 'noKnee', now, wall());
  // Past a knee, growth that seems to pay is taken from others.
  if (found.crowding > TUNING.inControl) search.shared = true;
  search.latencyMs = Math.max(floor.latencyMs, reading.latencyMs * Math.min(1, centre / limit));
  settle(search, centre, isFlat && limit === highest ? 'noKnee' : 'atKnee', now, wall());
  search.rest.foretold = {
    level: level + found.riseTo(loadAt(reading, Math.max(min, Math.round(centre)))) - found.riseTo(reading.load),
    variance,
  };
}
