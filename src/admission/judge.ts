import { type Classify, defaultVerdict, type Result, toVerdict, type Verdict, VERDICTS } from './classify.ts';
import { messageOf } from './errors.ts';

/** A longer Retry-After is more likely a mistake than a plan; one trial call a minute costs the server little. */
const LONGEST_RETRY_AFTER_MS = 60_000;

/** Joins a user's classifier to the default one, into a function that never throws. */
export function createJudge(
  classify: Classify | undefined,
  wall: () => number,
  onFault: (message: string) => void,
): (result: Result) => Verdict {
  function ask(result: Result): Verdict | undefined {
    try {
      const answer = classify?.(result);
      return answer === undefined ? undefined : toVerdict(answer);
    } catch (error) {
      onFault(messageOf(error));
      return undefined;
    }
  }

  function fallBack(result: Result): Verdict {
    try {
      return defaultVerdict(result, wall);
    } catch {
      // The value has a getter that throws.
      return result.ok ? VERDICTS.success : VERDICTS.failure;
    }
  }

  return (result) => {
    const verdict = (classify && ask(result)) ?? fallBack(result);
    const { retryAfterMs } = verdict;
    if (retryAfterMs === undefined) return verdict;
    return { outcome: verdict.outcome, retryAfterMs: Math.min(Math.max(0, retryAfterMs || 0), LONGEST_RETRY_AFTER_MS) };
  };
}
