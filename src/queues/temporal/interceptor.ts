import { AsyncResource } from 'node:async_hooks';
import type { Classify, Result, Slot } from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';
import type { Permits } from './permits.ts';

/** The part of the SDK's activity `Context` that is read. */
export interface ActivityContext {
  readonly info: {
    readonly isLocal: boolean;
    readonly currentAttemptScheduledTimestampMs: number;
    readonly startToCloseTimeoutMs?: number;
  };
  readonly cancellationSignal: AbortSignal;
}

/** Fits the SDK's `ActivityInterceptorsFactory`. */
export type ActivityInterceptor = (context: ActivityContext) => {
  inbound?: { execute<Input>(input: Input, next: (input: Input) => Promise<unknown>): Promise<unknown> };
};

/** An activity throws these to say that it was cancelled or goes on elsewhere, not that it failed. */
const NO_OUTCOME = new Set<unknown>(['CancelledFailure', 'CompleteAsyncError']);

export const withTemporalRules =
  (classify: Classify | undefined): Classify =>
  (result) =>
    !result.ok && NO_OUTCOME.has(Object(result.error).name) ? 'ignore' : classify?.(result);

function runInSlot(permits: Permits, context: ActivityContext, activity: () => Promise<unknown>): Promise<unknown> {
  const { clock, name } = permits.lane;
  const { info, cancellationSignal: signal } = context;
  return new Promise((resolve, reject) => {
    // The server does not say when an activity times out, and by then its next attempt may run elsewhere.
    const expiresAt = clock.now() + (info.startToCloseTimeoutMs || Infinity);
    const start = (slot: Slot | undefined): void => {
      const now = clock.now();
      if (now > expiresAt) {
        reject(new FlyballError('FLYBALL_TIMEOUT', `An activity of "${name}" waited past its startToCloseTimeout.`));
        return slot?.release();
      }
      if (slot === undefined) return resolve(activity());
      const answer = (result: Result): void => {
        if (result.ok) resolve(result.value);
        else reject(result.error);
        slot.release();
      };
      const queuedMs = Math.max(0, clock.wall() - info.currentAttemptScheduledTimestampMs) || 0;
      slot.run(activity, { answer }, now, now - queuedMs);
    };
    const cancel = permits.admit(start);
    signal.addEventListener('abort', () => cancel() && reject(signal.reason), { once: true });
  });
}

/** Times each activity and judges its outcome, neither of which a slot supplier is told. */
export function interceptorOf(permits: Permits): ActivityInterceptor {
  return (context) => {
    if (context.info.isLocal) return {};
    return {
      inbound: {
        // One that had to wait for its slot still runs in its own context.
        execute: (input, next) =>
          runInSlot(
            permits,
            context,
            AsyncResource.bind(() => next(input)),
          ),
      },
    };
  };
}
