import { clamp } from '../../support/numbers.ts';
import type { Level, Load } from './look.ts';

/** Rises are remembered for about this many rounds, unevenness for so many, and what a task allocates for so many. */
const ROUNDS = { rises: 100, unevenness: 20, bytesEach: 3 };
/** In a steady round, starts and ends differ by less than this part. */
const STEADY = 0.25;
/**
 * Unevenness is the variance of a round, over its mean times a rise. It is about 1 if each rise is one task's. Rises
 * count from `none` up to `full`. It starts at `first`. The work may change, so no round counts for more than `most`.
 */
const UNEVEN = { none: 0.03, full: 0.25, first: 0.4, most: 1.5 };

interface Sums {
  starts: number;
  bytes: number;
}

/**
 * Finds rare, large tasks. What memory rises by at once is taken to be one task's, unless rounds show that it was several
 * that came together: if tasks are alike, what they have allocated follows from the number that have started.
 */
export class LargeTasks {
  /** All three fade. */
  readonly #rises = { bytes: 0, squares: 0, mostNeed: 0 };
  #usual: Sums = { starts: 0, bytes: 0 };
  readonly #unevenness = { mean: UNEVEN.first, rounds: 1 };
  #round = { ms: 0, starts: 0, ends: 0 };
  /**
   * A round is measured from the point of the last one at which allocation was furthest ahead of starts, to that point of
   * its own. So a burst of starts is not parted from what it allocates.
   */
  #sinceMark: Sums = { starts: 0, bytes: 0 };
  #ahead: Sums | undefined = undefined;

  /** The size of the task that the average byte belongs to. */
  get bytes(): number {
    return this.#rise * clamp((this.#unevenness.mean - UNEVEN.none) / (UNEVEN.full - UNEVEN.none), 0, 1);
  }

  /** A rise that was never needed was garbage. */
  get #rise(): number {
    return Math.min(this.#rises.mostNeed, this.#rises.squares / this.#rises.bytes || 0);
  }

  look(level: Level, needBytes: number, { elapsedMs, roundMs, tasks }: Load): void {
    const [rises, round, fade] = [this.#rises, this.#round, Math.exp(-elapsedMs / (ROUNDS.rises * roundMs))];
    rises.mostNeed = Math.max(fade * rises.mostNeed, needBytes);
    if (tasks === undefined) return this.#forgetWork();
    const bytes = (level.allocatedWithGarbage ?? level.allocated) * level.limitBytes;
    rises.bytes = fade * rises.bytes + bytes;
    rises.squares = fade * rises.squares + bytes * level.atOnce * level.limitBytes;
    round.ms += elapsedMs;
    round.starts += tasks.starts;
    round.ends += tasks.ends;
    this.#sinceMark.starts += tasks.starts;
    this.#sinceMark.bytes += level.allocated * level.limitBytes;
    if (!this.#ahead || this.#excess(this.#sinceMark) > this.#excess(this.#ahead)) this.#ahead = { ...this.#sinceMark };
    if (round.ms >= roundMs && round.ends > 0) this.#endRound(this.#ahead);
  }

  /** A new lane's tasks cannot be counted with the old ones'. */
  #forgetWork(): void {
    this.#usual = { starts: 0, bytes: 0 };
    this.#sinceMark = { starts: 0, bytes: 0 };
    [this.#round, this.#ahead] = [{ ms: 0, starts: 0, ends: 0 }, undefined];
  }

  #excess({ starts, bytes }: Sums): number {
    return bytes - starts * (this.#usual.bytes / this.#usual.starts || 0);
  }

  #endRound(ahead: Sums): void {
    const [{ starts, ends }, usual, unevenness] = [this.#round, this.#usual, this.#unevenness];
    // The variance of a sum of tasks is its mean times a large one.
    const mean = ahead.bytes - this.#excess(ahead) / 2;
    const beyondOrdinary = this.#excess(ahead) ** 2 / mean - mean / Math.max(1, ahead.starts);
    const uneven = clamp(beyondOrdinary / this.#rise, -UNEVEN.full, UNEVEN.most);
    if (usual.starts > 0 && mean * this.#rise > 0 && Math.abs(starts - ends) < STEADY * ends) {
      // A round with less than one rise in it says little of them.
      const weight = Math.min(1, mean / this.#rise);
      unevenness.rounds = Math.min(ROUNDS.unevenness, unevenness.rounds + weight);
      unevenness.mean += ((uneven - unevenness.mean) * weight) / unevenness.rounds;
    }
    // A change of work should count once.
    const fade = uneven < UNEVEN.most ? 1 - 1 / ROUNDS.bytesEach : 0;
    this.#usual = { starts: fade * usual.starts + ahead.starts, bytes: fade * usual.bytes + ahead.bytes };
    this.#sinceMark = { starts: this.#sinceMark.starts - ahead.starts, bytes: this.#sinceMark.bytes - ahead.bytes };
    [this.#round, this.#ahead] = [{ ms: 0, starts: 0, ends: 0 }, undefined];
  }
}
