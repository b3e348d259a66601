import { clamp } from '../../support/numbers.ts';

/** Rounds are remembered for about this many. */
const ROUNDS = 30;
/** What alike tasks allocate in a round is read only to within this part. */
const NOISE = 0.15;

interface Counts {
  readonly elapsedMs: number;
  readonly roundMs: number;
  readonly starts: number;
  readonly ends: number;
}

/**
 * Finds large tasks where starts come in bunches, which hide them from one look to the next. If tasks are alike, what a
 * whole round allocates follows from their number. The variance beyond that, over the mean, is the size of a large one.
 */
export class UnevenRounds {
  #round = { ms: 0, starts: 0, ends: 0, bytes: 0 };
  /** Fading sums over rounds. */
  #tasks = 0;
  #bytes = 0;
  #squares = 0;
  /** The last round's bytes beyond what was expected, and how that differed from the round before. */
  #excess = 0;
  #change = 0;

  /** Returns the size of the task that the average byte belongs to, beyond an ordinary task's. */
  look(bytes: number, { elapsedMs, roundMs, starts, ends }: Counts): number {
    const round = this.#round;
    round.ms += elapsedMs;
    round.starts += starts;
    round.ends += ends;
    round.bytes += bytes;
    if (round.ms >= roundMs && round.ends > 0) {
      const fade = 1 - 1 / ROUNDS;
      this.#tasks = fade * this.#tasks + (round.starts + round.ends) / 2;
      this.#bytes = fade * this.#bytes + round.bytes;
      // A task may allocate as it starts or as it ends.
      const [fewest, most] = [Math.min(round.starts, round.ends), Math.max(round.starts, round.ends)];
      const each = this.#bytes / this.#tasks;
      const expected = clamp(round.bytes, each * fewest, each * most);
      // Chance rises and falls back. A change of work does not, and so adds nothing to this product.
      const change = round.bytes - expected - this.#excess;
      this.#squares = fade * this.#squares - change * this.#change - (NOISE * expected) ** 2;
      [this.#excess, this.#change] = [round.bytes - expected, change];
      this.#round = { ms: 0, starts: 0, ends: 0, bytes: 0 };
    }
    return Math.max(0, this.#squares / this.#bytes) || 0;
  }
}
