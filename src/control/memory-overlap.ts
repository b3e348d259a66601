import type { Occupancy } from './reading.ts';
import { RecentMax } from './recent-max.ts';

/** Tasks are weighed over about this many of their lengths. */
const ROUNDS = 10;
/** Tasks are taken to hold their memory for at least this part of their length. What comes and goes faster is garbage. */
const LEAST_PART = 1 / 3;

/** The whole process's memory at one look, in fractions of one limit. */
export interface Holdings {
  readonly level: number;
  /** The part of the level that tasks may be holding. */
  readonly held: number;
  /** What was allocated since the last look, less any that is known to have been garbage at once. */
  readonly allocated: number;
}

/**
 * The slots that fit if every task holds its memory at the same moment. A level shows only the tasks that hold theirs
 * now, but a stall in the step after an allocation leaves them all there. So tasks are weighed by what they allocate.
 */
export class MemoryOverlap {
  readonly #spanMs: number;
  readonly #recent: Record<'level' | 'held' | 'peak' | 'settled', RecentMax>;
  // Fading sums.
  #allocated = 0;
  #ended = 0;
  #slots = Infinity;

  constructor(spanMs: number) {
    this.#spanMs = spanMs;
    const recent = (): RecentMax => new RecentMax(spanMs);
    this.#recent = { level: recent(), held: recent(), peak: recent(), settled: recent() };
  }

  get slots(): number {
    return this.#slots;
  }

  /** `ended` counts the lane's tasks since the last look. */
  observe(goal: number, holdings: Holdings, occupancy: Occupancy, ended: number): void {
    const [recent, { now }, spanMs] = [this.#recent, occupancy, this.#spanMs];
    const level = recent.level.add(now, holdings.level, spanMs);
    const held = recent.held.add(now, holdings.held, spanMs);
    const peak = recent.peak.add(now, occupancy.peak, spanMs);
    const settled = recent.settled.add(now, Math.max(1, occupancy.settled), spanMs);
    const fade = Math.exp(-ended / (ROUNDS * settled));
    this.#allocated = fade * this.#allocated + holdings.allocated;
    this.#ended = fade * this.#ended + ended;

    const cost = Math.min(this.#allocated / Math.max(1, this.#ended), held / settled / LEAST_PART);
    const fit = cost > 0 ? Math.max(0, goal - level + held) / cost : Infinity;
    // Few tasks are weighed badly, so a step goes half of the way. No slot is taken back: the memory may be another lane's.
    this.#slots = Math.max(peak, Math.sqrt(settled * fit));
  }
}
