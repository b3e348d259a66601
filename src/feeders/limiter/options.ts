import { type Cost, costRule, LANE_RULES, type LaneOptions, type Rank } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { type RetryOptions, retryPolicy, type RetryPolicy } from './retry.ts';

export interface LimiterOptions extends LaneOptions {
  /** Beyond this many waiting, calls are rejected with `FLYBALL_QUEUE_FULL`, lowest priority first. Default: no bound. */
  maxWaiting?: number | undefined;
  /** A call that waits this long for a slot, or clearly would, is rejected with `FLYBALL_WAIT_TOO_LONG`. Default: no bound. */
  maxWaitMs?: number | undefined;
  /** After this long with only refusals or overload, calls fail with `FLYBALL_OUTAGE` until a trial succeeds. Default: never. */
  giveUpAfterMs?: number | undefined;
  /** Tries `overload` and `throttled` calls again. Only for work that is safe to repeat. Default false. */
  retry?: boolean | RetryOptions | undefined;
}

export interface RunOptions extends Rank {
  /** Rejects the call while it waits, and aborts `task.signal` once it runs. */
  signal?: AbortSignal | undefined;
  /** What the call will use of the `quotas` that have a `unit`, such as `{ tokens: 1200 }`. */
  cost?: Cost | undefined;
  /** How large the work is, in any unit, so that the law compares like with like. */
  size?: number | undefined;
  /** In place of the limiter's `maxWaitMs`. */
  maxWaitMs?: number | undefined;
}

/** What a limiter does with calls that cannot start, or that are refused. */
export interface CallPolicy {
  readonly maxWaiting: number;
  readonly maxWaitMs: number;
  /** True if either of those two is set. */
  readonly sheds: boolean;
  readonly giveUpAfterMs: number;
  readonly retry: RetryPolicy | undefined;
  /** See `Feeder.sliceMs`. */
  readonly sliceMs: number | undefined;
}

export const NO_OPTIONS: RunOptions = {};

export function callPolicy(options: LimiterOptions, sliceMs?: number): CallPolicy {
  const { maxWaiting = Infinity, maxWaitMs = Infinity, giveUpAfterMs = Infinity } = options;
  const sheds = Math.min(maxWaiting, maxWaitMs) < Infinity;
  return { maxWaiting, maxWaitMs, sheds, giveUpAfterMs, retry: retryPolicy(options.retry), sliceMs };
}

const waitRule = check.orInfinity(check.durationOrZero);

export const LIMITER_RULES: check.Rules<LimiterOptions> = {
  ...LANE_RULES,
  maxWaiting: check.orInfinity(check.wholeFrom(0)),
  maxWaitMs: waitRule,
  giveUpAfterMs: check.orInfinity(check.duration),
  retry: check.rule('true, false or an object', (value) => typeof value === 'boolean' || value instanceof Object),
};

export const RANK_RULES: check.Rules<Rank> = {
  priority: check.numberRule('a number', (value) => !Number.isNaN(value)),
  tenant: check.rule('a string or a number', (value) => typeof value === 'string' || Number.isFinite(value)),
};

export const RUN_RULES: check.Rules<RunOptions> = {
  signal: check.signal,
  cost: costRule,
  size: check.amount,
  ...RANK_RULES,
  maxWaitMs: waitRule,
};
