import { UnrecoverableError } from 'bullmq';
import type { Classify, Result } from '../../core/index.ts';
import { NOT_RUN } from './attempt.ts';

/** A processor throws these to say that it has moved its job, not that it failed. */
const MOVED = new Set<unknown>(['DelayedError', 'WaitingChildrenError', 'WaitingError']);
const RATE_LIMITED = 'bullmq:rateLimitExceeded';

export const bullRules: Classify = (result) => {
  if (result.ok) return result.value === NOT_RUN ? 'ignore' : undefined;
  const { name, message } = Object(result.error) as Partial<Error>;
  if (MOVED.has(name)) return 'ignore';
  return message === RATE_LIMITED ? 'throttled' : undefined;
};

/** True for a failure that BullMQ would retry if the job had attempts left. */
export function isRetryable(result: Result): boolean {
  if (result.ok || result.error instanceof UnrecoverableError) return false;
  return (Object(result.error) as Partial<Error>).name !== 'UnrecoverableError' && bullRules(result) === undefined;
}
