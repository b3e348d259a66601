import { lowQuantile } from '../../support/numbers.ts';
import type { Level, Load } from './look.ts';

/** Rises are remembered for about this many rounds, unevenness for so many, and what a task allocates for so many. */
const ROUNDS = { rises: 100, unevenness: 50, bytesEach: 3 };
/** In a steady round, starts and ends differ by less than this part. */
const STEADY = 0.25;
/** The work may change, so no round counts for more than this many rises. */
const MOST_UNEVEN = 2;
/** Rounds may have been even by luck, as far as so many deviations. */
const DEVIATIONS = 2;
/** What rounds have shown of smaller rises says nothing of ones so many times as large, if starts do not explain those. */
const NEW_KIND = 3;
/** About this many more ordinary tasks join a rise by chance. That is allowed for only up to this part of the room. */
const BY_CHANCE = { tasks: 2, room: 0.01 };

interface Sums {
  starts: number;
  bytes: number;
}

/**
 * Finds how much tasks differ in size. What memory rises by at once is taken to be one task's, unless rounds show
 * that several came together: if tasks are alike, what they have allocated follows from the number that have started.
 */
export class LargeTasks {
  /** All three fade. */
  readonly #rises = { bytes: 0, squares: 0, mostNeed: 0 };
  #usual: Sums = { starts: 0, bytes: 0 };
  /** The variance of rounds over their mean, the rounds that it rests on, and the rise in the last of those. */
  readonly #unevenness = { bytes: 0, rounds: 0, rise: 0 };
  #round = { ms: 0, starts: 0, ends: 0 };
  /**
   * A round is measured from the point of the last one at which allocation was furthest ahead of starts, to that point of
   * its own. So a burst of starts is not parted from what it allocates.
   */
  #sinceMark: Sums = { starts: 0, bytes: 0 };
  #ahead: Sums | undefined = undefined;

  /** The variance of a sum of tasks, over its mean. With a few large ones among small ones, that is a large one's size. */
  bytes(estimateBytes: number, room: number): number {
    const { bytes, rounds } = this.#unevenness;
    const ordinary = Math.min(estimateBytes, this.#usual.bytes / this.#usual.starts || Infinity);
    const luck = lowQuantile(rounds / 2, DEVIATIONS);
    const large = Math.min(this.#rise - ordinary, luck > 0 ? bytes / luck : Infinity);
    return Math.max(0, large - Math.min(BY_CHANCE.tasks * ordinary, BY_CHANCE.room * room));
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
    const mean = ahead.bytes - this.#excess(ahead) / 2;
    const isNewKind = Math.min(this.#rise, 2 * this.#excess(ahead)) > NEW_KIND * unevenness.rise;
    if (isNewKind) unevenness.rounds = 0;
    const uneven = Math.min(this.#excess(ahead) ** 2 / mean, MOST_UNEVEN * this.#rise);
    if (usual.starts > 0 && mean * this.#rise > 0 && Math.abs(starts - ends) < STEADY * ends) {
      // A round with less than one rise in it says little of them.
      const weight = Math.min(1, mean / this.#rise);
      unevenness.rounds = Math.min(ROUNDS.unevenness, unevenness.rounds + weight);
      unevenness.bytes += ((uneven - unevenness.bytes) * weight) / unevenness.rounds;
      unevenness.rise = this.#rise;
    }
    // A change of work should count once.
    const fade = uneven < MOST_UNEVEN * this.#rise ? 1 - 1 / ROUNDS.bytesEach : 0;
    this.#usual = { starts: fade * usual.starts + ahead.starts, bytes: fade * usual.bytes + ahead.bytes };
    this.#sinceMark = { starts: this.#sinceMark.starts - ahead.starts, bytes: this.#sinceMark.bytes - ahead.bytes };
    [this.#round, this.#ahead] = [{ ms: 0, starts: 0, ends: 0 }, undefined];
  }
}
