import { LONGEST_WAIT_MS } from '../quotas/reported-quota.ts';
import { messageOf } from '../../support/errors.ts';
import { atOnce } from '../../support/option-checks.ts';
import type { LaneView } from '../gates/gate.ts';
import { type Classify, type FullVerdict, type Result, toVerdict, VERDICTS, type Verdict } from './classify.ts';
import { ABORTED_OR_TIMED_OUT, classifyError, classifyValue, completeVerdict } from './defaults.ts';
import type { Timing } from './quota-headers.ts';
import { RepeatedAborts } from './repeated-aborts.ts';
import { errorBodies, headersOf, statusOf } from './response.ts';

type Judged = Pick<LaneView, 'clock' | 'reportFault'>;

/** Joins a user's classifier to the default one, and never throws. */
export class Judge {
  readonly #classify: Classify | undefined;
  readonly #lane: Judged;
  #aborts: RepeatedAborts | undefined = undefined;

  constructor(classify: Classify | undefined, lane: Judged) {
    this.#classify = classify;
    this.#lane = lane;
  }

  /** True if a returned value is a success that says nothing more. */
  isPlain(value: unknown): boolean {
    if (this.#classify !== undefined) return false;
    try {
      return typeof value !== 'object' || value === null || (statusOf(value) ?? headersOf(value)) === undefined;
    } catch {
      // The value has a getter that throws.
      return true;
    }
  }

  verdict(result: Result, latencyMs = 0): FullVerdict {
    if (result.ok && this.isPlain(result.value)) return VERDICTS.success;
    const verdict = this.#read(result, this.#ask(result), latencyMs);
    const { retryAfterMs } = verdict;
    if (retryAfterMs === undefined) return verdict;
    if (retryAfterMs > LONGEST_WAIT_MS) return { ...verdict, retryAfterMs: LONGEST_WAIT_MS, askedMs: retryAfterMs };
    return { ...verdict, retryAfterMs: Math.max(0, retryAfterMs || 0) };
  }

  #ask(result: Result): Verdict | undefined {
    if (this.#classify === undefined) return undefined;
    try {
      const errorBody = result.ok ? errorBodies.get(result.value as object) : undefined;
      const answer = atOnce('classify', this.#classify(errorBody === undefined ? result : { ...result, errorBody }));
      return answer === undefined ? undefined : toVerdict(answer);
    } catch (error) {
      this.#lane.reportFault('classifier', messageOf(error));
      return undefined;
    }
  }

  #read(result: Result, own: Verdict | undefined, latencyMs: number): FullVerdict {
    const timing = (): Timing => ({ wall: this.#lane.clock.wall(), latencyMs });
    try {
      if (own !== undefined) return completeVerdict(own, result, timing);
      if (result.ok) return classifyValue(result.value, timing);
      const verdict = classifyError(result.error, timing);
      if (verdict !== ABORTED_OR_TIMED_OUT) return verdict;
      this.#aborts ??= new RepeatedAborts();
      return this.#aborts.isTimeout(latencyMs, this.#lane.clock.now()) ? VERDICTS.overload : verdict;
    } catch {
      // The value has a getter that throws.
      return own ?? (result.ok ? VERDICTS.success : VERDICTS.failure);
    }
  }
}
