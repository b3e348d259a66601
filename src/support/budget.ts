import { type Linked, LinkedList } from './linked-list.ts';
import { runWakes } from './wakes.ts';

/** A lane's place in the line for a budget. */
export interface Claimant extends Linked<Claimant> {
  readonly units: number;
  /** Its units have been set aside. It queues a wake, and then uses them or gives them back. */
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
  /** In order of arrival; one entry per lane at most. */
  readonly #line = new LinkedList<Claimant>();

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

  /** The most that was busy since the last call. */
  takePeak(): number {
    const peak = this.#peak;
    this.#peak = this.busy;
    return peak;
  }

  resize(size: number): void {
    this.#size = size;
    this.#giveTurns();
    runWakes();
  }

  /** True if the units are free and nobody waits for them. */
  hasRoom(units: number): boolean {
    return this.#used + units <= this.#size && this.#line.size === 0;
  }

  hasStandbyRoom(units: number): boolean {
    return this.hasRoom(units) && this.#standby + units <= this.#size * STANDBY_PART;
  }

  /** Takes units, even past the size. */
  take(units: number): void {
    this.#used += units;
    if (this.busy > this.#peak) this.#peak = this.busy;
  }

  takeStandby(units: number): void {
    this.#used += units;
    this.#standby += units;
  }

  /** An idle poll's units become ordinary ones. */
  endStandby(units: number): void {
    this.#standby -= units;
  }

  /** Returns false if more came back than was out. Like `leaveLine`, it queues wakes and leaves them to be run. */
  give(units: number): boolean {
    const left = this.#used - units;
    this.#used = Math.max(0, left);
    if (this.#line.size > 0) this.#giveTurns();
    return left >= 0;
  }

  isInLine(claimant: Claimant): boolean {
    return this.#line.has(claimant);
  }

  joinLine(claimant: Claimant): void {
    if (!this.#line.has(claimant)) this.#line.push(claimant);
  }

  /** For a claimant that is in line. */
  moveToFront(claimant: Claimant): void {
    this.#line.remove(claimant);
    this.#line.unshift(claimant);
  }

  leaveLine(claimant: Claimant): void {
    if (!this.#line.has(claimant)) return;
    this.#line.remove(claimant);
    this.#giveTurns();
  }

  #giveTurns(): void {
    const line = this.#line;
    // Nobody passes the head of the line, or a task that needs three connections would never get them.
    for (let head = line.first; head !== undefined && this.#used + head.units <= this.#size; head = line.first) {
      line.remove(head);
      this.take(head.units);
      head.takeTurn();
    }
  }
}
