import type { Result } from '../../core/index.ts';

/** A map's results, each at its turn to be yielded. A `Map` would cost more than an empty task. */
export class ResultBuffer {
  /** Results held. */
  size = 0;
  /** The turn of the next to be yielded. */
  turn = 0;
  /** A ring, whose length is a power of two. The map bounds how far ahead a turn can be. */
  #ring: (Result | undefined)[] = Array(16).fill(undefined);

  /** The result whose turn it is, if it has come. */
  get next(): Result | undefined {
    return this.#ring[this.turn & (this.#ring.length - 1)];
  }

  put(turn: number, result: Result): void {
    while (turn - this.turn >= this.#ring.length) this.#ring = this.#doubled();
    this.#ring[turn & (this.#ring.length - 1)] = result;
    this.size++;
  }

  /** Ends a turn, whether or not it had a result. */
  pass(): void {
    if (this.next !== undefined) this.size--;
    this.#ring[this.turn++ & (this.#ring.length - 1)] = undefined;
  }

  #doubled(): (Result | undefined)[] {
    const { length } = this.#ring;
    const ring: (Result | undefined)[] = Array(2 * length).fill(undefined);
    for (let turn = this.turn; turn < this.turn + length; turn++) ring[turn % ring.length] = this.#ring[turn % length];
    return ring;
  }
}
