import { AllocationTrial } from './allocation-trial.ts';
import type { Occupancy } from './readings/reading.ts';
import { RecentMax } from './recent-max.ts';

/** Tasks are weighed over about this many of their lengths. */
const ROUNDS = 10;
/** Tasks are taken to hold their memory for at least this part of their length. What comes and goes faster is garbage. */
const LEAST_PART = 1 / 3;
/** The most of the limit that a stall may fill because of a trial. */
const FULLEST = 0.95;

/** The whole process's memory at one look, in fractions of one limit. */
export interface MemoryUse {
  readonly level: number;
  /** The part of the level that is live, and of the kind that `allocated` counts. */
  readonly live: number;
  /** What was allocated since the last look, less any that is known to have been garbage at once. */
  readonly allocated: number;
}

/**
 * The slots that fit if every task holds its memory at the same moment. A level shows only the tasks that hold theirs
 * now, but a stall in the step after an allocation leaves them all there. So tasks are weighed by what they allocate.
 */
export class MemoryOverlap {
  readonly #spanMs: number;
  readonly #recent: Record<'level' | 'live' | 'peak' | 'settled', RecentMax>;
  readonly #trial = new AllocationTrial();
  /** What is live but not the lane's: the least ever seen, or what a trial has shown. */
  #least = Infinity;
  #shown = 0;
  // Fading sums.
  #allocated = 0;
  #ended = 0;
  #slots = Infinity;

  constructor(spanMs: number) {
    this.#spanMs = spanMs;
    const recent = (): RecentMax => new RecentMax(spanMs);
    this.#recent = { level: recent(), live: recent(), peak: recent(), settled: recent() };
  }

  get slots(): number {
    return this.#trial.slots ?? this.#slots;
  }

  /** `ended` counts the lane's tasks since the last look. It is never held below `fewestSlots`. */
  observe(goal: number, use: MemoryUse, occupancy: Occupancy, ended: number, fewestSlots: number): void {
    const [recent, { now }, spanMs] = [this.#recent, occupancy, this.#spanMs];
    const level = recent.level.add(now, use.level, spanMs);
    const live = recent.live.add(now, use.live, spanMs);
    const peak = recent.peak.add(now, occupancy.peak, spanMs);
    const settled = recent.settled.add(now, Math.max(1, occupancy.settled), spanMs);
    const fade = Math.exp(-ended / (ROUNDS * settled));
    this.#allocated = fade * this.#allocated + use.allocated;
    this.#ended = fade * this.#ended + ended;

    this.#least = Math.min(this.#least, use.live);
    this.#shown = Math.min(this.#shown, live);
    const own = live - Math.max(this.#least, this.#shown);

    const perTask = this.#allocated / Math.max(1, this.#ended);
    const cost = Math.min(perTask, own / settled / LEAST_PART);
    const fit = cost > 0 ? Math.max(0, goal - level + own) / cost : Infinity;
    // A step up must not overflow in a stall that the present tasks would survive.
    const mostTasks = (fullest: number): number => (fullest - level + own) / perTask;
    const mostSlots = mostTasks(1) < settled ? Infinity : mostTasks(FULLEST);

    const tasks = occupancy.peak;
    if (tasks >= Math.max(1, Math.floor(this.#slots))) this.#trial.request(now, tasks);
    const look = { now, tasks, ended, allocated: use.allocated, live: use.live - this.#least };
    const owner = this.#trial.observe(look, fewestSlots, mostSlots);
    if (owner !== undefined) this.#shown = owner === 'other work' ? live : 0;

    // Few tasks are weighed badly, so a step goes only as far as the geometric mean.
    const earned = Math.min(fit, Math.sqrt(settled * fit));
    // No slot in use is taken back while the memory may be other work's.
    this.#slots = owner === 'lane' ? earned : Math.max(earned, Math.min(this.#slots, peak));
  }
}
