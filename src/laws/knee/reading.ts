// Sums up successful calls. Latency is taken as a logarithm, so that a few stragglers cannot sway it.
import type { Sample } from '../law.ts';
import { TUNING } from './constants.ts';

/** Stands for infinity, which JSON cannot hold. */
export const FOREVER = Number.MAX_VALUE;

/** A latency of 0 has no logarithm, and clocks that tick in whole steps do report it. */
const SHORTEST_MS = 0.001;

/** Running sums over the calls that started between two times: `x` is the log of load, and `y` the log of latency. */
export interface Tally {
  readonly from: number;
  readonly to: number;
  /** When its first call ended, and its last. */
  firstAt: number;
  lastAt: number;
  calls: number;
  sumMs: number;
  x: number;
  xx: number;
  y: number;
  yy: number;
  xy: number;
  fill: number;
  full: number;
  backlogged: number;
  paced: number;
  limit: number;
}

export interface Reading {
  readonly calls: number;
  /** The limit that was in force, and the share of it that handlers filled. */
  readonly limit: number;
  readonly fill: number;
  /** Log of the calls in flight. */
  readonly load: number;
  /** Mean log of latency, and the variance of its error. */
  readonly level: number;
  readonly variance: number;
  /** Variance of the log of one call's latency. */
  readonly spread: number;
  readonly latencyMs: number;
  /** Mean latency over geometric mean latency. */
  readonly skew: number;
  /** Log. By Little's law, how far latency has still to rise for calls to end as fast as they start. */
  readonly lag: number;
  /** Taken before the slowest calls of its group had ended. */
  readonly early: boolean;
  /** Work waited on the law's limit, so a higher one would be used. */
  readonly full: boolean;
  /** Work waited nearly all the time, on the law's limit or on another. */
  readonly backlogged: boolean;
  /** Some of the time no work waited at all. */
  readonly keptUp: boolean;
}

/** How the lane's limit differs from the search's. */
export interface Adjustment {
  /** Slots added for doomed calls, which put no load on the downstream. */
  readonly spare: number;
  /** Refusals hold the limit lower, so raising the search's would change nothing. */
  readonly capped: boolean;
}

export function emptyTally(from: number = -FOREVER, to: number = FOREVER): Tally {
  return {
    from,
    to,
    firstAt: 0,
    lastAt: 0,
    calls: 0,
    sumMs: 0,
    x: 0,
    xx: 0,
    y: 0,
    yy: 0,
    xy: 0,
    fill: 0,
    full: 0,
    backlogged: 0,
    paced: 0,
    limit: 0,
  };
}

export function count(tally: Tally, sample: Sample, { spare, capped }: Adjustment): void {
  const { now, latencyMs, heldBy, limit, inFlight, inFlightAtStart = inFlight } = sample;
  // The margin absorbs rounding, for a call that started at the very moment of a step.
  if (now - latencyMs < tally.from - SHORTEST_MS || now - latencyMs > tally.to) return;
  const ms = Math.max(SHORTEST_MS, latencyMs);
  const x = Math.log(Math.max(1, (heldBy === 'limit' ? inFlightAtStart : inFlight) - spare));
  const y = Math.log(ms);
  if (tally.calls++ === 0) tally.firstAt = now;
  tally.lastAt = now;
  tally.sumMs += ms;
  tally.x += x;
  tally.xx += x * x;
  tally.y += y;
  tally.yy += y * y;
  tally.xy += x * y;
  tally.fill += Math.min(1, inFlight / limit);
  tally.limit = Math.max(1, limit - spare);
  if (heldBy === 'limit' && !capped) tally.full++;
  if (heldBy === 'limit' || heldBy === 'other') tally.backlogged++;
  else if (heldBy === 'pace') tally.paced++;
}

export const spreadOf = ({ calls, y, yy }: Tally): number =>
  calls < 2 ? 0 : Math.max(0, yy - (y * y) / calls) / (calls - 1);

/** By how much a reading that is taken early understates latency. */
export const earlyBias = (spread: number): number => TUNING.earlyBias * Math.min(TUNING.mostSpread, spread);

/** The least crowding that the natural variation in load among these calls shows, at so many standard errors. */
export function leastCrowding(tally: Tally, errors: number): number {
  const { calls, x, xx, y, xy } = tally;
  const variation = xx - (x * x) / calls;
  if (variation < TUNING.sameLoad ** 2) return 0;
  const slope = (xy - (x * y) / calls) / variation;
  const unexplained = Math.max(0, spreadOf(tally) * (calls - 1) - slope * slope * variation);
  return slope - errors * Math.sqrt(unexplained / (calls - 2) / variation);
}

/** `usualSpread` steadies the error of a reading that has few calls. */
export function read(tally: Tally, usualSpread: number, early: boolean): Reading {
  const { calls, limit } = tally;
  const [x, y, fill, latencyMs] = [tally.x / calls, tally.y / calls, tally.fill / calls, tally.sumMs / calls];
  const spread = spreadOf(tally);
  const used = fill >= TUNING.usedShare;
  const steadying = TUNING.fewestCalls / 2;
  return {
    calls,
    limit,
    fill,
    load: x + (tally.xx / calls - x * x) / 2,
    level: y + (early ? earlyBias(spread) : 0),
    variance: ((calls - 1) * spread + steadying * usualSpread) / (calls - 1 + steadying) / calls,
    spread,
    latencyMs,
    skew: latencyMs / Math.exp(y),
    lag: Math.log(Math.max(1, (fill * limit * (tally.lastAt - tally.firstAt)) / (calls - 1) / latencyMs)),
    early,
    full: used && tally.full >= TUNING.fullShare * calls && tally.paced < TUNING.fullShare * calls,
    keptUp: tally.backlogged + tally.paced < TUNING.backlogShare * calls,
    backlogged: used && tally.backlogged >= TUNING.backlogShare * calls,
  };
}
