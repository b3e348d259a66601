import { AsyncLocalStorage } from 'node:async_hooks';
import type { Clock } from '../support/clock.ts';
import { Budget, type Claimant } from '../support/budget.ts';
import type { Warnings } from '../support/notice.ts';
import { Timer } from '../support/timer.ts';
import { runWakes, type Sleeper, wakeLater } from '../support/wakes.ts';

/** A running task of an `enforce` lane. */
export interface CappedTask {
  readonly cap: CapacityCap;
  /** Its unfinished calls to `enforce` limiters. */
  innerCalls: number;
  running: boolean;
}

/** A limiter that waits for room under the cap. */
export interface CapWaiter extends Claimant {
  readonly lane: Sleeper & { readonly name: string; readonly held: number };
  /** Its unfinished calls that tasks made. */
  readonly innerCalls: number;
  /** Lets it have one slot past the cap, from now on. */
  keepsSlot: boolean;
}

/** With no task ended for this long, a stall is assumed. The wait doubles each time that this frees nothing. */
const ASSUME_STALL_MS = 30_000;

// It costs nothing until its first use, which only a controller with a `maxCapacity` makes.
const currentTask = new AsyncLocalStorage<CappedTask>();

/**
 * The user's `maxCapacity`, as a hard bound. Tasks that fill it may all be waiting on inner limiters, and then one
 * inner call must pass it. To tell that stall from honest work, it follows which task made each call.
 */
export class CapacityCap {
  readonly budget: Budget;
  readonly #clock: Clock;
  readonly #events: Warnings;
  readonly #waiters = new Set<CapWaiter>();
  readonly #innerWaiters = new Set<CapWaiter>();
  #running = 0;
  /** Running tasks with an unfinished inner call. */
  #blocked = 0;
  #endedAt = -Infinity;
  readonly #timer: Timer;
  #wait = { since: 0, ms: 0 };

  constructor(size: number, clock: Clock, events: Warnings) {
    this.budget = new Budget(size);
    this.#clock = clock;
    this.#events = events;
    this.#timer = new Timer(clock, () => this.#checkProgress());
  }

  get isStalled(): boolean {
    return this.#blocked > 0 && this.#blocked === this.#running;
  }

  begin(): CappedTask {
    this.#running++;
    return { cap: this, innerCalls: 0, running: true };
  }

  run<Argument, Value>(task: CappedTask, handler: (argument: Argument) => Value, argument: Argument): Value {
    return currentTask.run(task, handler, argument);
  }

  end(task: CappedTask, now: number): void {
    task.running = false;
    this.#running--;
    if (task.innerCalls > 0) this.#blocked--;
    this.#endedAt = now;
  }

  /** Returns the task that is making a call, if one is. */
  beginInnerCall(): CappedTask | undefined {
    const task = currentTask.getStore();
    if (task?.cap !== this || !task.running) return undefined;
    if (task.innerCalls++ === 0) this.#blocked++;
    return task;
  }

  endInnerCall(task: CappedTask): void {
    if (--task.innerCalls === 0 && task.running) this.#blocked--;
  }

  /** A slot is about to come free. While most tasks wait on inner calls, another outer one would only add to them. */
  favourInnerCall(): void {
    if (2 * this.#blocked <= this.#running) return;
    const [oldest] = this.#innerWaiters;
    if (oldest !== undefined) this.budget.moveToFront(oldest);
  }

  /** Queues wakes for the limiters that could end a stall. */
  wakeIfStalled(): void {
    if (this.isStalled) for (const { lane } of this.#innerWaiters) wakeLater(lane);
  }

  addWaiter(waiter: CapWaiter): void {
    this.#waiters.add(waiter);
    if (waiter.innerCalls > 0) this.#innerWaiters.add(waiter);
    if (!this.#timer.isSet) this.#expectProgress(ASSUME_STALL_MS);
  }

  removeWaiter(waiter: CapWaiter): void {
    this.#innerWaiters.delete(waiter);
    if (this.#waiters.delete(waiter) && this.#waiters.size === 0) this.#timer.clear();
  }

  #expectProgress(ms: number): void {
    this.#wait = { since: this.#clock.now(), ms };
    this.#timer.set(ms);
  }

  /** A call that reaches its limiter through a socket or an emitter cannot be traced to the task that waits on it. */
  #checkProgress(): void {
    const { since, ms } = this.#wait;
    if (this.#endedAt > since) return this.#expectProgress(ASSUME_STALL_MS);
    // An inner call comes after the task that makes it, so the latest waiter is the likeliest.
    const waiter = [...this.#waiters].findLast(({ lane }) => lane.held === 0);
    if (waiter === undefined) return;
    this.#expectProgress(2 * ms);
    waiter.keepsSlot = true;
    const lane = waiter.lane.name;
    const message = `No task has ended for ${ms / 1000} s with maxCapacity (${this.budget.size}) used up. They may be waiting on "${lane}", so it keeps one slot past the cap.`;
    this.#events.warnSparingly({ code: 'FLYBALL_CAPACITY_PASSED', lane, message });
    wakeLater(waiter.lane);
    runWakes();
  }
}
