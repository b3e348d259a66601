import type { Result, Task } from '../../core/index.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import type { Clock } from '../../support/clock.ts';
import { inBackground, within } from '../../support/within.ts';
import { type ConductorClient, toJson } from './client.ts';
import type { SdkBridge, SdkContext } from './sdk.ts';
import { type ConductorContext, type ConductorResult, type ConductorTask, STATUSES, type TaskLog } from './types.ts';

export type Execute = (task: ConductorTask, context: ConductorContext) => unknown;

/** The server keeps the first 10 unless it is set to keep more. */
const MOST_LOG_LINES = 100;
/** The server starts a task's time a little before the task gets here. */
const TRANSIT_MS = 1000;
/** Two renewals in a row may be lost before the lease is. */
const RENEWALS_PER_LEASE = 3;
/** The part of its interval after which a renewal is cut off, so that the next is a request of its own. */
const RENEWAL_TIMEOUT_PART = 0.9;
/** A result with no status and any other field is most likely output that was not put in `outputData`. */
const FIELDS_WITHOUT_STATUS = new Set(['status', 'outputData', 'callbackAfterSeconds', 'logs']);

const isRecord = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const SECONDS = check.numberRule('a number of seconds from 0', (value) => value >= 0 && value < 2 ** 31);
const RESULT_RULES: check.Rules<ConductorResult> = {
  status: check.oneOf(...STATUSES, 'CANCELED'),
  outputData: check.rule('an object, such as { result: VALUE }', isRecord),
  reasonForIncompletion: check.anyText,
  callbackAfterSeconds: SECONDS,
  logs: check.rule('an array of { log } objects', (value) => Array.isArray(value) && value.every(isRecord)),
};

/** The server answers a malformed result with 500, as if it were ill, so this fails the task with the cause instead. */
export function checkResult(value: unknown): ConductorResult {
  const result: Partial<Record<string, unknown>> = value ?? {};
  try {
    if (!isRecord(result) || (!result.status && Object.keys(result).some((key) => !FIELDS_WITHOUT_STATUS.has(key)))) {
      throw new Error("it has no status. Return { status: 'COMPLETED', outputData: { ... } }.");
    }
    for (const [key, rule] of Object.entries(RESULT_RULES)) {
      if (result[key] !== undefined && result[key] !== null) check.checkValue(key, result[key], rule);
    }
  } catch (error) {
    throw new FlyballError('FLYBALL_CONDUCTOR_BAD_RESULT', `The worker's result is not valid: ${messageOf(error)}`);
  }
  return result;
}

/** By name, since each build of the SDK has a class of its own. A subclass may have renamed itself. */
function isNonRetryable(error: unknown): boolean {
  for (let link = error; isRecord(link); link = Object.getPrototypeOf(link)) {
    const names = [(link as Error).name, link.constructor?.name];
    if (names.some((name) => name === 'NonRetryableException' || name === '_NonRetryableException')) return true;
  }
  return false;
}

/** True for a failure that the server would retry if the task had retries left. */
export const isRetryable = (result: Result<ConductorResult>): boolean =>
  result.ok ? result.value.status === 'FAILED' : !isNonRetryable(result.error);

/** One delivery of a task, and what its worker has said about it so far. */
export class ConductorAttempt {
  // Warnings carry the attempt, so only these two show in a log: a task's input may hold secrets.
  readonly taskId: string;
  readonly workflowInstanceId: string;
  readonly #task: ConductorTask;
  #sdkContext: SdkContext | undefined = undefined;
  readonly #workerId: string;
  readonly #clock: Clock;
  readonly #logs: TaskLog[] = [];
  #callbackAfterSeconds: number | undefined = undefined;
  readonly #arrivedAt: number;
  #renewedAt: number;
  #askedForCallback = false;
  #isReturned = false;
  /** The last update that was sent. It never rejects. */
  #sent: Promise<unknown> | undefined = undefined;

  constructor(task: ConductorTask, workerId: string, clock: Clock) {
    this.taskId = task.taskId;
    this.workflowInstanceId = task.workflowInstanceId;
    this.#task = task;
    this.#workerId = workerId;
    this.#clock = clock;
    this.#arrivedAt = clock.now();
    this.#renewedAt = this.#arrivedAt;
  }

  get task(): ConductorTask {
    return this.#task;
  }

  /** A workflow may override its task's definition. */
  get retries(): number {
    const { workflowTask, taskDefinition } = Object(this.#task);
    return workflowTask?.retryCount ?? taskDefinition?.retryCount ?? 0;
  }

  /** True once a report has been made that puts the task back in its queue. */
  get askedForCallback(): boolean {
    return this.#askedForCallback;
  }

  /** True if so long has passed that the server may have timed the task out. */
  get overdue(): boolean {
    const { responseTimeoutSeconds, taskDefinition } = this.#task;
    const passed = (since: number, seconds = 0): boolean =>
      seconds > 0 && this.#clock.now() - since > seconds * 1000 - TRANSIT_MS;
    return passed(this.#renewedAt, responseTimeoutSeconds) || passed(this.#arrivedAt, taskDefinition?.timeoutSeconds);
  }

  get renewalMs(): number {
    return ((this.#task.responseTimeoutSeconds ?? 0) * 1000) / RENEWALS_PER_LEASE;
  }

  /** Sends its result or its hand-back. */
  giveBack(send: () => Promise<void>): Promise<void> {
    return this.#inTurn(async () => {
      await send();
      this.#isReturned = true;
    });
  }

  renew(client: ConductorClient): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#isReturned) return;
      // Without `extendLease`, the server would hand the task to another worker.
      const renewal = this.#update({ status: 'IN_PROGRESS', extendLease: true });
      await client.update(renewal, RENEWAL_TIMEOUT_PART * this.renewalMs);
      // The server accepts a renewal that comes too late, so one that may have does not count.
      if (!this.overdue) this.#renewedAt = this.#clock.now();
    });
  }

  /**
   * The server renews a task by writing it back as it read it. That undoes a result that came in between, and the task
   * then runs again. So its updates go one at a time, unless one hangs for long enough to put the lease at risk.
   */
  async #inTurn(send: () => Promise<void>): Promise<void> {
    if (this.#sent) await within(inBackground(this.#clock), RENEWAL_TIMEOUT_PART * this.renewalMs, this.#sent);
    const sending = send();
    this.#sent = sending.catch(() => {});
    return sending;
  }

  run(execute: Execute, running: Task, sdk: SdkBridge | undefined): unknown {
    const call = (): unknown => execute(this.#task, this.#context(running));
    if (sdk === undefined) return call();
    this.#sdkContext = sdk.open(this.#task);
    return sdk.run(this.#sdkContext, call);
  }

  #context(running: Task): ConductorContext {
    return {
      get signal() {
        return running.signal;
      },
      spent: running.spent,
      log: (message) => {
        if (this.#logs.length < MOST_LOG_LINES) this.#logs.push(this.#line(messageOf(message)));
      },
      callbackAfter: (seconds) => {
        check.checkValue('callbackAfter', seconds, SECONDS);
        this.#callbackAfterSeconds = seconds;
      },
    };
  }

  /** Carries the output of earlier deliveries, which the update would otherwise erase. */
  handBack(delayMs = 0): string {
    return this.#update({
      status: 'IN_PROGRESS',
      callbackAfterSeconds: Math.ceil(delayMs / 1000),
      outputData: this.task.outputData,
    });
  }

  report(result: Result<ConductorResult>): string {
    if (!result.ok) return this.#failure(result.error);
    try {
      return this.#success(result.value);
    } catch (error) {
      return this.#failure(new Error(`The worker's result cannot be sent as JSON: ${messageOf(error)}`));
    }
  }

  #success(result: ConductorResult): string {
    const sdk = this.#sdkContext;
    const callback = result.callbackAfterSeconds ?? this.#callbackAfterSeconds ?? sdk?.getCallbackAfterSeconds();
    const earlier = sdk?.getOutput();
    // As in the SDK, a result that asks for a callback replaces the context's output, and any other adds to it.
    const replaces = result.status === 'IN_PROGRESS' && result.callbackAfterSeconds !== undefined;
    const status = result.status ?? (callback === undefined ? 'COMPLETED' : 'IN_PROGRESS');
    this.#askedForCallback = status === 'IN_PROGRESS';
    return this.#update({
      ...result,
      status,
      callbackAfterSeconds: callback && Math.ceil(callback),
      outputData: earlier && !replaces ? { ...earlier, ...result.outputData } : (result.outputData ?? earlier ?? {}),
      logs: this.#logsAfter(result.logs ?? []),
    });
  }

  #failure(error: unknown): string {
    const { message, stack } = Object(error) as Partial<Record<string, unknown>>;
    const reason = typeof message === 'string' && message !== '' ? message : messageOf(error);
    return this.#update({
      status: isNonRetryable(error) ? 'FAILED_WITH_TERMINAL_ERROR' : 'FAILED',
      reasonForIncompletion: reason,
      outputData: {},
      logs: this.#logsAfter([this.#line(typeof stack === 'string' ? stack : reason)]),
    });
  }

  #logsAfter(first: readonly TaskLog[]): TaskLog[] {
    const fromSdk = this.#sdkContext?.getLogs().map((line) => ({ ...line, log: messageOf(line.log) })) ?? [];
    return [...first, ...fromSdk, ...this.#logs].slice(0, MOST_LOG_LINES);
  }

  #line(log: string): TaskLog {
    return { log, createdTime: Math.round(this.#clock.wall()) };
  }

  #update(fields: object): string {
    const { taskId, workflowInstanceId } = this;
    return toJson({ ...fields, taskId, workflowInstanceId, workerId: this.#workerId });
  }
}
