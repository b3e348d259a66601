// The parts from which simulated services are built. None has a formula for latency: it comes from the waiting.
import type { Timeline } from '../simulator/timeline.ts';

/** A number of seats, given out in order. */
export class Seats {
  count: number;
  taken = 0;
  readonly #waiting: (() => void)[] = [];

  constructor(count: number) {
    this.count = count;
  }

  get load(): number {
    return this.taken + this.#waiting.length;
  }

  take(seated: () => void): void {
    this.#waiting.push(seated);
    this.#seat();
  }

  leave(): void {
    this.taken--;
    this.#seat();
  }

  resize(count: number): void {
    this.count = count;
    this.#seat();
  }

  /** Waits for a seat, and keeps it for `ms`. */
  use(timeline: Timeline, ms: number, done: () => void): void {
    this.take(() =>
      timeline.after(ms, () => {
        this.leave();
        done();
      }),
    );
  }

  #seat(): void {
    while (this.taken < this.count && this.#waiting.length > 0) {
      this.taken++;
      this.#waiting.shift()!();
    }
  }
}

/** Cores that take turns at all their work, `sliceMs` at a time. */
export function timeSliced(timeline: Timeline, cores: Seats, sliceMs: number, workMs: number, done: () => void): void {
  const next = workMs > sliceMs ? () => timeSliced(timeline, cores, sliceMs, workMs - sliceMs, done) : done;
  cores.use(timeline, Math.min(workMs, sliceMs), next);
}
