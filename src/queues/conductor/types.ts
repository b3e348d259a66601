import type { Task } from '../../core/index.ts';

/** A task as the server delivers it. Fields that are not listed here are passed on too. */
export interface ConductorTask {
  taskId: string;
  workflowInstanceId: string;
  taskType: string;
  taskDefName: string;
  // oxlint-disable-next-line no-explicit-any -- JSON whose shape only the workflow's author knows
  inputData: Record<string, any>;
  /** 0 on the first attempt. */
  retryCount: number;
  /** How often this attempt has been delivered, which grows with each callback. */
  pollCount: number;
  /** Epoch ms. */
  scheduledTime?: number;
  correlationId?: string;
  domain?: string;
  outputData?: Record<string, unknown>;
  responseTimeoutSeconds?: number;
  taskDefinition?: { name: string; timeoutSeconds: number; totalTimeoutSeconds: number };
  externalInputPayloadStoragePath?: string;
}

export const STATUSES = ['COMPLETED', 'FAILED', 'FAILED_WITH_TERMINAL_ERROR', 'IN_PROGRESS'] as const;

export interface TaskLog {
  log?: string;
  /** Epoch ms. */
  createdTime?: number;
}

export interface ConductorResult {
  /** Default: `IN_PROGRESS` if a callback was asked for, and otherwise `COMPLETED`. */
  status?: (typeof STATUSES)[number];
  outputData?: Record<string, unknown>;
  reasonForIncompletion?: string;
  /** With `IN_PROGRESS`: the task is delivered again after this long. */
  callbackAfterSeconds?: number;
  logs?: TaskLog[];
}

/** The second argument of `execute`. */
export interface ConductorContext extends Task {
  /** Adds a line to the task's log on the server. Lines are sent with the result, also after a throw. */
  log(this: void, message: string): void;
  /** Has the task delivered again after this long, unless the result names a final status. */
  callbackAfter(this: void, seconds: number): void;
}
