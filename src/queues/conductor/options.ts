import { type Controller, LANE_RULES, type Result } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { POLL_RULES } from '../../feeders/worker/options.ts';
import { CONNECTION_RULES, type ConnectionOptions } from './connection.ts';
import type { SdkModule } from './sdk.ts';
import { CONNECTIONS } from './transport.ts';
import type { ConductorResult, ConductorTask } from './types.ts';
import { type ConductorWorker, type RegisteredWorker, WORKER_RULES, type WorkerSettings } from './workers.ts';

/** A result that the server never accepted. */
export interface FailedUpdate {
  readonly task: ConductorTask;
  readonly result: Result<ConductorResult>;
  /** Why the last try failed. */
  readonly error: unknown;
}

export interface ConductorOptions extends ConnectionOptions, WorkerSettings {
  /** Each task type is one lane. For the SDK's `@worker` functions, pass its `getRegisteredWorkers()`. */
  workers: readonly (ConductorWorker | RegisteredWorker)[];
  /** Names the lanes `NAME/TASK_TYPE`, to keep two servers' task types apart. Default: the task type alone. */
  name?: string | undefined;
  /** Default: the process's default controller. */
  controller?: Controller | undefined;
  /** The most idle queues that keep a long poll open, each on a thread of the server. Default 16; at most 64. */
  maxStandby?: number | undefined;
  /** How long a failing update is tried again. Default 300,000. */
  reportRetryMs?: number | undefined;
  /** For this long into an outage, a task that fails goes back with no retry used. Default: 600,000 under `enforce` for tasks that have retries, and otherwise 0. */
  outageGraceMs?: number | undefined;
  /** Gets each result that could not be reported, beside the warning `FLYBALL_REPORT_FAILED`. */
  onReportFailed?: ((failure: FailedUpdate) => unknown) | undefined;
  /** The SDK's module, for `getTaskContext()` in a bundled program. Default: the installed one, if any. */
  sdk?: SdkModule | undefined;
}

export const RULES: check.Rules<ConductorOptions> = {
  workers: check.rule(
    "an array of at least one worker (for @worker functions, import them and pass the SDK's getRegisteredWorkers())",
    (value) => Array.isArray(value) && value.length > 0,
  ),
  ...CONNECTION_RULES,
  ...LANE_RULES,
  ...WORKER_RULES,
  maxStandby: check.wholeIn(0, CONNECTIONS.longPolls),
  reportRetryMs: POLL_RULES.reportRetryMs,
  outageGraceMs: POLL_RULES.outageGraceMs,
  onReportFailed: check.callback,
  sdk: check.withMethods("the result of import * as sdk from '@io-orkes/conductor-javascript'", 'getTaskContext'),
};
