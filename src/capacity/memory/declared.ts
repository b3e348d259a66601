import { type Sleeper, wakeLater } from '../../support/wakes.ts';

/** The ledger's bytes that tasks have declared with `cost: { memoryBytes }`. Its wakes are only queued. */
export class DeclaredBytes {
  reserved = 0;
  /** What they may come to. */
  room = Infinity;
  #peak = 0;
  /** Lanes in order of arrival, and what each waits for. Nobody passes the first, or a large task would never start. */
  readonly #line = new Map<Sleeper, number>();
  readonly #holders = new WeakMap<Sleeper, { tasks: number }>();

  /** What the first in line waits for. */
  get wanted(): number {
    const [bytes = 0] = this.#line.values();
    return bytes;
  }

  /** A lane's count of its tasks that hold a reservation. */
  holderOf(lane: Sleeper): { tasks: number } {
    const holder = this.#holders.get(lane) ?? { tasks: 0 };
    this.#holders.set(lane, holder);
    return holder;
  }

  /** A task that is larger than the whole room runs alone. */
  hasRoom(lane: Sleeper, bytes: number): boolean {
    const [first = lane] = this.#line.keys();
    return first === lane && (this.reserved === 0 || this.reserved + bytes <= this.room);
  }

  take(bytes: number): void {
    this.reserved += bytes;
    this.#peak = Math.max(this.#peak, this.reserved);
  }

  give(bytes: number): void {
    this.reserved -= bytes;
    this.wakeFirst();
  }

  /** The most that was reserved since the last call. */
  takePeak(): number {
    const peak = this.#peak;
    this.#peak = this.reserved;
    return peak;
  }

  joinLine(lane: Sleeper, bytes: number): void {
    this.#line.set(lane, bytes);
  }

  leaveLine(lane: Sleeper): void {
    if (this.#line.delete(lane)) this.wakeFirst();
  }

  wakeFirst(): void {
    const [first] = this.#line.keys();
    if (first !== undefined) wakeLater(first);
  }
}
