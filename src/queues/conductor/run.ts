import {
  checkCloseOptions,
  type Classify,
  type CloseOptions,
  type CloseReport,
  internalsOf,
  type LaneHandle,
  type LaneSnapshot,
  type LearnedState,
  lendControls,
  LEAST_BY_DEFAULT,
  pickLaneOptions,
  pricing,
  sumReports,
} from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { inOrder } from '../../feeders/worker/classifiers.ts';
import { createWorker, type Worker } from '../../feeders/worker/worker.ts';
import type { ConductorAttempt } from './attempt.ts';
import { ConductorClient, SHORT_WAIT_MS } from './client.ts';
import { resolveConnection } from './connection.ts';
import { type ConductorOptions, RULES } from './options.ts';
import { bridgeSdk } from './sdk.ts';
import { connectQueue, type Shared } from './source.ts';
import type { ConductorResult } from './types.ts';
import { planWorker, type WorkerPlan } from './workers.ts';

/** A control of one task type, which must be named if there are several. */
type OfOneType<Control> = Control extends (argument: infer Argument) => infer Answer
  ? (this: void, argument: Argument, taskDefName?: string) => Answer
  : never;

type OtherControls = { [Name in Exclude<keyof LaneHandle, keyof OwnControls>]: OfOneType<LaneHandle[Name]> };

/** Its methods need no `this`, so they can be passed around. */
export type ConductorWorkers = OwnControls & OtherControls;

interface OwnControls {
  /** One entry for each task type. */
  snapshot(this: void): LaneSnapshot[];
  /** Stops claiming tasks of one type, or of all. Running tasks finish, and domain routing holds. */
  pause(this: void, taskDefName?: string): void;
  resume(this: void, taskDefName?: string): void;
  /** Plain JSON, for the `learned` option of one task type, which must be named if there are several. */
  learned(this: void, taskDefName?: string): LearnedState;
  /** Stops polling and waits for the tasks claimed, by default for as long as they take. */
  close(this: void, options?: CloseOptions): Promise<CloseReport>;
}

/** The server refuses a longer wait. */
const LONGEST_POLL_MS = 5000;

const reportsFailure: Classify = (result) =>
  result.ok && (result.value as ConductorResult).status?.startsWith('FAILED') ? 'failure' : undefined;

function startWorker(shared: Shared, plan: WorkerPlan, options: ConductorOptions, requestTimeoutMs: number): Worker {
  const { name, reportRetryMs, outageGraceMs, onReportFailed } = options;
  const { pollInterval, pollTimeout, paused, classify, mode, minConcurrency = 1 } = plan.settings;
  return createWorker({
    // As in the SDK, tasks of a type run one at a time unless the user says otherwise, or asks for a limit that adapts.
    ...(mode === 'enforce' ? { [LEAST_BY_DEFAULT]: true } : { concurrency: minConcurrency }),
    ...pickLaneOptions(plan.settings),
    ...connectQueue(shared, plan),
    name: name === undefined ? plan.queue.taskType : `${name}/${plan.queue.taskType}`,
    controller: shared.internals,
    classify: inOrder(classify, reportsFailure),
    ...pricing(plan.price, ({ task }: ConductorAttempt) => task),
    pollIntervalMs: pollInterval === 0 ? 1 : pollInterval,
    pollWaitMs: SHORT_WAIT_MS,
    standbyWaitMs: pollTimeout && Math.min(pollTimeout, LONGEST_POLL_MS),
    paused,
    requestTimeoutMs,
    reportRetryMs,
    outageGraceMs,
    onReportFailed: ({ job, result, error }) => onReportFailed?.({ task: job.task, result, error }),
  });
}

/** Starts at once, and keeps the process alive until it is closed. */
export function runConductorWorkers(options: ConductorOptions): ConductorWorkers {
  check.checkOptions('runConductorWorkers', options, RULES, ['workers']);
  const connection = resolveConnection(options);
  const internals = internalsOf(options.controller);
  const { events } = internals;
  const plans = options.workers.map((worker, index) =>
    planWorker(worker, index, options, (lane, message) =>
      events.warn({ code: 'FLYBALL_OPTION_IGNORED', lane, message }),
    ),
  );

  const client = new ConductorClient(connection, internals.clock, internals.random);
  let open = plans.length;
  const shared: Shared = {
    internals,
    client,
    server: { backlogs: (queues) => client.sizes(queues), maxStandby: options.maxStandby },
    sdk: bridgeSdk(options.sdk, (message) => events.warn({ code: 'FLYBALL_CONDUCTOR_NO_CONTEXT', message })),
    leave: async () => (--open === 0 ? client.close() : undefined),
  };

  const started: { taskType: string; worker: Worker }[] = [];
  try {
    for (const plan of plans) {
      const worker = startWorker(shared, plan, options, connection.requestTimeoutMs);
      started.push({ taskType: plan.queue.taskType, worker });
    }
  } catch (error) {
    // No poll has left yet, so nothing has been claimed.
    for (const { worker } of started) void worker.close();
    throw error;
  }

  function select(taskDefName?: string): Worker[] {
    if (taskDefName !== undefined) {
      check.checkValue('taskDefName', taskDefName, check.oneOf(...new Set(started.map(({ taskType }) => taskType))));
    }
    return started.filter(({ taskType }) => taskType === (taskDefName ?? taskType)).map(({ worker }) => worker);
  }

  /** Workers of one type share a lane. */
  function selectOne(method: string, taskDefName: string | undefined): Worker {
    const [only, ...others] = new Set(started.map(({ taskType }) => taskType));
    check.checkValue(`${method}: taskDefName`, taskDefName ?? (others.length === 0 ? only : undefined), check.text);
    return select(taskDefName)[0]!;
  }

  const own: OwnControls = {
    snapshot: () => [...new Map(started.map(({ taskType, worker }) => [taskType, worker.snapshot()])).values()],
    pause: (taskDefName) => select(taskDefName).forEach((worker) => worker.pause()),
    resume: (taskDefName) => select(taskDefName).forEach((worker) => worker.resume()),
    learned: (taskDefName) => selectOne('learned', taskDefName).learned(),
    async close(closeOptions = {}) {
      checkCloseOptions(closeOptions);
      return sumReports(await Promise.all(select().map((worker) => worker.close(closeOptions))));
    },
  };
  lendControls(own, (control, [, taskDefName]) => selectOne(control, taskDefName as string | undefined));
  return own as ConductorWorkers;
}
