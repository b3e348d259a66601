/** A lane, as a budget sees it. */
export interface Claimant {
  /** It is this claimant's turn: it takes what it needs before returning, or loses its place. */
  takeTurn(): void;
}

/** The part of a budget that idle polls may hold. */
const STANDBY_PART = 0.25;

/** Units shared between lanes: the process's slots, or a pool's connections. Lanes that find none take turns. */
export class Budget {
  #size: number;
  #used = 0;
  #standby = 0;
  #peak = 0;
  /** Units wanted, in order of arrival; one entry per lane at most. */
  readonly #line = new Map<Claimant, number>();
  #served: Claimant | undefined = undefined;

  constructor(size: number) {
    this.#size = size;
  }

  get size(): number {
    return this.#size;
  }

  get used(): number {
    return this.#used;
  }

  /** Units in use, less those of idle polls. */
  get busy(): number {
    return this.#used - this.#standby;
  }

  /** Lanes waiting for a turn. */
  get waiting(): number {
    return this.#line.size;
  }

  /** True if a unit given back would not be free to take again. */
  get isContended(): boolean {
    return this.waiting > 0 || this.#used > this.#size;
  }

  /** The most that was busy since the last call. */
  takePeak(): number {
    const peak = this.#peak;
    this.#peak = this.busy;
    return peak;
  }

  resize(size: number): void {
    this.#size = size;
    this.serve();
  }

  /** Takes units, or puts the claimant in line. */
  take(claimant: Claimant, units: number): boolean {
    if (this.#used + units <= this.#size && (this.#line.size === 0 || this.#served === claimant)) {
      this.overdraw(units);
      return true;
    }
    this.#line.set(claimant, units);
    return false;
  }

  overdraw(units: number): void {
    this.#used += units;
    if (this.busy > this.#peak) this.#peak = this.busy;
  }

  hasStandbyRoom(units: number): boolean {
    const fits = this.#used + units <= this.#size && this.#standby + units <= this.#size * STANDBY_PART;
    return fits && this.#line.size === 0;
  }

  takeStandby(units: number): void {
    this.#used += units;
    this.#standby += units;
  }

  /** An idle poll's units become ordinary ones. */
  endStandby(units: number): void {
    this.#standby -= units;
  }

  /** Returns false if more came back than was out. Call `serve` once the caller's own counts are straight. */
  give(units: number): boolean {
    const left = this.#used - units;
    this.#used = Math.max(0, left);
    return left >= 0;
  }

  isInLine(claimant: Claimant): boolean {
    return this.#line.has(claimant);
  }

  leaveLine(claimant: Claimant): void {
    if (this.#line.delete(claimant)) this.serve();
  }

  serve(): void {
    if (this.#line.size === 0 || this.#served !== undefined) return;
    for (const [claimant, units] of this.#line) {
      // Nobody passes the head of the line, or a task that needs three connections would never get them.
      if (this.#used + units > this.#size) return;
      this.#line.delete(claimant);
      this.#served = claimant;
      try {
        claimant.takeTurn();
      } finally {
        this.#served = undefined;
      }
    }
  }
}
