import type { FullVerdict, Result } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { type Backoff, backoffMs } from '../../support/backoff.ts';
import type { Attempts } from './call.ts';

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
  attempts: Attempts,
  result: Result,
  { outcome, retryAfterMs = 0, final }: FullVerdict,
  { startedAt, now }: { startedAt: number; now: number },
  random: () => number,
): number | undefined {
  if (final || (outcome !== 'overload' && outcome !== 'throttled')) return undefined;
  if (++attempts.count >= policy.attempts) return undefined;
  if (attempts.count === 1) attempts.endAt = startedAt + policy.maxElapsedMs;
  // Added, so that calls told the same Retry-After do not all return at once.
  const dueAt = now + retryAfterMs + backoffMs(attempts.count, policy, random);
  if (dueAt > attempts.endAt) return undefined;
  if (attempts.endAt < Infinity) attempts.last = result;
  else discard(result);
  return dueAt;
}

/** The last attempt's result will now reach nobody. */
export function dropLastResult(attempts: Attempts): void {
  if (attempts.last !== undefined) discard(attempts.last);
  attempts.last = undefined;
}

/** Nobody will read a refused `fetch` response that is retried, and an unread body ties up its connection. */
function discard(result: Result): void {
  if (!result.ok || typeof result.value !== 'object' || result.value === null) return;
  const { body } = result.value as { body?: unknown };
  if (body instanceof ReadableStream) body.cancel().catch(() => {});
}
