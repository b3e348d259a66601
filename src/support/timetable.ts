import type { Clock } from './clock.ts';
import { Heap, type HeapNode } from './heap.ts';

/** Any number of items that each fall due at a time, on one timer. The timer keeps the process alive. */
export class Timetable<Item> {
  readonly #heap = new Heap<Item>();
  readonly #clock: Clock;
  readonly #onDue: (item: Item, now: number) => void;
  #timerAt = Infinity;
  #cancel: (() => void) | undefined = undefined;

  /** `onDue` must remove the item. */
  constructor(clock: Clock, onDue: (item: Item, now: number) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  get size(): number {
    return this.#heap.size;
  }

  get first(): Item | undefined {
    return this.#heap.top?.item;
  }

  add(item: Item, dueAt: number, now: number): HeapNode<Item> {
    if (dueAt < this.#timerAt) this.#setTimer(dueAt, now);
    return this.#heap.push(item, dueAt);
  }

  remove(node: HeapNode<Item>): void {
    this.#heap.remove(node);
    if (this.#heap.size === 0) this.#clearTimer();
  }

  /** Serves the items that are overdue, without waiting for a timer that a busy event loop has made late. */
  serveOverdue(now: number): void {
    for (let top = this.#heap.top; top !== undefined && top.key < now; top = this.#heap.top) this.#onDue(top.item, now);
  }

  #setTimer(dueAt: number, now: number): void {
    this.#cancel?.();
    this.#timerAt = dueAt;
    this.#cancel = this.#clock.after(Math.max(0, dueAt - now), () => this.#fire());
  }

  #clearTimer(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    this.#timerAt = Infinity;
  }

  #fire(): void {
    const now = this.#clock.now();
    const until = Math.max(now, this.#timerAt);
    for (let top = this.#heap.top; top !== undefined && top.key <= until; top = this.#heap.top) {
      this.#onDue(top.item, now);
    }
    const next = this.#heap.top;
    if (next !== undefined) this.#setTimer(next.key, now);
  }
}
