import type { AsyncResource } from 'node:async_hooks';
import type { Line, Result, Slot, SlotListener, Task, Ticket, Verdict, Waiter } from '../../core/index.ts';
import type { HeapNode } from '../../support/heap.ts';
import { unwatchSignal } from './abort-watch.ts';
import { dropLastResult, type Tries } from './retry.ts';

export type Handler<Value> = (task: Task) => Value | PromiseLike<Value>;

/** What only some calls need, kept apart so that a plain waiting call stays small. */
export class Tracking {
  signal: AbortSignal | undefined = undefined;
  aborted = false;
  /** For a call that has a cost. */
  ticket: Ticket | undefined = undefined;
  size: number | undefined = undefined;
  /** While it runs. */
  slot: Slot | undefined = undefined;
  /** While it waits, if it may wait only so long. */
  deadline: HeapNode<Call> | undefined = undefined;
  tries: Tries | undefined = undefined;
  /** Set for a call that a task made under a `maxCapacity`. */
  endInnerCall: (() => void) | undefined = undefined;
}

export interface CallOwner {
  answered(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): void;
  abort(call: Call, reason: unknown): void;
}

/** Rejects the promise that it resolves. `Promise.reject` would too, but Node keeps a record of each until it is handled. */
class Rejection {
  readonly #error: unknown;

  constructor(error: unknown) {
    this.#error = error;
  }

  // oxlint-disable-next-line unicorn/no-thenable -- that is its purpose
  then(_resolve: unknown, reject: (error: unknown) => void): void {
    reject(this.#error);
  }
}

// One executor for all promises saves a closure on every call.
let lastResolve: ((value: unknown) => void) | undefined;
function keepResolve(resolve: (value: unknown) => void): void {
  lastResolve = resolve;
}

/** `takeResolve` must follow. */
export const newPromise = (): Promise<unknown> => new Promise(keepResolve);

/** Leaves nothing behind that would keep the promise, and so its result, in memory. */
export function takeResolve(): (value: unknown) => void {
  const resolve = lastResolve!;
  lastResolve = undefined;
  return resolve;
}

/** One piece of work given to a limiter, through all its attempts. */
export class Call implements SlotListener<unknown>, Waiter<Call> {
  /** With no instance alive, a full collection drops the class's shape, and with it all the code optimised for calls. */
  static readonly specimen = new Call(
    { answered() {}, abort() {} },
    () => {},
    () => {},
    0.5,
  );

  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  line: Line<Call> | undefined = undefined;
  /** The caller's async context, kept only if the call has to wait. */
  context: AsyncResource | undefined = undefined;
  tracking: Tracking | undefined = undefined;
  readonly submittedAt: number;
  readonly owner: CallOwner;
  readonly handler: Handler<unknown>;
  /** Keeping a promise's `reject` as well would cost a fifth more memory. */
  readonly resolve: (value: unknown) => void;

  constructor(owner: CallOwner, handler: Handler<unknown>, resolve: (value: unknown) => void, submittedAt: number) {
    this.owner = owner;
    this.handler = handler;
    this.resolve = resolve;
    this.submittedAt = submittedAt;
  }

  /** False for the calls of a `map`, which bounds its own waiting. */
  get mayBeShed(): boolean {
    return true;
  }

  /** False for work that must not be done twice, even by a limiter with `retry`. */
  get mayRepeat(): boolean {
    return true;
  }

  track(): Tracking {
    return (this.tracking ??= new Tracking());
  }

  start(slot: Slot, now: number): void {
    const { tracking } = this;
    if (tracking !== undefined) {
      tracking.slot = slot;
      slot.size = tracking.size;
      if (tracking.tries !== undefined) dropLastResult(tracking.tries);
    }
    slot.run(this.handler, this, now, this.submittedAt);
  }

  untrack({ signal, endInnerCall, tries }: Tracking, result: Result): void {
    if (signal !== undefined) unwatchSignal(signal, this);
    endInnerCall?.();
    if (tries !== undefined && tries.last !== result) dropLastResult(tries);
  }

  answer(result: Result, verdict: Verdict, slot: Slot, now: number): void {
    this.owner.answered(this, result, verdict, slot, now);
  }

  settle(result: Result): void {
    this.resolve(result.ok ? result.value : new Rejection(result.error));
  }
}
