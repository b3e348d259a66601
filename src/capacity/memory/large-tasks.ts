import { LOOK_MS } from '../readings/reading.ts';
import { RecentMax } from './recent-max.ts';

/** Looks are remembered for about this many rounds. */
const ROUNDS = 100;
/** The greatest answer stands for this part of the time that is remembered, so one that rests on little soon goes. */
const STANDS = 0.9;

interface Starts {
  readonly now: number;
  readonly elapsedMs: number;
  readonly roundMs: number;
  readonly started: number | undefined;
}

/**
 * Tells one task of 20 MB from ten of 2 MB that allocate together. If tasks are alike, memory rises between looks just
 * as unevenly as they start, whenever in its length each allocates. Any more unevenness comes from large ones.
 */
export class LargeTasks {
  // Fading sums over looks.
  #rises = 0;
  #risesSquared = 0;
  #seen = 0;
  #looks = 0;
  #starts = 0;
  #startsSquared = 0;
  readonly #bytes = new RecentMax();

  /** Returns the size of the task that the average byte belongs to, beyond an ordinary task's. */
  look(rise: number, { now, elapsedMs, roundMs, started }: Starts): number {
    if (started !== undefined && elapsedMs < 4 * LOOK_MS) {
      const fade = Math.exp(-elapsedMs / (ROUNDS * roundMs));
      // A collection hides the rise, which is taken to have been an ordinary one.
      this.#rises = fade * this.#rises + Math.max(0, rise);
      this.#risesSquared = fade * this.#risesSquared + Math.max(0, rise) ** 2;
      this.#seen = fade * this.#seen + (rise < 0 ? 0 : 1);
      this.#looks = fade * this.#looks + 1;
      this.#starts = fade * this.#starts + started;
      this.#startsSquared = fade * this.#startsSquared + started ** 2;
    }
    const usual = this.#rises / this.#seen;
    const burstiness = (this.#looks * this.#startsSquared) / this.#starts ** 2 - 1;
    // Looks may split a burst of starts and not its rise, so bursts count twice.
    const beyond = this.#risesSquared / this.#rises - usual * (1 + 2 * burstiness);
    return this.#bytes.add(now, Math.max(0, beyond) || 0, STANDS * this.#looks * LOOK_MS);
  }
}
