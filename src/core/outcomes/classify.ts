import type { Outcome } from '../../laws/law.ts';
import type { QuotaReport } from '../quotas/reported-quota.ts';

/** How a handler ended. */
export type Result<Value = unknown> =
  { readonly ok: true; readonly value: Value } | { readonly ok: false; readonly error: unknown };

export interface Verdict {
  readonly outcome: Outcome;
  /** How long the downstream asked to be left alone. */
  readonly retryAfterMs?: number | undefined;
  /** No limit or pace would have changed it, as with bad input. It is counted, but the law never hears of it. */
  readonly unrelatedToLoad?: boolean | undefined;
  /** False keeps `retry` from repeating it. It must be true to repeat an `overload` that returned no error status. */
  readonly retry?: boolean | undefined;
}

/** A verdict with what only headers tell. */
export interface FullVerdict extends Verdict {
  readonly quotas?: readonly QuotaReport[] | undefined;
  /** What the server calls these quotas, if it has others too. A final `:id` stands for the first number in the path. */
  readonly quotaName?: string | undefined;
  /** Set if `retryAfterMs` was cut to the longest that a lane waits. */
  readonly askedMs?: number | undefined;
  /** It must not be tried again. */
  readonly final?: boolean | undefined;
  /** It did its work, though it was a sign of overload. */
  readonly isDone?: boolean | undefined;
}

/** Returning nothing leaves the result to the default rules. `errorBody` is that of a response from `flyball/http`. */
export type Classify = (result: Result & { readonly errorBody?: string | undefined }) => Outcome | Verdict | undefined;

export const VERDICTS: Readonly<Record<Outcome, FullVerdict>> = {
  success: { outcome: 'success' },
  failure: { outcome: 'failure' },
  overload: { outcome: 'overload' },
  throttled: { outcome: 'throttled' },
  ignore: { outcome: 'ignore' },
};

/** Checks a user's answer, and throws if it is none of the outcomes. */
export function toVerdict(answer: Outcome | Verdict): Verdict {
  const verdict = typeof answer === 'string' ? { outcome: answer } : answer;
  if (Object.hasOwn(VERDICTS, verdict.outcome)) return verdict;
  throw new TypeError(`it returned ${verdict.outcome}, which is not one of ${Object.keys(VERDICTS).join(', ')}`);
}
