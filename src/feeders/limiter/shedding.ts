// Says which calls may not wait, by `maxWaitMs` and `maxWaiting`, and with what error.
import type { Lane } from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';

/** Fewer finished tasks than this say too little of how long the next will take. */
const LEAST_SAMPLES = 8;
/** A wait is clearly too long only if it still would be with tasks this much quicker than usual. */
const MARGIN = 1.25;
/** What a caller is told while nothing is known. */
const UNKNOWN_RETRY_MS = 1000;

/**
 * A wait that a call behind `ahead` others is all but sure to have.
 * `isLimitSettled` is false while the law may yet answer the backlog with a much higher limit.
 */
function leastWaitMs(lane: Lane, ahead: number, isLimitSettled: boolean, now: number): number {
  const { stats, limit, gates } = lane;
  const isKnown = isLimitSettled && stats.outcomes.success >= LEAST_SAMPLES;
  const taskMs = isKnown ? Math.min(stats.medianMs, stats.serviceMs) / MARGIN : 0;
  return Math.max(Math.floor(ahead / Math.max(1, limit)) * taskMs, gates.leastWaitMs(ahead, now));
}

/** True for a call that would clearly wait longer than it may. `backlogMs` is how long the queue has not been empty. */
export function wouldWaitTooLong(
  lane: Lane,
  ahead: number,
  maxWaitMs: number,
  backlogMs: number,
  now: number,
): boolean {
  if (maxWaitMs === 0 && lane.shortOfSlots(ahead)) return true;
  return leastWaitMs(lane, ahead, !lane.isEnforcing || backlogMs >= maxWaitMs, now) > maxWaitMs;
}

export function waitTooLong(lane: Lane, now: number): FlyballError {
  const message = `cannot start this call within its maxWaitMs: ${lane.feeder.waiting()} wait at a limit of ${lane.limit}.`;
  lane.countShed('waitTooLong', 1);
  return shedError(lane, 'FLYBALL_WAIT_TOO_LONG', message, now);
}

export function queueFull(lane: Lane, maxWaiting: number, now: number): FlyballError {
  const message = `already has ${maxWaiting} waiting. Submit more slowly, or raise maxWaiting.`;
  lane.countShed('queueFull', 1);
  return shedError(lane, 'FLYBALL_QUEUE_FULL', message, now);
}

/** An error whose `retryAfterMs` is about how long the calls that wait now will take to start. */
function shedError(lane: Lane, code: FlyballError['code'], message: string, now: number): FlyballError {
  const waiting = lane.feeder.waiting();
  const forSlotsMs = (Math.max(1, waiting) / Math.max(1, lane.limit)) * lane.stats.serviceMs;
  const retryAfterMs = Math.ceil(Math.max(forSlotsMs, lane.gates.leastWaitMs(waiting, now))) || UNKNOWN_RETRY_MS;
  return new FlyballError(code, `Lane "${lane.name}" ${message}`, { retryAfterMs });
}
