import type { Message } from '@aws-sdk/client-sqs';
import type { Task } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import { inBackground, within } from '../../support/within.ts';
import { handlerError, HandlerTimeout } from './errors.ts';
import type { Announce } from './events.ts';
import { isFifo, type SqsConsumerOptions } from './options.ts';

/** `handleMessageTimeout` is how sqs-consumer gets past a handler that hangs, so one that outlives it by this much is given up. */
const hungAfterMs = (timeoutMs: number): number => Math.max(60_000, 10 * timeoutMs);

/** What one receive brought. */
export interface Receipt {
  readonly at: number;
  /** Messages that are not done with. */
  left: number;
}

/** One call of the handler. */
export interface Job {
  readonly messages: Message[];
  /** Later messages of its FIFO group that came in the same receive. Each becomes a job in its turn. */
  readonly behind: Message[];
  receipt: Receipt;
  /** When the visibility timeout of all these last began. */
  hiddenAt: number;
  /** What the handler acknowledged and is not yet deleted. */
  acknowledged: Message[];
  /** Messages that are extended no more, because the handler has deleted them or set their visibility itself. */
  released: Message[];
  ranMs: number;
  /** Set once the messages go back to the queue, so that no extension hides them again. */
  returned: boolean;
  /** After `handleMessageTimeout`: resolves once the handler has ended or is given up. */
  overrun?: Promise<unknown>;
}

export function jobOf(messages: Message[], behind: Message[], receipt: Receipt, hiddenAt: number): Job {
  return { messages, behind, receipt, hiddenAt, acknowledged: [], released: [], ranMs: 0, returned: false };
}

export function jobsOf(messages: Message[], options: SqsConsumerOptions, at: number): Job[] {
  const receipt = { at, left: messages.length };
  if (options.handleMessageBatch) return [jobOf(messages, [], receipt, at)];
  const groups = new Map<unknown, Job>();
  for (const message of messages) {
    const group = isFifo(options) ? message.Attributes?.MessageGroupId : message;
    const first = groups.get(group);
    if (first) first.behind.push(message);
    else groups.set(group, jobOf([message], [], receipt, at));
  }
  return [...groups.values()];
}

export interface Surroundings {
  readonly announce: Announce;
  readonly clock: Clock;
}

async function callHandler(
  job: Job,
  task: Task,
  options: SqsConsumerOptions,
  { clock, announce }: Surroundings,
): Promise<unknown> {
  const { handleMessage, handleMessageBatch, handleMessageTimeout: timeoutMs } = options;
  const { messages } = job;
  const message = messages[0] as Message;
  if (handleMessageBatch) return handleMessageBatch([...messages], task);
  if (!timeoutMs) return handleMessage?.(message, task);
  const timeout = new AbortController();
  task.signal.addEventListener('abort', () => timeout.abort(task.signal.reason));
  const handled = Promise.resolve(handleMessage?.(message, { spent: task.spent, signal: timeout.signal }));
  // Unlike the lane's `timeoutMs`, this frees the slot of a handler that never ends.
  if (await within(inBackground(clock), timeoutMs, handled)) return handled;
  const error = new HandlerTimeout(`Message handler timed out after ${timeoutMs}ms: Operation timed out.`);
  timeout.abort(error);
  announce('timeout_error', handlerError(error, messages, false), message);
  job.overrun = within(inBackground(clock), hungAfterMs(timeoutMs), Promise.allSettled([handled]));
  throw error;
}

/** Runs the handler, and notes on the job what it acknowledged. */
export async function runJob(
  job: Job,
  task: Task,
  options: SqsConsumerOptions,
  around: Surroundings,
): Promise<unknown> {
  const { clock, announce } = around;
  for (const message of job.messages) announce('message_received', message);
  const startedAt = clock.now();
  const value = await callHandler(job, task, options, around);
  job.ranMs = clock.now() - startedAt;
  const { alwaysAcknowledge, strictReturn } = options;
  if (value === null && strictReturn && !alwaysAcknowledge) {
    throw new Error('strictReturn is enabled: the handler must return what is to be deleted, or undefined, not null.');
  }
  const ids = new Set([value].flat().map((returned) => (returned as Message | undefined)?.MessageId));
  job.acknowledged = job.messages.filter(({ MessageId }) => alwaysAcknowledge || ids.has(MessageId));
  return value;
}
