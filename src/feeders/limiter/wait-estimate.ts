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
export function leastWaitMs(lane: Lane, ahead: number, isLimitSettled: boolean, now: number): number {
  const { stats, limit, gates } = lane;
  const isKnown = isLimitSettled && stats.outcomes.success >= LEAST_SAMPLES;
  const taskMs = isKnown ? Math.min(stats.medianMs, stats.serviceMs) / MARGIN : 0;
  return Math.max(Math.floor(ahead / Math.max(1, limit)) * taskMs, gates.leastWaitMs(ahead, now));
}

/** An error whose `retryAfterMs` is about how long the calls that wait now will take to start. */
export function shedError(lane: Lane, code: FlyballError['code'], message: string, now: number): FlyballError {
  const waiting = lane.feeder.waiting();
  const forSlotsMs = (Math.max(1, waiting) / Math.max(1, lane.limit)) * lane.stats.serviceMs;
  const retryAfterMs = Math.ceil(Math.max(forSlotsMs, lane.gates.leastWaitMs(waiting, now))) || UNKNOWN_RETRY_MS;
  return new FlyballError(code, `Lane "${lane.name}" ${message}`, { retryAfterMs });
}
