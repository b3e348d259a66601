import type { Sample } from '../law.ts';

/** A figure on the logarithmic scale, where a difference is a ratio, and the variance of its error. */
export interface Estimate {
  readonly value: number;
  readonly variance: number;
}

/** Two views of one thing, since neither serves alone. */
export interface Views<T> {
  /** From the mean latency. By Little's law it gives the throughput, but a few stragglers sway it. */
  readonly mean: T;
  /** From the geometric mean: steady under stragglers and quick to show a queue, but blind to a slow minority. */
  readonly typical: T;
}

/** What the calls of one stretch of time had in common. */
export interface Reading extends Views<Estimate> {
  readonly now: number;
  readonly calls: number;
  /** The limit really in force at the end. */
  readonly limit: number;
  readonly inFlight: number;
  readonly latencyMs: number;
  readonly fastestMs: number;
  /** The mean length of the call that a slot is busy with, which is more likely a long one. */
  readonly occupyingMs: number;
  /** Work waited on the law's limit and the slots were in use, so a higher limit would be used. */
  readonly full: boolean;
  /** Work waited on some bound, the law's or another, so a lower limit would be felt. */
  readonly busy: boolean;
}

/** A latency of 0 has no logarithm, and clocks that tick in whole steps do report it. */
const SHORTEST_MS = 0.001;
/** Work must wait this share of the time before the limit is worth moving. */
const WAITING_SHARE = 0.2;
/** A polled worker's slots also wait on polls and reports, so its handlers fill only part of them. */
const USED_SHARE = 1 / 8;

/** Running sums over the calls that started between two times. Adding one allocates nothing. */
export class Window {
  calls = 0;
  readonly #from: number;
  readonly #to: number;
  #sum = 0;
  #squares = 0;
  #logs = 0;
  #logSquares = 0;
  #fastest = Infinity;
  #inFlight = 0;
  #full = 0;
  #busy = 0;

  constructor(from = -Infinity, to = Infinity) {
    this.#from = from;
    this.#to = to;
  }

  /** `walled`: the limit in force is the failure wall's, so raising the law's own would change nothing. */
  add({ now, latencyMs, inFlight, heldBy }: Sample, walled: boolean): void {
    const startedAt = now - latencyMs;
    if (startedAt < this.#from || startedAt > this.#to) return;
    const ms = Math.max(SHORTEST_MS, latencyMs);
    const log = Math.log(ms);
    this.calls++;
    this.#sum += ms;
    this.#squares += ms * ms;
    this.#logs += log;
    this.#logSquares += log * log;
    this.#inFlight += inFlight;
    if (ms < this.#fastest) this.#fastest = ms;
    if (heldBy === 'limit' && !walled) this.#full++;
    if (heldBy !== 'demand' && heldBy !== 'ordering') this.#busy++;
  }

  /** The time that these calls held slots. */
  get busyMs(): number {
    return this.#sum;
  }

  /** Of the typical latency's error. */
  get variance(): number {
    return this.#varianceOfMean(this.#logs, this.#logSquares);
  }

  /** Needs two calls. */
  read(now: number, limit: number): Reading {
    const { calls } = this;
    const latencyMs = this.#sum / calls;
    const inFlight = this.#inFlight / calls;
    return {
      now,
      calls,
      limit,
      inFlight,
      latencyMs,
      occupyingMs: this.#squares / this.#sum,
      fastestMs: this.#fastest,
      mean: { value: Math.log(latencyMs), variance: this.#varianceOfMean(this.#sum, this.#squares) / latencyMs ** 2 },
      typical: { value: this.#logs / calls, variance: this.variance },
      full: this.#full >= WAITING_SHARE * calls && inFlight >= USED_SHARE * limit,
      busy: this.#busy >= WAITING_SHARE * calls,
    };
  }

  #varianceOfMean(sum: number, squares: number): number {
    return Math.max(0, squares - (sum * sum) / this.calls) / (this.calls * (this.calls - 1));
  }
}
