import type { Sample } from '../law.ts';
import { Alarm } from './alarm.ts';
import { Wall } from './wall.ts';

/** Successes over which their latency is averaged. */
const LATENCY_CALLS = 50;
/** A lane that keeps up with its work never tests its wall, so the wall lapses after this long without a failure. */
const UNTESTED_MS = 300_000;

/** Builds a wall when failures rise, and takes it down when they have gone or turn out not to come from load. */
export class Refusals {
  wall: Wall | undefined;
  /** Of recent successes. */
  latencyMs = 0;
  readonly #alarm = new Alarm();
  #successes = 0;
  /** The highest limit that the law has wanted while this wall stood. */
  #wanted = 0;
  #failedAt = 0;

  /** No failure is being counted, so successes need not be. */
  get calm(): boolean {
    return this.wall === undefined && this.#successes === LATENCY_CALLS && this.#alarm.isQuiet;
  }

  /** False if this success ends a collapse by timeouts. */
  succeeded(sample: Sample, limit: number): boolean {
    if (this.#successes < LATENCY_CALLS) this.#successes++;
    this.latencyMs += (sample.latencyMs - this.latencyMs) / this.#successes;
    this.#alarm.succeeded();
    const { wall } = this;
    if (wall === undefined) return true;
    const stands = wall.succeeded(sample);
    this.#wanted = Math.max(this.#wanted, limit);
    const lapsed = sample.heldBy === 'demand' && sample.now - this.#failedAt > UNTESTED_MS;
    if (!stands || lapsed || wall.level > 2 * this.#wanted) this.wall = undefined;
    return stands;
  }

  failed(sample: Sample): void {
    const alarm = this.#alarm;
    // A spell of nothing but bad input must not excuse an outage or a quota.
    if (sample.outcome !== 'failure' && alarm.background === 1) alarm.expect(0);
    // A 429 needs no statistics, unless they are known to come at any load.
    if (!alarm.failed() && !(sample.outcome === 'throttled' && alarm.background === 0)) {
      this.wall?.excused();
      return;
    }
    this.#failedAt = sample.now;
    const latencyMs = Math.max(0.001, this.#successes > 0 ? this.latencyMs : sample.latencyMs);
    if (this.wall === undefined) {
      // A lane that keeps up with its work was not pushing, so the downstream has been taking this load.
      const accepted = sample.heldBy === 'demand' && this.#successes > 0 ? sample.inFlight : 0;
      this.wall = new Wall(sample.now, Math.max(1, sample.inFlight), latencyMs, accepted);
      this.#wanted = 0;
    }
    if (this.wall.failed(sample, latencyMs)) return;
    alarm.expect(this.wall.background);
    this.wall = undefined;
  }
}
