import type { Clock } from '../../support/clock.ts';
import { Timer } from '../../support/timer.ts';

const PERIOD_MS = 10_000;
const LINES_PER_PERIOD = 20;

export interface DigestWriter<Item> {
  /** `repeats` is how many earlier items this one stands for. */
  write(item: Item, repeats: number): void;
  leftOut(count: number): void;
  /** An item that is no news takes none of the period's lines, though it still replaces one that is held. */
  isNews?(item: Item): boolean;
}

/**
 * Keeps a stream of events from flooding a log. A key's first event is written at once, and after that its latest,
 * once a period. Past a period's allowance, events are only counted.
 */
export class Digest<Item> {
  readonly #period: Timer;
  readonly #writer: DigestWriter<Item>;
  readonly #written = new Set<string>();
  readonly #held = new Map<string, { latest: Item; repeats: number }>();
  #leftOut = 0;

  constructor(clock: Clock, writer: DigestWriter<Item>) {
    this.#period = new Timer(clock, () => this.flush(), true);
    this.#writer = writer;
  }

  add(key: string, item: Item): void {
    const held = this.#held.get(key);
    if (!held && this.#writer.isNews?.(item) === false) return;
    this.#startPeriod();
    if (held) {
      held.latest = item;
      held.repeats++;
    } else if (this.#written.has(key)) {
      this.#held.set(key, { latest: item, repeats: 0 });
    } else if (this.#written.size < LINES_PER_PERIOD) {
      this.#written.add(key);
      this.#writer.write(item, 0);
    } else {
      this.#leftOut++;
    }
  }

  /** Writes what is held back, and so ends the period. */
  flush(): void {
    this.#period.clear();
    const wasFull = this.#leftOut > 0;
    this.#written.clear();
    for (const [key, { latest, repeats }] of this.#held) {
      this.#writer.write(latest, repeats);
      // After a full period the busy keys give up their places, or no other would ever get one.
      if (!wasFull) this.#written.add(key);
    }
    this.#held.clear();
    if (wasFull) this.#writer.leftOut(this.#leftOut);
    this.#leftOut = 0;
    if (this.#written.size > 0) this.#startPeriod();
  }

  #startPeriod(): void {
    if (!this.#period.isSet) this.#period.set(PERIOD_MS);
  }
}
