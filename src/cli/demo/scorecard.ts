export interface Totals {
  readonly completed: number;
  readonly failed: number;
  /** Of completed calls, like `p99Ms`. Undefined if there are none. */
  readonly p50Ms: number | undefined;
  readonly p99Ms: number | undefined;
}

/** What one limiter's calls really did, measured around the request and not taken from flyball. */
export class Scorecard {
  failed = 0;
  /** One for each completed call, so no more than the backlog. */
  readonly #latenciesMs: number[] = [];
  #atLastLap = { completed: 0, failed: 0 };

  complete(latencyMs: number): void {
    this.#latenciesMs.push(latencyMs);
  }

  get completed(): number {
    return this.#latenciesMs.length;
  }

  total(): Totals {
    return this.#since({ completed: 0, failed: 0 });
  }

  /** The totals since the last lap. */
  lap(): Totals {
    const totals = this.#since(this.#atLastLap);
    this.#atLastLap = { completed: this.completed, failed: this.failed };
    return totals;
  }

  #since({ completed, failed }: { completed: number; failed: number }): Totals {
    const sorted = this.#latenciesMs.slice(completed).sort((a, b) => a - b);
    const percentile = (share: number): number | undefined => sorted[Math.ceil(share * sorted.length) - 1];
    return { completed: sorted.length, failed: this.failed - failed, p50Ms: percentile(0.5), p99Ms: percentile(0.99) };
  }
}
