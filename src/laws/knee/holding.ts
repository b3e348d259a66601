// The search's other three states, which watch latency and probe around the limit.
//
//   holding      latency is far from the usual, twice in a row     -> searching, unless others may have made room
//                work waits, and no search has gone up from here   -> searching, upward
//                a probe is due, and there is a backlog            -> probingDown
//   probingDown  one beat has passed                               -> probingUp
//   probingUp    one more has passed                               -> holding, until its calls end and it is weighed
import type { LawSettings } from '../law.ts';
import { TUNING } from './constants.ts';
import { weighProbe } from './move.ts';
import { emptyTally, type Reading } from './reading.ts';
import {
  fitAt,
  forget,
  hold,
  isInControl,
  isSurprising,
  NO_PROBE_TIME,
  type Search,
  searchDown,
  settle,
  startSearch,
} from './search-state.ts';
import { swingAt } from './timetable.ts';

export const isProbeDue = ({ rest: { next } }: Search, now: number): boolean =>
  now >= next.pivot - next.beatMs && now < next.pivot - next.beatMs / 2;

export function watch(search: Search, reading: Reading, now: number, settings: LawSettings): void {
  const { rest } = search;
  if (reading.calls >= TUNING.fewestCalls) {
    const off = reading.level - (rest.usual ?? reading.level);
    const wasSurprised = rest.surprised;
    // Others may not have moved with us, so the last move's effect is known only roughly.
    rest.surprised = isSurprising(search, reading, Math.max(0, Math.abs(off) - TUNING.slack * Math.abs(rest.moved)));
    if (rest.surprised)
      return wasSurprised ? startAfresh(search, reading, off, now, settings) : lookAgain(search, reading, now);
    if (isOtherWork(search, reading)) return startAfresh(search, reading, 0, now, settings);
    if (!search.explored && reading.full) return resumeSearch(search, reading, now);
    checkSearch(search, reading);
    follow(search, reading);
  }
  const isDue = isProbeDue(search, now);
  // Weighing a probe before its slowest calls have ended would flatter the higher limit.
  if (rest.probe && (isDue || !settings.runningSince?.(rest.probe.high.to))) weighProbe(search, rest.probe, reading);
  if (search.state === 'searching') return;
  if (isDue && reading.backlogged) startProbe(search, reading, now, settings);
  else hold(search, now, settings.wall());
}

/** Calls that have become far more alike are other work, which may have another knee at the same latency. */
function isOtherWork({ noise, last, rest }: Search, { calls, spread }: Reading): boolean {
  // Until the first probe, the known spread is that of a search, whose steps add to it.
  return (
    rest.weighedAt !== undefined &&
    calls >= TUNING.enoughCalls &&
    Math.min(noise.spread, last?.spread ?? 0) > TUNING.flat ** 2 + TUNING.otherSpread * spread
  );
}

function lookAgain(search: Search, reading: Reading, now: number): void {
  search.rest.until = now + TUNING.latenciesPerBeat * Math.min(search.latencyMs, reading.latencyMs);
  search.tally = emptyTally();
}

/** Other instances may have been searching too. If so, latency is not as our own steps foretold, and they prove nothing. */
function checkSearch(search: Search, { level, variance }: Reading): void {
  const { rest, noise } = search;
  // The first reading after a search is taken while the queue still settles.
  if (rest.foretold === undefined || rest.usual === undefined) return;
  const error = Math.sqrt(rest.foretold.variance + variance + noise.drift);
  if (Math.abs(level - rest.foretold.level) > TUNING.flat + TUNING.foretoldErrors * error) search.known = [];
  rest.foretold = undefined;
}

/** Keeps up with slow changes in latency. */
function follow(search: Search, reading: Reading): void {
  const { rest, noise, last } = search;
  if (rest.usual !== undefined && last?.limit === reading.limit) {
    // One straggler in a short reading must not pass for drift.
    const expected = reading.variance + last.variance + noise.drift;
    const seen = Math.min((reading.level - last.level) ** 2, TUNING.outlier ** 2 * expected + TUNING.firstDrift ** 2);
    noise.drift = Math.max(0, noise.drift + (seen - expected) / 8);
  }
  const { usual = reading.level } = rest;
  rest.usual = usual + (reading.level - usual) * Math.min(0.5, reading.calls / (2 * TUNING.fewestCalls));
  search.latencyMs +=
    (reading.latencyMs - search.latencyMs) * Math.min(1 / 3, reading.calls / (2 * TUNING.enoughCalls));
  // A lane that keeps up with its work sees the latency that it must be compared with.
  if (reading.keptUp) search.floor = reading;
  else if (search.floor?.keptUp && reading.backlogged) search.floor = { ...search.floor, keptUp: false };
}

/** A search that ran out of work left a limit untested. It may have come into use since, and proved too high. */
function resumeSearch(search: Search, reading: Reading, now: number): void {
  const { floor = reading } = search;
  const isFlooded =
    reading.backlogged && !floor.keptUp && isSurprising(search, reading, Math.max(0, reading.level - floor.level));
  startSearch(search, reading, isFlooded ? 1 / TUNING.stride : TUNING.stride, isFlooded ? 'rose' : 'waiting', now);
}

function startAfresh(search: Search, reading: Reading, off: number, now: number, { wall }: LawSettings): void {
  const { floor = reading } = search;
  const keptUp = search.floor?.keptUp;
  forget(search);
  search.latencyMs = reading.latencyMs;
  // Latency that falls, but not to its floor, still has a queue in it. Others may have made room, and we must not take it.
  if (off < 0 && !isInControl(search) && reading.level > floor.level + 2 * TUNING.flat)
    return settle(search, search.centre, 'atKnee', now, wall());
  search.expected = search.centre;
  search.floor = reading;
  search.explored = false;
  search.evidence = { latencyMs: reading.latencyMs, timesUsual: Math.exp(off) };
  if (off > 0 && reading.backlogged && !keptUp) searchDown(search, reading, off, now);
  else if (reading.full) startSearch(search, reading, TUNING.stride, off < 0 ? 'fell' : 'waiting', now);
  else settle(search, search.centre, 'noKnee', now, wall());
}

function startProbe(search: Search, before: Reading, now: number, { max, wall }: LawSettings): void {
  const { rest, centre } = search;
  const mayGrow = before.full && centre < max;
  if (!mayGrow && fitAt(search, before, before.load).tooHigh(before.load) < TUNING.goOnDown / 3) {
    rest.next = NO_PROBE_TIME;
    return hold(search, now, wall());
  }
  const { pivot, beatMs } = rest.next;
  const [headMs, tailMs] = [TUNING.beatHead * beatMs, TUNING.beatTail * beatMs];
  const low = emptyTally(pivot - beatMs + headMs, pivot - tailMs);
  const high = emptyTally(pivot + headMs, pivot + beatMs - tailMs);
  const from = mayGrow ? centre : Math.min(centre, before.limit);
  rest.probe = { before, low, high, mayGrow };
  rest.until = pivot;
  search.state = 'probingDown';
  search.limit = Math.min(from - 1, from / swingAt(from));
  search.reason = 'probeDown';
}

export function endBeat(search: Search, now: number, { wall }: LawSettings): void {
  const { rest, centre } = search;
  if (search.state === 'probingUp') {
    search.reason = 'atKnee';
    return hold(search, now, wall());
  }
  search.state = 'probingUp';
  search.limit = rest.probe?.mayGrow ? Math.max(centre + 1, centre * swingAt(centre)) : centre;
  search.reason = 'probeUp';
  rest.until = rest.next.pivot + rest.next.beatMs;
}
