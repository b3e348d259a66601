import type { Clock } from '../../support/clock.ts';
import { type Result, type Verdict, VERDICTS } from '../outcomes/classify.ts';
import { timeoutError } from '../../support/errors.ts';
import { Timer } from '../../support/timer.ts';
import { type Gate, TICKETS, type Ticket } from '../gates/gate.ts';
import type { QuotaGate } from '../gates/quota-gate.ts';
import type { CapacityCap, CappedTask } from '../../capacity/capacity-cap.ts';
import { NO_GATES } from './lane-gates.ts';
import type { Judge } from '../outcomes/judge.ts';
import type { TaskTiming } from './task-timing.ts';
import { AbortableTask, type Task } from '../task.ts';

/** The lane, as its slots see it. */
export interface SlotOwner {
  readonly name: string;
  readonly clock: Clock;
  readonly settings: { readonly timeoutMs: number | undefined };
  readonly isSparse: boolean;
  readonly timing: TaskTiming;
  readonly judge: Judge;
  readonly stats: { readonly medianMs: number };
  readonly gates: { readonly quotas: QuotaGate | undefined };
  readonly cap: CapacityCap | undefined;
  started(slot: Slot, now: number): void;
  answered(slot: Slot, result: Result, verdict: Verdict, now: number): void;
  ended(slot: Slot, now: number): void;
  /** In place of `answered` and `ended`. */
  endedUntimed(slot: Slot, now: number): void;
  released(slot: Slot, now: number): void;
}

/** Hears how a task went, exactly once and never before `run` returns. It must not throw. */
export interface SlotListener<Value> {
  answer(result: Result<Value>, verdict: Verdict, slot: Slot, now: number): void;
}

/** Making a slot costs a fifth of an empty task. One stock serves all lanes, so that an idle lane holds none. */
const spare: Slot[] = [];
const MOST_SPARE = 1024;
/** A spare slot must not keep its last lane from being collected. */
const NO_OWNER = {} as SlotOwner;

/** Below this many median task times, a call that timed out was not given the time to answer. */
const FAIR_CHANCE = 2;

const isTimeout = (reason: unknown): boolean => (reason as Error | undefined)?.name === 'TimeoutError';

/** The right to run one task: reserved before the work is fetched, then used or handed back, and released once. */
export class Slot {
  previous: Slot | undefined = undefined;
  next: Slot | undefined = undefined;
  /** What it was reserved for, and the gates that it took from. */
  ticket: Ticket = TICKETS.work;
  gates: readonly Gate[] = NO_GATES;
  /** Its handler's place among those that the lane has started, from 1. */
  serial = 0;
  submittedAt = Number.NaN;
  startedAt = Number.NaN;
  /** If not, its times are only near the truth. */
  isTimed = true;
  areaAtStartMs = Number.NaN;
  inFlightAtStart = 0;
  replacedSuccess = false;
  /** The task's `size`. A feeder that knows it sets it before `run`. */
  size: number | undefined = undefined;
  #owner: SlotOwner;
  #task: AbortableTask | undefined = undefined;
  /** Set until it has heard the answer. */
  #listener: SlotListener<never> | undefined = undefined;
  #timeout: Timer | undefined = undefined;
  #running = false;
  #aborted = false;
  #isAwaited = false;
  /** Set once the lane has been told the outcome, which may be before the handler ends. */
  #verdict: Verdict | undefined = undefined;
  #capped: CappedTask | undefined = undefined;
  #released = false;
  #onStop: (() => void) | undefined = undefined;
  readonly #onValue = (value: unknown): unknown => {
    // Resolving a promise with an object costs a search for its `then`.
    const passedOn = this.#isAwaited ? value : undefined;
    if (this.isTimed || !this.#endUntimed(value)) this.#end({ ok: true, value });
    return passedOn;
  };
  readonly #onError = (error: unknown): void => {
    const isAwaited = this.#isAwaited;
    this.#end({ ok: false, error });
    if (isAwaited) throw error;
  };

  constructor(owner: SlotOwner) {
    this.#owner = owner;
  }

  get used(): boolean {
    return this.#task !== undefined;
  }

  get running(): boolean {
    return this.#running;
  }

  /** A new slot, or a recycled one. */
  static for(owner: SlotOwner): Slot {
    const slot = spare.pop();
    if (slot === undefined) return new Slot(owner);
    slot.#owner = owner;
    slot.#released = false;
    return slot;
  }

  /** Makes a finished slot ready for another task. */
  renew(): void {
    this.#task = undefined;
    this.#verdict = undefined;
    this.#aborted = false;
    this.size = undefined;
  }

  /** For a released slot that nobody still refers to. */
  recycle(): void {
    if (spare.length >= MOST_SPARE) return;
    this.#owner = NO_OWNER;
    this.gates = NO_GATES;
    this.renew();
    spare.push(this);
  }

  /**
   * Runs and samples a handler. The listener hears when it ends or times out; the slot stays held until `release`.
   * `submittedAt` is on the clock's `now()` scale, and gives the residence time.
   */
  run<Value>(
    handler: (task: Task) => Value | PromiseLike<Value>,
    listener: SlotListener<Value>,
    now: number = this.#owner.clock.now(),
    submittedAt: number = now,
  ): void {
    this.#isAwaited = false;
    void this.#start(handler, listener, now, submittedAt);
  }

  /** Like `run`, and the promise settles as the handler does. */
  runAwaited(handler: (task: Task) => unknown, listener: SlotListener<unknown>, now: number): Promise<unknown> {
    this.#isAwaited = true;
    return this.#start(handler, listener, now, now);
  }

  /** Aborts the task's signal. A `TimeoutError` is a sample at once; after any other reason, an error is no sample. */
  abort(reason: unknown): void {
    const task = this.#task;
    if (task === undefined || !this.#running) return;
    if (!this.#aborted && isTimeout(reason)) this.#sampleTimeout(reason);
    this.#aborted = true;
    AbortableTask.abort(task, reason);
  }

  /** For a handler that still runs after its listener has heard: calls `action` when it ends. */
  whenStopped(action: () => void): void {
    this.#onStop = action;
  }

  /** Frees the slot, or if its handler still runs, frees it when that ends. Releasing twice is harmless. */
  release(now: number = this.#owner.clock.now()): void {
    if (this.#released) return;
    this.#released = true;
    if (!this.#running) this.#owner.released(this, now);
  }

  /** Aborts the task and frees the slot at once, for work that is no longer ours. The listener hears nothing. */
  abandon(reason: unknown): void {
    this.abort(reason);
    if (!this.#running) return this.release();
    this.#listener = undefined;
    this.#released = true;
    this.#stop(this.#owner.clock.now());
  }

  #start(
    handler: (task: Task) => unknown,
    listener: SlotListener<never>,
    now: number,
    submittedAt: number,
  ): Promise<unknown> {
    if (this.#task !== undefined || this.#released) throw new Error('A slot runs one task, before its release.');
    const owner = this.#owner;
    const task = new AbortableTask(owner.gates.quotas?.charge(this.ticket.cost));
    this.#task = task;
    this.#listener = listener;
    this.#running = true;
    this.submittedAt = submittedAt;
    const { timeoutMs } = owner.settings;
    const { cap, timing, isSparse } = owner;
    this.isTimed = !isSparse || timing.timesNext(now);
    owner.started(this, (this.startedAt = isSparse ? timing.at : now));
    if (timeoutMs !== undefined) this.#limitTime(timeoutMs, task);
    try {
      const returned = cap === undefined ? handler(task) : cap.run((this.#capped = cap.begin()), handler, task);
      return Promise.resolve(returned).then(this.#onValue, this.#onError);
    } catch (error) {
      return Promise.reject(error).catch(this.#onError);
    }
  }

  #limitTime(timeoutMs: number, task: AbortableTask): void {
    const owner = this.#owner;
    this.#timeout = new Timer(owner.clock, () => {
      const now = owner.clock.now();
      const result = { ok: false, error: timeoutError(owner.name, timeoutMs) } as const;
      const verdict = this.#sample(result, now);
      AbortableTask.abort(task, result.error);
      this.#tell(result, verdict, now);
    });
    this.#timeout.set(timeoutMs);
  }

  /** A caller's deadline that ran out mostly in our own queue says nothing of the downstream. */
  #sampleTimeout(error: unknown): void {
    const now = this.#owner.clock.now();
    const ranMs = now - this.startedAt;
    if (ranMs < this.startedAt - this.submittedAt && ranMs < FAIR_CHANCE * this.#owner.stats.medianMs) return;
    this.#sample({ ok: false, error }, now);
  }

  /** The short way for a plain success in a run of brief tasks. False if it is not one. */
  #endUntimed(value: unknown): boolean {
    const owner = this.#owner;
    const listener = this.#listener;
    if (listener === undefined || this.#aborted || this.#released || !owner.isSparse || !owner.judge.isPlain(value))
      return false;
    const now = owner.timing.at;
    this.#running = false;
    this.#listener = undefined;
    owner.endedUntimed(this, now);
    listener.answer({ ok: true, value: value as never }, VERDICTS.success, this, now);
    return true;
  }

  #end(result: Result): void {
    if (!this.#running) return;
    const now = this.#owner.clock.now();
    if (this.#listener === undefined) return this.#stop(now);
    const verdict = this.#sample(result, now);
    // A decision listener may have abandoned the slot.
    if (this.#running) this.#stop(now);
    this.#tell(result, verdict, now);
  }

  #sample(result: Result, now: number): Verdict {
    if (this.#verdict !== undefined) return this.#verdict;
    const verdict =
      this.#aborted && !result.ok ? VERDICTS.ignore : this.#owner.judge.verdict(result, now - this.startedAt);
    this.#verdict = verdict;
    this.#owner.answered(this, result, verdict, now);
    return verdict;
  }

  #tell(result: Result, verdict: Verdict, now: number): void {
    const listener = this.#listener;
    this.#listener = undefined;
    listener?.answer(result as Result<never>, verdict, this, now);
  }

  #stop(now: number): void {
    if (this.#timeout !== undefined) {
      this.#timeout.clear();
      this.#timeout = undefined;
    }
    if (this.#capped !== undefined) {
      this.#capped.cap.end(this.#capped, now);
      this.#capped = undefined;
    }
    this.#running = false;
    this.#owner.ended(this, now);
    const onStop = this.#onStop;
    this.#onStop = undefined;
    if (this.#released) this.#owner.released(this, now);
    onStop?.();
  }
}
