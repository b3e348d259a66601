import { type Backoff, backoffMs } from '../support/backoff.ts';
import type { Clock } from '../support/clock.ts';
import type { HeapNode } from '../support/heap.ts';
import { Timetable } from '../support/timetable.ts';
import type { Slot } from './lane/slot.ts';

/** The server's wait is added to the back-off, so that work which was told the same does not all return at once. */
export const retryDelayMs = (failures: number, backoff: Backoff, random: () => number, retryAfterMs = 0): number =>
  retryAfterMs + backoffMs(failures, backoff, random);

interface Wait<Item> {
  delay: HeapNode<Item> | undefined;
  isRunning: boolean;
}

/** Work between two attempts. An item is due once its delay has passed and its last run has ended. */
export class Attempts<Item> {
  /** As many as the feeder has accepted. */
  readonly #waits = new Map<Item, Wait<Item>>();
  readonly #clock: Clock;
  readonly #delays: Timetable<Item>;
  readonly #onDue: (item: Item, now: number) => void;

  constructor(clock: Clock, onDue: (item: Item, now: number) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
    this.#delays = new Timetable(clock, (item, now) => {
      const wait = this.#waits.get(item)!;
      this.#endDelay(wait);
      this.#release(item, wait, now);
    });
  }

  get size(): number {
    return this.#waits.size;
  }

  has(item: Item): boolean {
    return this.#waits.has(item);
  }

  /** Items may be deleted meanwhile. */
  items(): Iterable<Item> {
    return this.#waits.keys();
  }

  /** A handler that has timed out may still be running in `lastRun`. */
  add(item: Item, dueAt: number, now: number, lastRun?: Slot): void {
    const wait = { delay: this.#delays.add(item, dueAt, now), isRunning: lastRun?.running === true };
    this.#waits.set(item, wait);
    if (!wait.isRunning) return;
    lastRun?.whenStopped(() => {
      wait.isRunning = false;
      this.#release(item, wait, this.#clock.now());
    });
  }

  delete(item: Item): boolean {
    const wait = this.#waits.get(item);
    if (wait !== undefined) this.#endDelay(wait);
    return this.#waits.delete(item);
  }

  #endDelay(wait: Wait<Item>): void {
    if (wait.delay !== undefined) this.#delays.remove(wait.delay);
    wait.delay = undefined;
  }

  #release(item: Item, wait: Wait<Item>, now: number): void {
    if (wait.delay !== undefined || wait.isRunning || this.#waits.get(item) !== wait) return;
    this.#waits.delete(item);
    this.#onDue(item, now);
  }
}
