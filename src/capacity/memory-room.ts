import { MemoryOverlap, type MemoryUse } from './memory-overlap.ts';
import { MemoryTail } from './memory-tail.ts';
import type { Occupancy, Unevenness } from './readings/reading.ts';
import { RecentMax } from './recent-max.ts';

interface Point {
  readonly level: number;
  readonly tasks: number;
}

/** Caches grow and shrink, so a quiet moment is compared with for this long, or twice that at most. */
const QUIET_MS = 30_000;
/** Room that cheap tasks earned says little about later ones, so it lapses unless it is earned again. */
export const PROOF_MS = 30_000;
/** The most growth that rests on the lowest base seen. */
const STEP = 1.25;
/** The most growth that rests on levels known only at collections, all of which may have fallen in troughs. */
const SPARSE_STEP = 1.5;

const quieter = (old: Point | undefined, point: Point): Point => (old && old.tasks < point.tasks ? old : point);

/**
 * The slots that fit under one memory target. A level is `base + cost × tasks`, and neither part is known:
 * - growth assumes the worst, that all of the level is the tasks', so that no large step can cross the target;
 * - the cost of a task, measured against the quietest recent moment, foresees a crossing;
 * - where tasks differ much in size, room is left for a run of large ones;
 * - where tasks hold memory for a part of their length, room is left for all to hold it at once;
 * - past the target, slots are cut in proportion, unless fewer tasks prove not to help.
 */
export class MemoryRoom {
  readonly #target: number;
  readonly #pause: number;
  /** Tasks that start together allocate and free together, so one level may be a trough: the highest recent one counts. */
  readonly #recentLevels: RecentMax;
  readonly #recentBounds: RecentMax;
  readonly #recentlySafe = new RecentMax(PROOF_MS);
  readonly #tail = new MemoryTail();
  readonly #overlap = new MemoryOverlap(PROOF_MS);
  /** The greatest first limit of any lane. */
  #allowed = 1;
  #cutStands = false;
  #isSparse = false;
  #earned = 1;
  #foreseen = Infinity;
  #besideTail = Infinity;
  #base = Infinity;
  #quiet: Point | undefined = undefined;
  #nextQuiet: Point | undefined = undefined;
  #quietUntil = -Infinity;
  /** Where the level stood when it passed its goal. */
  #crowded: Point | undefined = undefined;

  /** The lowest level and the most tasks ever seen. */
  readonly #extremes: { level: number; tasks: number };

  /** It forgets all that `earlier` learned, but for the extremes. */
  constructor(target: number, pause: number, longestTaskMs: number, earlier?: MemoryRoom) {
    this.#extremes = earlier ? earlier.#extremes : { level: Infinity, tasks: 1 };
    this.#target = target;
    this.#pause = pause;
    this.#recentLevels = new RecentMax(longestTaskMs);
    this.#recentBounds = new RecentMax(longestTaskMs);
  }

  get slots(): number {
    const atRarePeaks = Math.max(this.#allowed, Math.min(this.#besideTail, this.#overlap.slots));
    return Math.max(1, Math.floor(Math.min(this.#earned, this.#foreseen, atRarePeaks)));
  }

  /** Memory that is not the tasks' may pass the target by itself; they still get half of what is left. */
  #goalAbove(base: number): number {
    return Math.max(this.#target, (Math.min(base, this.#pause) + this.#pause) / 2);
  }

  get #goal(): number {
    return this.#goalAbove(this.#base);
  }

  allow(slots: number): void {
    this.#allowed = Math.max(this.#allowed, slots);
    if (!this.#cutStands) this.#earned = Math.max(this.#earned, slots);
  }

  /** Learns from a level that may count garbage: it can show that there is room, but never that there is none. */
  observeAtMost(level: number, occupancy: Occupancy): void {
    const { now, peak, taskMs } = occupancy;
    this.#isSparse = true;
    this.#base = Math.min(this.#base, level);
    this.#quiet ??= { level, tasks: peak };
    if (peak <= this.#quiet.tasks) this.#foreseen = Infinity;
    this.#grow(this.#recentBounds.add(now, level, taskMs), occupancy);
  }

  /** `declared` is the part of the limit that running tasks have reserved, which is no surprise. */
  observe(level: number, occupancy: Occupancy, declared: number): void {
    const point = { level, tasks: occupancy.peak };
    const highest = this.#recentLevels.add(occupancy.now, level, occupancy.taskMs);
    this.#base = Math.min(this.#base, level);
    this.#learnBase(point);
    const held = Math.max(0, level - this.#base - declared);
    this.#tail.observe(occupancy.now, held, point.tasks, occupancy.taskMs);
    const quiet = this.#noteQuiet(point, occupancy.now);
    const goal = this.#goal;
    const cost = (level - quiet.level) / (point.tasks - quiet.tasks);
    this.#foreseen = cost > 0 && level < goal ? point.tasks + (goal - level) / cost : Infinity;
    this.#grow(highest, occupancy, this.#isSparse ? SPARSE_STEP : Infinity);
    if (level >= goal && level > this.#base) {
      this.#earned = Math.min(this.#earned, (point.tasks * (goal - this.#base)) / (level - this.#base));
      this.#cutStands = true;
    }
  }

  /** A rare peak may pass the pause by as much as the pause passes the target. */
  leaveRoomFor(unevenness: Unevenness | undefined): void {
    const room = 2 * this.#pause - this.#target - this.#base;
    this.#besideTail = unevenness ? this.#tail.slotsIn(room, unevenness) : Infinity;
  }

  leaveRoomForOverlap(use: MemoryUse, occupancy: Occupancy, ended: number): void {
    this.#overlap.observe(this.#goal, use, occupancy, ended, this.#allowed);
  }

  #grow(level: number, { now, settled }: Occupancy, mostTimes = Infinity): void {
    const goal = this.#goal;
    if (level >= goal) return;
    const tasks = Math.max(1, settled);
    // Without this step, a few tasks beside a large base would never earn another whole slot.
    const aboveBase = (tasks * (goal - this.#base)) / (level - this.#base);
    const likely = Math.min(STEP * tasks + 1, aboveBase, this.#slotsIfKept(level, tasks));
    const safe = Math.max(likely, tasks * Math.min(mostTimes, goal / Math.max(level, Number.EPSILON)));
    const proven = this.#recentlySafe.add(now, safe, PROOF_MS);
    this.#earned = Math.max(safe, Math.min(this.#earned, Math.max(proven, this.#allowed)));
    this.#foreseen = Math.max(this.#foreseen, safe);
    this.#cutStands &&= this.#earned < this.#allowed;
  }

  /** A pool of child processes keeps its memory while it is idle. That looks like base, but grows with each new child. */
  #slotsIfKept(level: number, tasks: number): number {
    const extremes = this.#extremes;
    extremes.level = Math.min(extremes.level, this.#base);
    extremes.tasks = Math.max(extremes.tasks, tasks);
    return extremes.tasks * Math.max(1, (this.#goalAbove(extremes.level) - extremes.level) / (level - extremes.level));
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
