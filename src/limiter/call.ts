import type { AsyncResource } from 'node:async_hooks';
import type { Result, Verdict } from '../admission/outcomes/classify.ts';
import type { Slot, SlotListener } from '../admission/lane/slot.ts';
import type { Task } from '../admission/task.ts';

export type Handler<Value> = (task: Task) => Value | PromiseLike<Value>;

/** What only some calls need, kept apart so that a plain waiting call stays small. */
export interface Tracking {
  readonly signal: AbortSignal | undefined;
  /** While it runs. */
  slot: Slot | undefined;
  /** While it waits to be tried again. */
  cancelRetry: (() => void) | undefined;
  attempts: number;
  aborted: boolean;
}

export const track = (signal?: AbortSignal): Tracking => ({
  signal,
  slot: undefined,
  cancelRetry: undefined,
  attempts: 0,
  aborted: false,
});

export interface CallOwner {
  answered(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): void;
}

/** One piece of work given to a limiter, through all its attempts. */
export class Call implements SlotListener<unknown> {
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  /** The caller's async context, kept only if the call has to wait. */
  context: AsyncResource | undefined = undefined;
  readonly submittedAt: number;
  readonly owner: CallOwner;
  readonly handler: Handler<unknown>;
  /** Given the value, or a rejected promise: keeping a promise's `reject` as well would cost a fifth more memory. */
  readonly resolve: (value: unknown) => void;
  readonly tracking: Tracking | undefined;

  constructor(
    owner: CallOwner,
    handler: Handler<unknown>,
    resolve: (value: unknown) => void,
    submittedAt: number,
    tracking: Tracking | undefined,
  ) {
    this.owner = owner;
    this.handler = handler;
    this.resolve = resolve;
    this.submittedAt = submittedAt;
    this.tracking = tracking;
  }

  answer(result: Result, verdict: Verdict, slot: Slot, now: number): void {
    this.owner.answered(this, result, verdict, slot, now);
  }

  settle(result: Result): void {
    this.resolve(result.ok ? result.value : Promise.reject(result.error));
  }
}
