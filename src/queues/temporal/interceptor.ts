import { AsyncResource } from 'node:async_hooks';
import { type Classify, type Price, priceOf, type Result, type Slot } from '../../core/index.ts';
import { LONGEST_TIMER_MS } from '../../support/clock.ts';
import { FlyballError } from '../../support/errors.ts';
import { Timer } from '../../support/timer.ts';
import type { TemporalTunerOptions } from './options.ts';
import type { Permits } from './permits.ts';

/** The part of the SDK's activity `Context` that is read. */
export interface ActivityContext {
  readonly info: {
    readonly activityType: string;
    readonly heartbeatTimeoutMs?: number | undefined;
    readonly heartbeatDetails?: unknown;
    readonly isLocal: boolean;
    readonly currentAttemptScheduledTimestampMs: number;
    readonly startToCloseTimeoutMs?: number;
  };
  readonly cancellationSignal: AbortSignal;
  heartbeat(details?: unknown): void;
}

/** Fits the SDK's `ActivityInterceptorsFactory`. */
export type ActivityInterceptor = (context: ActivityContext) => {
  inbound?: {
    execute<Input extends { readonly args: unknown[] }>(
      input: Input,
      next: (input: Input) => Promise<unknown>,
    ): Promise<unknown>;
  };
};

/** An activity throws these to say that it was cancelled or goes on elsewhere, not that it failed. */
const NO_OUTCOME = new Set<unknown>(['CancelledFailure', 'CompleteAsyncError']);

export const temporalRules: Classify = (result) =>
  !result.ok && NO_OUTCOME.has(Object(result.error).name) ? 'ignore' : undefined;

/** Two heartbeats in a row may be lost before the activity is. */
const BEATS_PER_TIMEOUT = 3;

function runInSlot(
  permits: Permits,
  context: ActivityContext,
  price: Price,
  activity: () => Promise<unknown>,
): Promise<unknown> {
  const { clock, name } = permits.lane;
  const { info, cancellationSignal: signal } = context;
  return new Promise((resolve, reject) => {
    // The server does not say when an activity times out, and by then its next attempt may run elsewhere.
    const expiresAt = clock.now() + (info.startToCloseTimeoutMs || Infinity);
    const beatMs = (info.heartbeatTimeoutMs || Infinity) / BEATS_PER_TIMEOUT;
    const expired = (): Error =>
      new FlyballError('FLYBALL_TIMEOUT', `An activity of "${name}" waited past its startToCloseTimeout.`);
    const refuse = (error: unknown): void => {
      timer.clear();
      if (cancel()) reject(error);
    };
    const wait = (): void => timer.set(Math.min(beatMs, expiresAt - clock.now(), LONGEST_TIMER_MS));
    const timer = new Timer(clock, () => {
      if (clock.now() >= expiresAt) return refuse(expired());
      // The details are those that the last attempt left, which a beat without them would erase.
      if (beatMs < Infinity) context.heartbeat(info.heartbeatDetails);
      wait();
    });
    const start = (slot: Slot | undefined): void => {
      const now = clock.now();
      // The server's count began before the wait, and the activity is owed a whole one.
      if (beatMs < Infinity && timer.isSet) context.heartbeat(info.heartbeatDetails);
      timer.clear();
      if (now > expiresAt) {
        reject(expired());
        return slot?.release();
      }
      const { refusal } = price;
      const run = refusal ? () => Promise.reject(refusal.error) : activity;
      if (slot === undefined) return resolve(run());
      const answer = (result: Result): void => {
        const settle = (): void => (result.ok ? resolve(result.value) : reject(result.error));
        // After `timeoutMs`, its next attempt must not run beside it.
        if (slot.running) slot.whenStopped(settle);
        else settle();
        slot.release();
      };
      const queuedMs = Math.max(0, clock.wall() - info.currentAttemptScheduledTimestampMs) || 0;
      slot.size = price.size;
      slot.run(run, { answer }, now, now - queuedMs);
    };
    const cancel = (): boolean => permits.withdraw(start);
    if (!permits.admit(start, price)) wait();
    signal.addEventListener('abort', () => refuse(signal.reason), { once: true });
  });
}

/** Times each activity and judges its outcome, neither of which a slot supplier is told. */
export function interceptorOf(permits: Permits, options: TemporalTunerOptions): ActivityInterceptor {
  return (context) => {
    const { isLocal, activityType } = context.info;
    if (isLocal) return {};
    return {
      inbound: {
        execute(input, next) {
          const price = priceOf(permits.lane, options, { activityType, args: input.args });
          // One that had to wait for its slot still runs in its own context.
          const activity = AsyncResource.bind(() => next(input));
          return runInSlot(permits, context, price, activity);
        },
      },
    };
  };
}
