import { type FullVerdict, type Rank, type Result, retryDelayMs } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import type { Backoff } from '../../support/backoff.ts';

export interface RetryOptions {
  /** Tries in all, the first included. Default 5. */
  attempts?: number | undefined;
  /** The first wait, which doubles each time. Default 100. */
  baseMs?: number | undefined;
  /** The longest wait, unless `Retry-After` asks for more. Default 10,000. */
  maxMs?: number | undefined;
  /** No attempt starts later than this after the first one did. Default: no bound. */
  maxElapsedMs?: number | undefined;
}

export interface RetryPolicy extends Backoff {
  readonly attempts: number;
  readonly maxElapsedMs: number;
}

/** What is known of a call that may be tried again. */
export interface Tries {
  readonly rank: Rank;
  /** Its place in the queue, which it keeps. */
  readonly place: number;
  readonly maxWaitMs: number | undefined;
  count: number;
  /** No attempt starts after this. */
  endAt: number;
  /** Kept for the caller while `endAt` may come before the next attempt. */
  last: Result | undefined;
}

const RULES: check.Rules<RetryOptions> = {
  attempts: check.orInfinity(check.count),
  baseMs: check.duration,
  maxMs: check.duration,
  maxElapsedMs: check.orInfinity(check.duration),
};

export function retryPolicy(retry: boolean | RetryOptions | undefined): RetryPolicy | undefined {
  if (!retry) return undefined;
  const given = retry === true ? {} : retry;
  check.checkOptions('retry', given, RULES);
  check.checkOrder('retry', given, 'baseMs', 'maxMs');
  const { attempts = 5, baseMs = 100, maxMs = Math.max(baseMs, 10_000), maxElapsedMs = Infinity } = given;
  return { attempts, baseMs, maxMs, maxElapsedMs };
}

/** Counts an attempt that has ended, and says when the next is due, or nothing if this one was the last. */
export function planRetry(
  policy: RetryPolicy,
  tries: Tries,
  result: Result,
  { outcome, retryAfterMs = 0, final }: FullVerdict,
  { startedAt, running }: { startedAt: number; running: boolean },
  now: number,
  random: () => number,
): number | undefined {
  if (final || (outcome !== 'overload' && outcome !== 'throttled')) return undefined;
  if (++tries.count >= policy.attempts) return undefined;
  if (tries.count === 1) tries.endAt = startedAt + policy.maxElapsedMs;
  const dueAt = now + retryDelayMs(tries.count, policy, random, retryAfterMs);
  if (dueAt > tries.endAt) return undefined;
  if (running || tries.endAt < Infinity) tries.last = result;
  else discard(result);
  return dueAt;
}

/** The last attempt's result will now reach nobody. */
export function dropLastResult(tries: Tries): void {
  if (tries.last !== undefined) discard(tries.last);
  tries.last = undefined;
}

/** Nobody will read a refused `fetch` response that is retried, and an unread body ties up its connection. */
function discard(result: Result): void {
  if (!result.ok || typeof result.value !== 'object' || result.value === null) return;
  const { body } = result.value as { body?: unknown };
  if (body instanceof ReadableStream) body.cancel().catch(() => {});
}
