import type { Outcome } from '../../laws/law.ts';
import type { Clock } from '../../support/clock.ts';
import { Timer } from '../../support/timer.ts';
import type { LaneView } from '../gates/gate.ts';

export interface TaskWatcher {
  taskEnded(outcome: Outcome, latencyMs: number, now: number): void;
}

/** A run is so many successes within this time, with no older task running. It is also how old `at` may be. */
const RUN = { tasks: 64, ms: 1 };
/** In a run, the clock is read at one start in so many, and one task in so many is timed: a prime, to follow no pattern in the work. */
const ONE_IN = { reads: 16, isTimed: 127 };

/**
 * Reading the clock and keeping statistics cost more than a task that waits for nothing. So in a run of such tasks
 * most are only counted, and take the last reading as their time. A failure, a slow task or a timer ends the run.
 * The law hears of the timed ones alone. They are chosen as they start, so how a task ends has no say in it.
 * Once a task outlasts its run's timer, all are timed for good: the few that wait are the ones that the law must see.
 */
export class TaskTiming {
  /** The last reading in a run. */
  at = 0;
  timesAll = false;
  readonly #clock: Clock;
  readonly #listeners: LaneView['events']['listeners'];
  readonly #timer: Timer;
  /** While there are any, every task is timed. */
  #watchers: readonly TaskWatcher[] = [];
  #isInRun = false;
  #since = -Infinity;
  #count = 0;

  constructor(lane: LaneView) {
    this.#clock = lane.clock;
    this.#listeners = lane.events.listeners;
    const onTurn = (): void => {
      this.timesAll ||= lane.inFlight > 0;
      this.#endRun();
    };
    this.#timer = new Timer(lane.clock, onTurn, true);
  }

  get isSparse(): boolean {
    return this.#isInRun && this.#listeners.task.length === 0;
  }

  watch(watcher: TaskWatcher): void {
    this.#watchers = [...this.#watchers, watcher];
    this.#endRun();
  }

  unwatch(watcher: TaskWatcher): void {
    this.#watchers = this.#watchers.filter((other) => other !== watcher);
  }

  /** In a run: says whether the task that starts is to be timed, and brings `at` up to its start. */
  timesNext(now: number): boolean {
    const isTimed = ++this.#count % ONE_IN.isTimed === 0;
    const time = isTimed || this.#count % ONE_IN.reads === 0 ? this.#clock.now() : now;
    if (time - this.at > RUN.ms) this.#endRun();
    if (time > this.at) this.at = time;
    return isTimed;
  }

  /** Hears of each task that was timed, and of each that failed. `oldestMs` is the age of the lane's oldest. */
  ended(outcome: Outcome, serviceMs: number, oldestMs: number, now: number): void {
    for (const watcher of this.#watchers) watcher.taskEnded(outcome, serviceMs, now);
    if (outcome !== 'success' || oldestMs >= RUN.ms || this.timesAll || this.#watchers.length > 0)
      return this.#endRun();
    this.at = now;
    if (this.#isInRun) return;
    if (now - this.#since >= RUN.ms) {
      this.#since = now;
      this.#count = 0;
    }
    if (++this.#count < RUN.tasks) return;
    this.#isInRun = true;
    this.#timer.set(RUN.ms);
  }

  #endRun(): void {
    this.#isInRun = false;
    this.#count = 0;
  }
}
