import { RecentMax } from './recent-max.ts';

/** How many tasks a level of memory was measured with. */
export interface Occupancy {
  readonly now: number;
  /** The most slots in use since the last look. */
  readonly peak: number;
  /** Slots in use for a whole task's length, and so known to have allocated what they will. */
  readonly settled: number;
  readonly taskMs: number;
}

interface Point {
  readonly level: number;
  readonly tasks: number;
}

/** Caches grow and shrink, so a quiet moment is compared with for this long, or twice that at most. */
const QUIET_MS = 30_000;

const quieter = (old: Point | undefined, point: Point): Point => (old && old.tasks < point.tasks ? old : point);

/**
 * The slots that fit under one memory target. A level is `base + cost × tasks`, and neither part is known:
 * - growth assumes the worst, that all of the level is the tasks', so that no step can cross the target;
 * - the cost of a task, measured against the quietest recent moment, foresees a crossing;
 * - past the target, slots are cut in proportion, unless fewer tasks prove not to help.
 */
export class MemoryRoom {
  readonly #target: number;
  readonly #pause: number;
  /** Tasks that start together allocate and free together, so one level may be a trough: the highest recent one counts. */
  readonly #recentLevels: RecentMax;
  readonly #recentBounds: RecentMax;
  #earned = 1;
  #foreseen = Infinity;
  #base = Infinity;
  #quiet: Point | undefined = undefined;
  #nextQuiet: Point | undefined = undefined;
  #quietUntil = -Infinity;
  /** Where the level stood when it passed its goal. */
  #crowded: Point | undefined = undefined;

  constructor(target: number, pause: number, longestTaskMs: number) {
    this.#target = target;
    this.#pause = pause;
    this.#recentLevels = new RecentMax(longestTaskMs);
    this.#recentBounds = new RecentMax(longestTaskMs);
  }

  get slots(): number {
    return Math.max(1, Math.floor(Math.min(this.#earned, this.#foreseen)));
  }

  /** Memory that is not the tasks' may pass the target by itself; they still get half of what is left. */
  get #goal(): number {
    return Math.max(this.#target, (Math.min(this.#base, this.#pause) + this.#pause) / 2);
  }

  allow(slots: number): void {
    this.#earned = Math.max(this.#earned, slots);
  }

  /** Learns from a level that may count garbage: it can show that there is room, but never that there is none. */
  observeAtMost(level: number, { now, peak, settled, taskMs }: Occupancy): void {
    this.#base = Math.min(this.#base, level);
    this.#quiet ??= { level, tasks: peak };
    if (peak <= this.#quiet.tasks) this.#foreseen = Infinity;
    this.#grow(this.#recentBounds.add(now, level, taskMs), settled);
  }

  observe(level: number, occupancy: Occupancy): void {
    const point = { level, tasks: occupancy.peak };
    const highest = this.#recentLevels.add(occupancy.now, level, occupancy.taskMs);
    this.#base = Math.min(this.#base, level);
    this.#learnBase(point);
    const quiet = this.#noteQuiet(point, occupancy.now);
    const goal = this.#goal;
    const cost = (level - quiet.level) / (point.tasks - quiet.tasks);
    this.#foreseen = cost > 0 && level < goal ? point.tasks + (goal - level) / cost : Infinity;
    this.#grow(highest, occupancy.settled);
    if (level >= goal && level > this.#base) {
      this.#earned = Math.min(this.#earned, (point.tasks * (goal - this.#base)) / (level - this.#base));
    }
  }

  #grow(level: number, settled: number): void {
    if (level >= this.#goal) return;
    const safe = Math.max(1, settled) * (this.#goal / Math.max(level, Number.EPSILON));
    this.#earned = Math.max(this.#earned, safe);
    this.#foreseen = Math.max(this.#foreseen, safe);
  }

  #noteQuiet(point: Point, now: number): Point {
    if (now >= this.#quietUntil) {
      [this.#quiet, this.#nextQuiet] = [this.#nextQuiet ?? this.#quiet, undefined];
      this.#quietUntil = now + QUIET_MS;
    }
    this.#nextQuiet = quieter(this.#nextQuiet, point);
    this.#quiet = quieter(this.#quiet, point);
    return this.#quiet;
  }

  /** If shedding half the tasks does not lower the level, the memory was never theirs. */
  #learnBase(point: Point): void {
    const { level, tasks } = point;
    const crowded = this.#crowded;
    if (tasks === 0) this.#base = level;
    if (tasks === 0 || level <= this.#goal) this.#crowded = undefined;
    else if (crowded === undefined || tasks > crowded.tasks) this.#crowded = point;
    else if (tasks <= Math.max(1, crowded.tasks / 2)) {
      const cost = Math.max(0, crowded.level - level) / Math.max(1, crowded.tasks - tasks);
      this.#base = Math.max(this.#base, level - cost * tasks);
      this.#crowded = undefined;
    }
  }
}
