/** How many tasks a level of memory was measured with. */
export interface Occupancy {
  /** Slots in use now. */
  readonly busy: number;
  /** Slots in use for a whole task's length, and so known to have allocated what they will. */
  readonly settled: number;
}

/**
 * The slots that fit under one memory target, learned from what the level does as slots come and go.
 *
 * A level is `base + cost × tasks`, and neither part is known. Growth assumes the worst, that all of it is the tasks',
 * so no step can cross the target. Cuts assume the lowest base seen, so they are no deeper than they must be.
 */
export class MemoryRoom {
  slots = 0;
  readonly #target: number;
  readonly #pause: number;
  #base = Infinity;
  /** Where the level stood when it first passed its goal. */
  #crowded: { readonly level: number; readonly busy: number } | undefined = undefined;

  constructor(target: number, pause: number) {
    this.#target = target;
    this.#pause = pause;
  }

  /** Memory that is not the tasks' may pass the target by itself; they still get half of what is left. */
  get #goal(): number {
    return Math.max(this.#target, (Math.min(this.#base, this.#pause) + this.#pause) / 2);
  }

  /** Learns from a level that may count garbage: it can show that there is room, but never that there is none. */
  observeAtMost(level: number, { settled }: Occupancy): void {
    this.#base = Math.min(this.#base, level);
    if (level >= this.#goal) return;
    const tasks = Math.max(1, settled);
    this.slots = Math.max(this.slots, tasks * (this.#goal / Math.max(level, Number.EPSILON)));
  }

  observe(level: number, occupancy: Occupancy): void {
    const { busy } = occupancy;
    this.#learnBase(level, busy);
    this.observeAtMost(level, occupancy);
    if (busy > 0 && level > this.#base) {
      const cost = (level - this.#base) / busy;
      this.slots = Math.min(this.slots, (this.#goal - this.#base) / cost);
    }
    this.slots = Math.max(1, this.slots);
  }

  /** If shedding tasks does not lower the level, the memory was never theirs. */
  #learnBase(level: number, busy: number): void {
    const crowded = this.#crowded;
    if (busy === 0) this.#base = level;
    if (busy === 0 || level <= this.#goal) this.#crowded = undefined;
    else if (crowded === undefined || busy > crowded.busy) this.#crowded = { level, busy };
    else if (busy <= Math.max(1, crowded.busy / 2)) {
      const cost = Math.max(0, crowded.level - level) / Math.max(1, crowded.busy - busy);
      this.#base = Math.max(this.#base, level - cost * busy);
      this.#crowded = undefined;
    }
  }
}
