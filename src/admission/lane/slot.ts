import type { Clock } from '../../resources/clock.ts';
import { type Result, type Verdict, VERDICTS } from '../outcomes/classify.ts';
import { timeoutError } from '../../support/errors.ts';
import { TICKETS, type Ticket } from '../gates/gate.ts';
import { GateList } from '../gates/gate-list.ts';
import type { Judge } from '../outcomes/judge.ts';
import { AbortableTask, type Task } from '../task.ts';

/** The lane, as its slots see it. */
export interface SlotOwner {
  readonly name: string;
  readonly clock: Clock;
  readonly timeoutMs: number | undefined;
  readonly judge: Judge;
  started(slot: Slot, now: number): void;
  answered(slot: Slot, result: Result, verdict: Verdict, now: number): void;
  ended(slot: Slot, now: number): void;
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
  /** What it was reserved for, and the gates that it took from. */
  ticket: Ticket = TICKETS.work;
  gates = GateList.EMPTY;
  submittedAt = Number.NaN;
  startedAt = Number.NaN;
  areaAtStartMs = Number.NaN;
  readonly #owner: SlotOwner;
  #task: AbortableTask | undefined = undefined;
  /** Set until it has heard the answer. */
  #listener: SlotListener<never> | undefined = undefined;
  #cancelTimeout: (() => void) | undefined = undefined;
  #running = false;
  #aborted = false;
  #released = false;
  readonly #onValue = (value: unknown): void => this.#end({ ok: true, value });
  readonly #onError = (error: unknown): void => this.#end({ ok: false, error });

  constructor(owner: SlotOwner) {
    this.#owner = owner;
  }

  get used(): boolean {
    return this.#task !== undefined;
  }

  get running(): boolean {
    return this.#running;
  }

  /** Makes a finished slot as new, for a lane that knows nobody else still refers to it. */
  renew(): this {
    this.#task = undefined;
    this.#aborted = false;
    this.#released = false;
    return this;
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
    this.#listener = listener;
    this.#running = true;
    this.submittedAt = submittedAt;
    this.startedAt = now;
    owner.started(this, now);
    if (owner.timeoutMs !== undefined) this.#limitTime(owner.timeoutMs, task);
    try {
      Promise.resolve(handler(task)).then(this.#onValue, this.#onError);
    } catch (error) {
      Promise.reject(error).catch(this.#onError);
    }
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
    this.#listener = undefined;
    this.#released = true;
    this.#stop(this.#owner.clock.now());
  }

  #limitTime(timeoutMs: number, task: AbortableTask): void {
    const owner = this.#owner;
    this.#cancelTimeout = owner.clock.after(timeoutMs, () => {
      const now = owner.clock.now();
      const result = { ok: false, error: timeoutError(owner.name, timeoutMs) } as const;
      const verdict = this.#sample(result, now);
      AbortableTask.abort(task, result.error);
      this.#tell(result, verdict, now);
    });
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
    const verdict =
      this.#aborted && !result.ok ? VERDICTS.ignore : this.#owner.judge.verdict(result, now - this.startedAt);
    this.#owner.answered(this, result, verdict, now);
    return verdict;
  }

  #tell(result: Result, verdict: Verdict, now: number): void {
    const listener = this.#listener;
    this.#listener = undefined;
    listener?.answer(result as Result<never>, verdict, this, now);
  }

  #stop(now: number): void {
    this.#cancelTimeout?.();
    this.#running = false;
    this.#owner.ended(this, now);
    if (this.#released) this.#owner.released(this, now);
  }
}
