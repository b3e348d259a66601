import type { LawSettings } from '../law.ts';
import { TUNING } from './constants.ts';

/** The time until the next trial in one direction. Trials cost, so each that changes nothing doubles it. */
export class Rest {
  until = -Infinity;
  /** Rests since the last change. */
  count = 0;

  /** At a time of its own, so that an instance of a fleet sees what it alone does. */
  alone(now: number, shortestMs: number, { random }: LawSettings): void {
    this.until = now + this.#next(shortestMs) * (0.5 + random());
  }

  /** By the wall clock, so that instances whose clocks agree go together, and see what the whole fleet does. */
  together(now: number, shortestMs: number, { wall }: LawSettings): void {
    // A power of two, so that instances whose latencies differ a little still meet.
    const [periodMs, time] = [2 ** Math.round(Math.log2(this.#next(shortestMs))), wall()];
    this.until = now + Math.ceil(time / periodMs + 0.5) * periodMs - time;
  }

  end(): void {
    [this.until, this.count] = [-Infinity, 0];
  }

  #next(shortestMs: number): number {
    const ms = shortestMs * 2 ** this.count;
    this.count = Math.min(TUNING.mostRests, this.count + 1);
    return ms;
  }
}
