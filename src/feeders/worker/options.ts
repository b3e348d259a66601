import {
  LANE_RULES,
  type LaneOptions,
  PRICE_RULES,
  type PriceOptions,
  type Result,
  type Task,
} from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { checkSource, type Source } from './source.ts';

/** A result that the queue never accepted. */
export interface FailedReport<Job, Value = unknown> {
  readonly job: Job;
  readonly result: Result<Value>;
  /** Why the last try failed. */
  readonly error: unknown;
}

export interface PollOptions {
  /** The wait after an empty poll; it doubles, up to 5 s. Default 100. */
  pollIntervalMs?: number | undefined;
  /** The `waitMs` of a poll that expects jobs. Its slots stay reserved meanwhile, so keep it short. Default 0. */
  pollWaitMs?: number | undefined;
  /** The `waitMs` of an idle queue's long poll, whose `count` is 1; 0 turns those off. Default 4,000. */
  standbyWaitMs?: number | undefined;
  /** The longest that a queue with a steady trickle is left to gather a batch; 0 favours pickup. Default 250. */
  gatherMs?: number | undefined;
  /** The most polls under way at once while there is a backlog. Default 4. */
  pollers?: number | undefined;
  /** A call to the source counts as failed after this long, beyond its `waitMs`. Default 30,000. */
  requestTimeoutMs?: number | undefined;
  /** How long a failing report is tried again. Default 300,000. */
  reportRetryMs?: number | undefined;
  /** For this long into an outage, a failure uses no attempt. Default: 600,000 under `enforce` for jobs that have retries, and otherwise 0. */
  outageGraceMs?: number | undefined;
  /** Claims nothing until `resume()`; heartbeats go on. Default false. */
  paused?: boolean | undefined;
}

/** Workers of one controller that have the same `name` share a lane, whose options the first one sets. */
export interface WorkerOptions<Job, Value = unknown> extends LaneOptions, PollOptions, PriceOptions<Job> {
  source: Source<Job, Value>;
  handler: (job: Job, task: Task) => Value | PromiseLike<Value>;
  /** Gets each result that could not be reported, beside the warning `FLYBALL_REPORT_FAILED`. */
  onReportFailed?: ((failure: FailedReport<Job, Value>) => unknown) | undefined;
}

/** What every ready-made consumer of a queue takes beside its client's options. */
export interface ConsumerOptions<Job> extends LaneOptions, PriceOptions<Job>, Pick<PollOptions, 'outageGraceMs'> {}

const DEFAULTS = {
  pollIntervalMs: 100,
  pollWaitMs: 0,
  standbyWaitMs: 4000,
  gatherMs: 250,
  pollers: 4,
  requestTimeoutMs: 30_000,
  reportRetryMs: 300_000,
};

export type WorkerSettings<Job, Value> = Readonly<WorkerOptions<Job, Value> & typeof DEFAULTS>;

export const POLL_RULES: check.Rules<PollOptions> = {
  pollIntervalMs: check.duration,
  pollWaitMs: check.durationOrZero,
  standbyWaitMs: check.durationOrZero,
  gatherMs: check.durationOrZero,
  pollers: check.count,
  requestTimeoutMs: check.duration,
  reportRetryMs: check.orInfinity(check.durationOrZero),
  outageGraceMs: check.orInfinity(check.durationOrZero),
  paused: check.flag,
};

export const CONSUMER_RULES: check.Rules<ConsumerOptions<never>> = {
  ...LANE_RULES,
  outageGraceMs: POLL_RULES.outageGraceMs,
  ...PRICE_RULES,
};

const RULES: check.Rules<WorkerOptions<unknown>> = {
  source: check.withMethods('an object with poll() and report()', 'poll', 'report'),
  handler: check.callback,
  ...PRICE_RULES,
  onReportFailed: check.callback,
  ...LANE_RULES,
  ...POLL_RULES,
};

export function checkWorkerOptions<Job, Value>(options: WorkerOptions<Job, Value>): WorkerSettings<Job, Value> {
  check.checkOptions('createWorker', options, RULES, ['source', 'handler']);
  checkSource(options.source);
  return check.withDefaults(options, RULES, DEFAULTS);
}
