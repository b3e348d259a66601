import type { Clock } from './clock.ts';
import { Heap, type HeapNode } from './heap.ts';
import { Timer } from './timer.ts';

/** Any number of items that each fall due at a time, on one timer. The timer keeps the process alive. */
export class Timetable<Item> {
  readonly #heap = new Heap<Item>();
  readonly #clock: Clock;
  readonly #onDue: (item: Item, now: number) => void;
  readonly #timer: Timer;

  /** `onDue` must remove the item. */
  constructor(clock: Clock, onDue: (item: Item, now: number) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
    this.#timer = new Timer(clock, () => this.#fire());
  }

  add(item: Item, dueAt: number, now: number): HeapNode<Item> {
    this.#timer.setBy(dueAt, now);
    return this.#heap.push(item, dueAt);
  }

  remove(node: HeapNode<Item>): void {
    this.#heap.remove(node);
    if (this.#heap.size === 0) this.#timer.clear();
  }

  /** Serves the items that are overdue, without waiting for a timer that a busy event loop has made late. */
  serveOverdue(now: number): void {
    for (let top = this.#heap.top; top !== undefined && top.key < now; top = this.#heap.top) this.#onDue(top.item, now);
  }

  #fire(): void {
    const now = this.#clock.now();
    for (let top = this.#heap.top; top !== undefined && top.key <= now; top = this.#heap.top) {
      this.#onDue(top.item, now);
    }
    const next = this.#heap.top;
    if (next !== undefined) this.#timer.setBy(next.key, now);
  }
}
