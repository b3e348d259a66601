// Turns a finished probe into a move of the limit.
import { compare, remember } from './comparisons.ts';
import { TUNING } from './constants.ts';
import { type Fit, hasChanged } from './fit.ts';
import { type Reading, read } from './reading.ts';
import { fitAt, forget, loadAt, type Probe, type Search } from './search-state.ts';
import { judgeSharing, type Sharing } from './sharing.ts';

export function weighProbe(search: Search, probe: Probe, after: Reading): void {
  const { rest, noise } = search;
  rest.probe = undefined;
  rest.foretold = undefined;
  if (probe.low.calls < 2 || probe.high.calls < 2) return;
  const high = read(probe.high, noise.spread, false);
  learn(search, probe.before, read(probe.low, noise.spread, false), high);

  const from = probe.mayGrow ? search.centre : Math.min(search.centre, after.limit);
  const load = loadAt(after, from);
  const found = fitAt(search, after, load);
  const hasRoom =
    search.controlled > 0 && found.tooLow(high.load) > TUNING.roomChance && found.crowding < TUNING.roomCrowding;

  const sharing = judgeSharing(search, after, found.crowding);
  search.evidence = {
    crowding: found.crowding,
    latencyMs: after.latencyMs,
    timesLowest: Math.exp(sharing.rise),
    own: sharing.own,
  };
  let move = hasRoom ? Math.log(TUNING.stride) : chooseMove(found, load, sharing);
  if (!probe.mayGrow || !after.full) move = Math.min(0, move);
  rest.moved = move;
  rest.weighedAt = after;
  if (move === 0) return;

  const expectedRise = move * Math.min(1, found.crowding);
  search.centre = from * Math.exp(move);
  search.reason = move < 0 ? 'shrank' : hasRoom ? 'room' : 'grew';
  search.latencyMs *= Math.exp(expectedRise);
  rest.usual = (rest.usual ?? after.level) + expectedRise;
}

function learn(search: Search, before: Reading, low: Reading, high: Reading): void {
  const { rest, noise } = search;
  const across = compare(low, high, noise.drift);
  const recent = [...compare(before, low, noise.drift), ...compare(before, high, 2 * noise.drift), ...across];
  // What the last move did to latency checks the probes that led to it.
  if (rest.weighedAt) recent.unshift(...compare(rest.weighedAt, before, 2 * noise.drift + TUNING.searchMisfit ** 2));
  for (const step of across) {
    const crowding = Math.max(-0.5, Math.min(1.5, step.rise / (step.high - step.low)));
    rest.crowding = (crowding + (rest.crowding ?? crowding)) / 2;
  }
  if (hasChanged(search.known, recent, before.load, Math.log(noise.skew))) forget(search);
  remember(search.known, recent);
}

/** As a log. */
function chooseMove(found: Fit, load: number, { own, mayGrow }: Sharing): number {
  // Past the knee a probe cannot see how far off it is, so a cut goes as far as is likely, not as far as is sure.
  const wanted = found.tooHigh(load) > 0.5 ? Math.min(found.best, found.median, -TUNING.leastCut) : found.best;
  if (wanted >= 0)
    return mayGrow ? Math.min(wanted, Math.log(own > TUNING.minority ? TUNING.mostGrowth : TUNING.minorGrowth)) : 0;
  return Math.max(-Math.log(TUNING.stride), wanted);
}
