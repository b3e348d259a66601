import type { Unevenness } from './readings/reading.ts';

/** Room is kept for this many standard deviations above the usual peak. */
const DEVIATIONS = 4;
/** The weight that a round keeps at each later one. */
const FADE = 0.95;
/** Tasks may allocate this many times what was measured, since a collection hides the step that it falls in. */
const UNSEEN_ALLOCATION = 2;

/**
 * The slots that leave room for a run of unusually large tasks. What tasks usually hold comes from the peak of each
 * round, which lasts one task's length. How much they differ comes from the sampler.
 */
export class MemoryTail {
  #round = { held: 0, tasks: 0, endsAt: 0 };
  // Fading sums over the rounds that have ended.
  #held = 0;
  #tasks = 0;

  /** `held` is the part of the level that may be the tasks'. */
  observe(now: number, held: number, tasks: number, taskMs: number): void {
    if (tasks === 0) return;
    const round = this.#round;
    if (round.tasks === 0) round.endsAt = now + taskMs;
    round.held = Math.max(round.held, held);
    round.tasks = Math.max(round.tasks, tasks);
    if (now < round.endsAt) return;
    this.#held = FADE * this.#held + round.held;
    this.#tasks = FADE * this.#tasks + round.tasks;
    this.#round = { held: 0, tasks: 0, endsAt: 0 };
  }

  /** The most tasks whose worst likely peak fits in `room`. */
  slotsIn(room: number, { mean, variance, largeStep }: Unevenness): number {
    const tasks = this.#tasks + this.#round.tasks;
    // Tasks hold no more than they allocate; the rest is a cache or another lane.
    const held = Math.min(this.#held + this.#round.held, UNSEEN_ALLOCATION * mean * tasks);
    if (held === 0 || variance === 0) return Infinity;
    // Uneven garbage needs no room, so the variance counts only as far as what is held could account for it.
    const lump = Math.min(largeStep, (variance * tasks) / held);
    // A mean that rests on a few large tasks may be low by chance.
    const cost = (held + Math.sqrt(lump * held)) / tasks;
    // The variance of a sum of tasks is lump × mean, so this solves mean + margin × √mean = room.
    const margin = DEVIATIONS * Math.sqrt(lump);
    const root = (Math.sqrt(margin ** 2 + 4 * Math.max(0, room)) - margin) / 2;
    return root ** 2 / cost;
  }
}
