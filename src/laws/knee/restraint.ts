// How far refusals hold the lane back, and how that wears off.
//
// One rule serves a cap on calls at once and a quota of any shape. After a cut the allowance grows along a cubic curve
// in time, as TCP's does: quickly back to the level that was refused, slowly past it, then ever faster.
import type { Advice } from '../law.ts';
import { FOREVER, TUNING } from './constants.ts';
import { REASONS } from './reasons.ts';

export interface Restraint {
  state: 'clear' | 'capped' | 'paced' | 'blocked';
  /** What was refused: calls at once when `capped`, and otherwise calls a second. */
  level: number;
  /** When the allowance starts to grow: at the first call, if it was resumed. */
  growsFrom: number;
  /** The time between a `blocked` lane's trial calls. */
  trialMs: number;
  isOutage: boolean;
  /** A 429, or refusals that came back under a pace, have shown that there is a quota. */
  isQuota: boolean;
  /** The time until `level` is reached again: as a number of calls, and at least so many ms. */
  cycleCalls: number;
  leastCycleMs: number;
  /** Of a successful call, or 0 before the first. */
  latencyMs: number;
}

export function noRestraint(): Restraint {
  return {
    state: 'clear',
    level: 0,
    growsFrom: 0,
    trialMs: 0,
    isOutage: false,
    isQuota: false,
    cycleCalls: TUNING.firstCycleCalls,
    leastCycleMs: 0,
    latencyMs: 0,
  };
}

export function cycleMs({ state, level, cycleCalls, leastCycleMs, latencyMs }: Restraint): number {
  const forCalls =
    state === 'capped'
      ? (latencyMs * cycleCalls) / (level + TUNING.cycleSlots)
      : Math.min(TUNING.longestCycleMs, (1000 * cycleCalls) / level);
  return Math.max(forCalls, TUNING.cycleLatencies * latencyMs, TUNING.shortestCycleMs, leastCycleMs);
}

/** In cycles. Below 1, the allowance is under the level that was refused. */
export const ageOf = (restraint: Restraint, now: number): number =>
  Math.max(0, now - restraint.growsFrom) / cycleMs(restraint);

export const allowance = (restraint: Restraint, now: number): number =>
  restraint.level * (1 + TUNING.dip * (ageOf(restraint, now) - 1) ** 3);

/** The allowance as a rate, for a cap too. */
export const perSecondOf = (restraint: Restraint, now: number): number =>
  allowance(restraint, now) * (restraint.state === 'capped' ? 1000 / (restraint.latencyMs || TUNING.assumedMs) : 1);

/** The transitions that only take time. `limit` is the search's. */
export function wearOff(restraint: Restraint, now: number, limit: number): void {
  if (restraint.growsFrom === FOREVER) restraint.growsFrom = now;
  const { state, growsFrom, isOutage, latencyMs } = restraint;
  if (state === 'blocked') {
    // A trial that has not been refused by now was accepted, however long it takes.
    if (now > growsFrom && !isOutage) restraint.state = 'paced';
  } else if (state !== 'clear' && ageOf(restraint, now) > 2) {
    const slots = allowance(restraint, now) * (state === 'paced' ? latencyMs / 1000 : 1);
    if (slots > 2 * limit || ageOf(restraint, now) > TUNING.oldestAge) restraint.state = 'clear';
  }
}

export function restrain(restraint: Restraint, advice: Advice, now: number, stragglers = 0): Advice {
  const { state, level, trialMs } = restraint;
  const { limit, settled = limit } = advice;
  if (state === 'clear') return advice;
  const boundBy = restraint.isQuota ? 'quota' : 'downstream';
  if (state === 'blocked') {
    const perSecond = 1000 / trialMs;
    if (restraint.isOutage)
      return {
        limit: Math.min(limit, 1 + stragglers),
        settled,
        perSecond,
        boundBy: 'outage',
        reason: REASONS.outage,
        evidence: { perSecond },
      };
    return { limit, settled, perSecond, boundBy, reason: REASONS.failing, evidence: { perSecond } };
  }
  const most = allowance(restraint, now);
  if (state === 'paced') {
    return {
      limit,
      settled,
      perSecond: most,
      boundBy,
      reason: restraint.isQuota ? REASONS.quota : REASONS.recovering,
      evidence: { perSecond: most, acceptedPerSecond: level },
    };
  }
  if (Math.round(most) >= limit) return { ...advice, settled: Math.min(settled, Math.round(most)) };
  const cap = Math.max(1, Math.round(most));
  return { limit: cap, settled: Math.min(settled, level), reason: REASONS.refused, evidence: { refusedAbove: level } };
}
