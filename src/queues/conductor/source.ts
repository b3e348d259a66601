import { FlyballError, messageOf } from '../../support/errors.ts';
import type { ControllerInternals, Task } from '../../core/index.ts';
import type { QueueServer, Source } from '../../feeders/worker/source.ts';
import { ConductorAttempt, checkResult, isRetryable } from './attempt.ts';
import { type ConductorClient, queueName } from './client.ts';
import { RefusedError } from './replies.ts';
import { isFinal, report } from './report.ts';
import type { SdkBridge } from './sdk.ts';
import type { ConductorResult, ConductorTask } from './types.ts';
import type { WorkerPlan } from './workers.ts';

/** What the workers of one call share. */
export interface Shared {
  readonly internals: ControllerInternals;
  readonly client: ConductorClient;
  readonly server: QueueServer;
  readonly sdk: Promise<SdkBridge | undefined>;
  /** Called by each source once it has drained. */
  readonly leave: () => Promise<void>;
}

async function loadStoredInput(client: ConductorClient, task: ConductorTask, path: string): Promise<void> {
  try {
    task.inputData = await client.storedInput(path);
  } catch (error) {
    const message = `The task's input is stored externally, at ${path}, and could not be read. ${messageOf(error)}`;
    throw new FlyballError('FLYBALL_CONDUCTOR_STORED_INPUT', message);
  }
}

/** A definition that the server refuses must not keep the worker from tasks that exist already. */
async function register({ internals, client }: Shared, { queue, settings, taskDef }: WorkerPlan): Promise<void> {
  const name = queue.taskType;
  try {
    if (settings.overwriteTaskDef === false && (await client.hasTaskDef(name))) return;
    await client.putTaskDef({ timeoutSeconds: 3600, totalTimeoutSeconds: 0, ...taskDef, name });
  } catch (error) {
    if (!(error instanceof RefusedError) || error.status === 429 || error.status > 500) throw error;
    const message = `The definition of "${name}" was not registered: ${error.message}`;
    internals.events.warn({ code: 'FLYBALL_CONDUCTOR_NOT_REGISTERED', lane: name, message });
  }
}

/** One worker's queue, and the handler that runs its tasks. */
export function connectQueue(
  shared: Shared,
  plan: WorkerPlan,
): {
  source: Source<ConductorAttempt, ConductorResult>;
  handler: (attempt: ConductorAttempt, running: Task) => Promise<ConductorResult>;
} {
  const { internals, client, server } = shared;
  const { queue, settings } = plan;
  let unregistered = settings.registerTaskDef === true;
  let sdk: SdkBridge | undefined;
  let stops = 0;
  let closed = false;
  /** By task id, the attempts whose handler runs and that the server still takes to be ours. */
  const running = new Map<string, ConductorAttempt>();

  function release(attempt: ConductorAttempt): ConductorAttempt {
    if (running.get(attempt.taskId) === attempt) running.delete(attempt.taskId);
    return attempt;
  }

  async function prepare(): Promise<void> {
    sdk = await shared.sdk;
    if (unregistered) await register(shared, plan);
    unregistered = false;
  }

  async function heartbeat(): Promise<void> {
    await prepare();
    // No known server delivers to a poll for none, but a task that came would be lost until its timeout.
    for (const task of await client.heartbeat(queue)) {
      await client.update(new ConductorAttempt(task, queue.workerId, internals.clock).handBack());
    }
  }

  const source: Source<ConductorAttempt, ConductorResult> = {
    server,
    queue: queueName(queue),
    async poll({ count, waitMs }) {
      const stopsBefore = stops;
      await prepare();
      if (stops > stopsBefore) return [];
      const tasks = await client.poll(queue, count, waitMs);
      // The server's sweeper can queue a task again as it is polled. The run under way answers for both deliveries.
      const fresh = tasks.filter(({ taskId }) => !running.has(taskId));
      return fresh.map((task) => new ConductorAttempt(task, queue.workerId, internals.clock));
    },
    stopWaiting() {
      stops++;
    },
    // Closing cuts a heartbeat short, which is no fault.
    heartbeat: () => heartbeat().catch((error: unknown) => (closed ? undefined : Promise.reject(error))),
    report: (attempt, result) => release(attempt).giveBack(() => report(client, attempt, result)),
    handBack: (attempt, aborted) =>
      release(attempt).giveBack(() =>
        aborted && attempt.task.retryCount >= attempt.retries
          ? report(client, attempt, aborted)
          : client.update(attempt.handBack()),
      ),
    deadlineMs({ task }) {
      const unrenewed = settings.leaseExtendEnabled === false && task.responseTimeoutSeconds;
      return 1000 * Math.min(unrenewed || Infinity, task.taskDefinition?.timeoutSeconds || Infinity);
    },
    hasRetries: (attempt, result) => attempt.retries > 0 && isRetryable(result),
    postpone: async (attempt, delayMs, result) =>
      isRetryable(result) && release(attempt).giveBack(() => client.update(attempt.handBack(delayMs))),
    renew: (attempt) => attempt.renew(client),
    renewEveryMs: (attempt) => (settings.leaseExtendEnabled !== false && attempt.renewalMs) || undefined,
    isFinal,
    // A task that is delivered again has spent some of its time waiting by its own wish.
    queuedAt: ({ task }) => (task.pollCount > 1 ? undefined : task.scheduledTime),
    afterClose() {
      closed = true;
      return shared.leave();
    },
  };

  async function handler(attempt: ConductorAttempt, context: Task): Promise<ConductorResult> {
    const { task } = attempt;
    const path = task.externalInputPayloadStoragePath;
    running.set(attempt.taskId, attempt);
    try {
      if (path) await loadStoredInput(client, task, path);
      task.inputData ??= {};
      return checkResult(await attempt.run(plan.execute, context, sdk));
    } finally {
      release(attempt);
    }
  }

  return { source, handler };
}
