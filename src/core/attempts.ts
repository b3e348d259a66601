import { type Backoff, backoffMs } from '../support/backoff.ts';
import type { Clock } from '../support/clock.ts';
import type { HeapNode } from '../support/heap.ts';
import { Timetable } from '../support/timetable.ts';
import type { Slot } from './lane/slot.ts';

/** The server's wait is added to the back-off, so that work which was told the same does not all return at once. */
export const retryDelayMs = (failures: number, backoff: Backoff, random: () => number, retryAfterMs = 0): number =>
  retryAfterMs + backoffMs(failures, backoff, random);

/** Work between two attempts. An item is due once its delay has passed and its last run has ended. */
export class Attempts<Item> {
  /** As many as the feeder has accepted. One whose last run goes on has no place in `#delays` yet. */
  readonly #waits = new Map<Item, HeapNode<Item> | undefined>();
  readonly #clock: Clock;
  readonly #delays: Timetable<Item>;

  constructor(clock: Clock, onDue: (item: Item, now: number) => void) {
    this.#clock = clock;
    this.#delays = new Timetable(clock, (item, now) => {
      this.delete(item);
      onDue(item, now);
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
    this.#waits.set(item, lastRun?.running ? undefined : this.#delays.add(item, dueAt, now));
    if (!lastRun?.running) return;
    lastRun.whenStopped(() => {
      if (this.has(item) && this.#waits.get(item) === undefined) this.add(item, dueAt, this.#clock.now());
    });
  }

  delete(item: Item): boolean {
    const delay = this.#waits.get(item);
    if (delay !== undefined) this.#delays.remove(delay);
    return this.#waits.delete(item);
  }
}
