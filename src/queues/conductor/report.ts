import type { Result } from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';
import type { ConductorAttempt } from './attempt.ts';
import type { ConductorClient } from './client.ts';
import { RefusedError } from './replies.ts';
import type { ConductorResult } from './types.ts';

class TooLateError extends FlyballError {}

export const isFinal = (error: unknown): boolean =>
  error instanceof TooLateError || (error instanceof RefusedError && error.final);

/** A callback that landed though its answer was lost must not be sent again: the task may be running elsewhere. */
async function isStillOurs(client: ConductorClient, { task }: ConductorAttempt): Promise<boolean> {
  const { status, pollCount } = await client.stateOf(task.taskId);
  return status === 'IN_PROGRESS' && pollCount === task.pollCount;
}

async function send(
  client: ConductorClient,
  attempt: ConductorAttempt,
  result: Result<ConductorResult>,
): Promise<void> {
  try {
    await client.update(attempt.report(result));
  } catch (refusal) {
    // Left alone, the task would stay in progress until its response timeout.
    if (refusal instanceof RefusedError && refusal.final && refusal.status !== 404) {
      const error = `The worker's result was refused: ${refusal.message}`;
      await client.update(attempt.report({ ok: false, error }));
    }
    throw refusal;
  }
}

/** The server answers 200 to a result that it discards, so only the task's record tells. */
async function checkInTime(client: ConductorClient, { taskId }: ConductorAttempt): Promise<void> {
  // Failing to find out is no reason to send an accepted result again.
  const state = await client.stateOf(taskId).catch(() => undefined);
  if (state?.status !== 'TIMED_OUT') return;
  const advice = 'Raise the timeouts in its definition, and leave leaseExtendEnabled on';
  const message = `The server had timed out task ${taskId}, and discarded its result. ${advice}.`;
  throw new TooLateError('FLYBALL_CONDUCTOR_TOO_LATE', message);
}

/** Safe to call again after a failure. */
export async function report(
  client: ConductorClient,
  attempt: ConductorAttempt,
  result: Result<ConductorResult>,
): Promise<void> {
  if (!attempt.askedForCallback || (await isStillOurs(client, attempt))) await send(client, attempt, result);
  if (attempt.overdue) await checkInTime(client, attempt);
}
