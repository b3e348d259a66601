import type { Clock } from '../resources/clock.ts';
import { type Result, type Verdict, VERDICTS } from './classify.ts';
import { timeoutError } from './errors.ts';
import { AbortableTask, type Task } from './task.ts';

/** The lane, as its slots see it. */
export interface SlotOwner {
  readonly name: string;
  readonly clock: Clock;
  readonly timeoutMs: number | undefined;
  judge(result: Result): Verdict;
  started(slot: Slot, now: number): void;
  answered(slot: Slot, verdict: Verdict, now: number): void;
  ended(slot: Slot): void;
  released(slot: Slot, now: number): void;
}

/** Hears how a task went, exactly once and never before `run` returns. It must not throw. */
export interface SlotListener<Value> {
  answer(result: Result<Value>, verdict: Verdict, slot: Slot, now: number): void;
}

/** The right to run one task: reserved before the work is fetched, then used or handed back, and released once. */
export class Slot {
  previous: Slot | undefined = undefined;
  next: Slot | undefined = undefined;
  standby: boolean;
  submittedAt = Number.NaN;
  startedAt = Number.NaN;
  readonly #owner: SlotOwner;
  #task: AbortableTask | undefined = undefined;
  #running = false;
  #answered = false;
  #aborted = false;
  #released = false;

  constructor(owner: SlotOwner, standby: boolean) {
    this.#owner = owner;
    this.standby = standby;
  }

  get used(): boolean {
    return this.#task !== undefined;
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
    if (this.#task !== undefined || this.#released) throw new Error('A slot runs one task, before its release.');
    const owner = this.#owner;
    const task = new AbortableTask();
    this.#task = task;
    this.#running = true;
    this.submittedAt = submittedAt;
    this.startedAt = now;
    owner.started(this, now);

    const cancel = owner.timeoutMs === undefined ? undefined : this.#limitTime(owner.timeoutMs, task, listener);
    let promise: Promise<Value>;
    try {
      promise = Promise.resolve(handler(task));
    } catch (error) {
      promise = Promise.reject(error);
    }
    promise.then(
      (value) => this.#end({ ok: true, value }, listener, cancel),
      (error: unknown) => this.#end({ ok: false, error }, listener, cancel),
    );
  }

  /** Aborts the task's signal. An error that follows is the caller's doing, and no sample. */
  abort(reason: unknown): void {
    if (this.#task === undefined || !this.#running) return;
    this.#aborted = true;
    AbortableTask.abort(this.#task, reason);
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
    this.#running = false;
    this.#answered = true;
    this.#released = true;
    this.#owner.ended(this);
    this.#owner.released(this, this.#owner.clock.now());
  }

  #limitTime<Value>(timeoutMs: number, task: AbortableTask, listener: SlotListener<Value>): () => void {
    const owner = this.#owner;
    return owner.clock.after(timeoutMs, () => {
      if (this.#answered) return;
      this.#answered = true;
      const now = owner.clock.now();
      const error = timeoutError(owner.name, timeoutMs);
      const result = { ok: false, error } as const;
      const verdict = this.#aborted ? VERDICTS.ignore : owner.judge(result);
      owner.answered(this, verdict, now);
      AbortableTask.abort(task, error);
      listener.answer(result, verdict, this, now);
    });
  }

  #end<Value>(result: Result<Value>, listener: SlotListener<Value>, cancelTimeout: (() => void) | undefined): void {
    cancelTimeout?.();
    if (!this.#running) return;
    const owner = this.#owner;
    const now = owner.clock.now();
    let verdict: Verdict | undefined;
    if (!this.#answered) {
      this.#answered = true;
      verdict = this.#aborted && !result.ok ? VERDICTS.ignore : owner.judge(result);
      owner.answered(this, verdict, now);
      // A decision listener may have abandoned the slot.
      if (!this.#running) return;
    }
    this.#running = false;
    owner.ended(this);
    if (this.#released) owner.released(this, now);
    if (verdict !== undefined) listener.answer(result, verdict, this, now);
  }
}
