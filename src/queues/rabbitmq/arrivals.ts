import type { Clock } from '../../support/clock.ts';

interface Waiter<Item> {
  readonly count: number;
  readonly resolve: (items: Item[]) => void;
  readonly reject: (error: unknown) => void;
  readonly cancel: () => void;
}

/** Hands what a broker pushes to the polls that wait for it, oldest first. */
export class Arrivals<Item> {
  /** How many items the waiting polls have asked for. */
  wanted = 0;
  readonly #clock: Clock;
  readonly #onUnasked: (items: Item[]) => void;
  readonly #waiters = new Set<Waiter<Item>>();
  #items: Item[] = [];

  constructor(clock: Clock, onUnasked: (items: Item[]) => void) {
    this.#clock = clock;
    this.#onUnasked = onUnasked;
  }

  wait(count: number, waitMs: number): Promise<Item[]> {
    return new Promise((resolve, reject) => {
      const cancel = this.#clock.after(waitMs, () => this.#end(waiter).resolve([]), true);
      const waiter = { count, resolve, reject, cancel };
      this.#waiters.add(waiter);
      this.wanted += count;
    });
  }

  /** Items that come in one read of the socket are handed on together. */
  add(item: Item): void {
    if (this.#items.push(item) === 1) this.#handOnSoon();
  }

  endWaits(error?: unknown): void {
    for (const waiter of this.#waiters) {
      if (error === undefined) this.#end(waiter).resolve([]);
      else this.#end(waiter).reject(error);
    }
  }

  #handOnSoon(): void {
    queueMicrotask(() => this.#handOn());
  }

  #handOn(): void {
    if (this.#waiters.size === 0) return this.#onUnasked(this.#items.splice(0));
    for (const waiter of this.#waiters) {
      this.#end(waiter).resolve(this.#items.splice(0, waiter.count));
      if (this.#items.length === 0) return;
    }
    // The rest must not overtake those on their way through the polls' promises. A microtask's tick comes after those.
    process.nextTick(() => this.#handOnSoon());
  }

  #end(waiter: Waiter<Item>): Waiter<Item> {
    this.#waiters.delete(waiter);
    this.wanted -= waiter.count;
    waiter.cancel();
    return waiter;
  }
}
