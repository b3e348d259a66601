import type { Sample } from '../law.ts';

/** A latency of 0 has no logarithm, and clocks that tick in whole steps do report it. */
const SHORTEST_MS = 0.001;

/** A mean on the logarithmic scale, where a difference is a ratio, and the variance of that estimate. */
export interface Estimate {
  readonly value: number;
  readonly variance: number;
}

/** What the calls of one stretch of time, at one limit, had in common. */
export interface Reading {
  readonly now: number;
  readonly calls: number;
  /** The limit really in force at the end. */
  readonly limit: number;
  readonly inFlight: number;
  readonly latencyMs: number;
  readonly fastestMs: number;
  /** Log of the mean latency. By Little's law it gives the throughput, but a few stragglers sway it. */
  readonly mean: Estimate;
  /** Mean of the log latency: steady under stragglers, and quick to show a queue. */
  readonly typical: Estimate;
  /** Work waited on the law's limit and the slots were in use, so a higher limit would be used. */
  readonly full: boolean;
  /** Work waited on some limit, the law's or another, so a lower one would be felt. */
  readonly busy: boolean;
}

/** Work must wait this share of the time before the limit is worth moving. */
const WAITING_SHARE = 0.2;
/** A polled worker's slots also wait on polls and reports, so its handlers fill only part of them. */
const USED_SHARE = 1 / 8;

/** Running sums over finished calls; adding one allocates nothing. */
export class Window {
  calls = 0;
  #sum = 0;
  #squares = 0;
  #logs = 0;
  #logSquares = 0;
  #fastest = Infinity;
  #inFlight = 0;
  #heldByLimit = 0;
  #heldByOther = 0;

  add({ latencyMs, inFlight, heldBy }: Sample, capped: boolean): void {
    const ms = Math.max(SHORTEST_MS, latencyMs);
    const log = Math.log(ms);
    this.calls++;
    this.#sum += ms;
    this.#squares += ms * ms;
    this.#logs += log;
    this.#logSquares += log * log;
    this.#inFlight += inFlight;
    if (ms < this.#fastest) this.#fastest = ms;
    if (heldBy === 'limit' && !capped) this.#heldByLimit++;
    else if (heldBy !== 'demand' && heldBy !== 'ordering') this.#heldByOther++;
  }

  /** The squared standard error of the typical latency, as a share of it. */
  get variance(): number {
    return this.#varianceOfMean(this.#logs, this.#logSquares);
  }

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
      fastestMs: this.#fastest,
      mean: { value: Math.log(latencyMs), variance: this.#varianceOfMean(this.#sum, this.#squares) / latencyMs ** 2 },
      typical: { value: this.#logs / calls, variance: this.variance },
      full: this.#heldByLimit >= WAITING_SHARE * calls && inFlight >= USED_SHARE * limit,
      busy: this.#heldByLimit + this.#heldByOther >= WAITING_SHARE * calls,
    };
  }

  #varianceOfMean(sum: number, squares: number): number {
    return Math.max(0, squares - (sum * sum) / this.calls) / (this.calls * (this.calls - 1));
  }
}
