import type { Slot } from './slot.ts';

/**
 * How many handlers ran beside a task over its life. A worker's jobs start in batches and end in batches, and refill
 * only after a poll, so the count at the moment a task ends runs down to 1 however full the lane has been.
 */
export class MeanInFlight {
  /** Handlers running, summed over time. */
  #areaMs = 0;
  #at = 0;

  /** Call before each change in `running`. */
  advance(running: number, now: number): number {
    this.#areaMs += running * (now - this.#at);
    this.#at = now;
    return this.#areaMs;
  }

  during(slot: Slot, running: number, now: number): number {
    const mean = (this.advance(running, now) - slot.areaAtStartMs) / (now - slot.startedAt);
    return Number.isFinite(mean) ? Math.max(running, Math.round(mean)) : running;
  }
}
