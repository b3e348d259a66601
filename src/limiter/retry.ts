import type { FullVerdict, Result } from '../admission/outcomes/classify.ts';
import * as check from '../support/option-checks.ts';
import { type Backoff, backoffMs } from '../control/backoff.ts';

export interface RetryOptions {
  /** Tries in all, the first included. Default 5. */
  attempts?: number | undefined;
  /** The first wait, which doubles each time. Default 100. */
  baseMs?: number | undefined;
  /** The longest wait, unless `Retry-After` asks for more. Default 10,000. */
  maxMs?: number | undefined;
}

export interface RetryPolicy extends Backoff {
  readonly attempts: number;
}

export function retryPolicy(retry: boolean | RetryOptions | undefined): RetryPolicy | undefined {
  if (!retry) return undefined;
  const given = retry === true ? {} : retry;
  check.checkOptions('retry', given, { attempts: check.count, baseMs: check.duration, maxMs: check.duration });
  check.checkOrder('retry', given, 'baseMs', 'maxMs');
  const { attempts = 5, baseMs = 100, maxMs = Math.max(baseMs, 10_000) } = given;
  return { attempts, baseMs, maxMs };
}

/** How long to wait before the next attempt, or nothing if this one was the last. */
export function retryDelayMs(
  policy: RetryPolicy,
  attempts: number,
  { outcome, retryAfterMs = 0, final }: FullVerdict,
  random: () => number,
): number | undefined {
  if (final || attempts >= policy.attempts || (outcome !== 'overload' && outcome !== 'throttled')) return undefined;
  // Added, so that calls told the same Retry-After do not all return at once.
  return retryAfterMs + backoffMs(attempts, policy, random);
}

/** Nobody will read a refused `fetch` response that is retried, and an unread body ties up its connection. */
export function discard(result: Result): void {
  if (!result.ok || typeof result.value !== 'object' || result.value === null) return;
  const { body } = result.value as { body?: unknown };
  if (body instanceof ReadableStream) body.cancel().catch(() => {});
}
