// Calls that hang until something gives up on them hold slots and do no work. They get slots of their own, so that
// the number doing work stays what the search chose.
import type { LawSettings, Sample } from '../law.ts';
import { TUNING } from './constants.ts';

/** Successes over which the figures below are taken. */
const MEMORY_CALLS = 1000;

export interface Doomed {
  /** The slowest of the recent successes. A call that has run for longer is overdue. */
  slowestMs: number;
  /** Slot time that recent calls spent on work, and that failures spent overdue. */
  workingMs: number;
  overdueMs: number;
  spare: number;
  countedAt: number;
}

export const noneDoomed = (): Doomed => ({ slowestMs: 0, workingMs: 0, overdueMs: 0, spare: 0, countedAt: 0 });

export function noteWork(doomed: Doomed, { latencyMs }: Sample): void {
  const keep = 1 - 1 / MEMORY_CALLS;
  doomed.slowestMs = Math.max(keep * doomed.slowestMs, latencyMs);
  doomed.workingMs = keep * doomed.workingMs + latencyMs;
  doomed.overdueMs *= keep;
}

/** For a failure that is part of the background. */
export function noteFailure(doomed: Doomed, { latencyMs }: Sample): void {
  if (doomed.workingMs > 0) doomed.overdueMs += Math.max(0, latencyMs - doomed.slowestMs);
}

/** Returns true if `spare` has changed. */
export function recount(doomed: Doomed, now: number, limit: number, { runningSince }: LawSettings): boolean {
  // Counting takes a step for each overdue call.
  if (doomed.overdueMs === 0 || now - doomed.countedAt < doomed.slowestMs / 8) return false;
  doomed.countedAt = now;
  // If the whole downstream hangs, all calls become overdue, and new slots would only add to them.
  const expected = (limit * doomed.overdueMs) / doomed.workingMs;
  const most = Math.round(TUNING.spareFactor * (expected + Math.sqrt(expected)));
  const spare = most === 0 ? 0 : Math.min(most, runningSince?.(now - doomed.slowestMs) ?? 0);
  if (Math.abs(spare - doomed.spare) <= (spare > 0 ? TUNING.sameLoad * limit : 0)) return false;
  doomed.spare = spare;
  return true;
}
