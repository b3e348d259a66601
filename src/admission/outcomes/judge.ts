import type { Clock } from '../../resources/clock.ts';
import { type Classify, defaultVerdict, type Result, toVerdict, VERDICTS, type Verdict } from './classify.ts';
import { messageOf } from '../../support/errors.ts';

/** A longer Retry-After is more likely a mistake than a plan; one trial call a minute costs the server little. */
const LONGEST_RETRY_AFTER_MS = 60_000;

/** Joins a user's classifier to the default one, and never throws. */
export class Judge {
  readonly #classify: Classify | undefined;
  readonly #wall: () => number;
  readonly #onFault: (message: string) => void;

  constructor(classify: Classify | undefined, clock: Clock, onFault: (message: string) => void) {
    this.#classify = classify;
    this.#wall = () => clock.wall();
    this.#onFault = onFault;
  }

  verdict(result: Result): Verdict {
    if (this.#classify === undefined && result.ok && typeof result.value !== 'object') return VERDICTS.success;
    const verdict = this.#ask(result) ?? this.#fallBack(result);
    const { outcome, retryAfterMs } = verdict;
    if (retryAfterMs === undefined) return verdict;
    return { outcome, retryAfterMs: Math.min(Math.max(0, retryAfterMs || 0), LONGEST_RETRY_AFTER_MS) };
  }

  #ask(result: Result): Verdict | undefined {
    try {
      const answer = this.#classify?.(result);
      if (answer instanceof Promise) {
        answer.catch(() => {});
        throw new TypeError('it must answer at once, but returned a promise');
      }
      return answer === undefined ? undefined : toVerdict(answer);
    } catch (error) {
      this.#onFault(messageOf(error));
      return undefined;
    }
  }

  #fallBack(result: Result): Verdict {
    try {
      return defaultVerdict(result, this.#wall);
    } catch {
      // The value has a getter that throws.
      return result.ok ? VERDICTS.success : VERDICTS.failure;
    }
  }
}
