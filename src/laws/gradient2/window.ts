import type { Sample } from '../law.ts';

/** The mean of fewer calls than this is too noisy to act on. */
const ENOUGH_CALLS = 20;
/** So is a mean whose standard error is over this share of it. */
const PRECISION = 0.07;
const SHORTEST_MS = 100;
/** Sparse or noisy work may never fill a window, and must still adapt: it closes after this long with what it has. */
const PATIENCE = { ms: 1000, latencies: 4 };

export interface Summary {
  readonly calls: number;
  /** Slow failures, such as timeouts, raise it. Fast ones never lower it. */
  readonly latencyMs: number;
  /** The standard error of the mean latency. */
  readonly latencyErrorMs: number;
  readonly failedShare: number;
  /** Weighted by time: a burst ends many calls, but lasts only a moment. */
  readonly medianInFlight: number;
  /** The median distance from `medianInFlight`. */
  readonly inFlightSpread: number;
  readonly heldByOrdering: boolean;
}

/** Gathers samples until they are worth one update, which is never more often than once a latency. */
export class Window {
  #openedAt: number | undefined;
  #lastAt = 0;
  #leftRunning = 0;
  #calls = 0;
  #totalMs = 0;
  #squares = 0;
  #successes = 0;
  #successMs = 0;
  #heldByOrdering = 0;
  /** Time spent at each in-flight count; no longer than the highest count. */
  #msAt: number[] = [];

  /** Returns the summary if this sample closes the window, and then starts the next. */
  add({ now, inFlight, latencyMs, outcome, heldBy }: Sample): Summary | undefined {
    // Counting from the first call's start would close the window on the fastest calls alone.
    if (this.#openedAt === undefined) this.#openedAt = this.#lastAt = now;
    const gapMs = now - this.#lastAt;
    if (gapMs > latencyMs) this.#spend(gapMs - latencyMs, this.#leftRunning);
    this.#spend(Math.min(gapMs, latencyMs), inFlight);
    this.#lastAt = now;
    this.#leftRunning = Math.max(0, inFlight - 1);

    this.#calls++;
    this.#totalMs += latencyMs;
    this.#squares += latencyMs * latencyMs;
    if (outcome === 'success') {
      this.#successes++;
      this.#successMs += latencyMs;
    }
    if (heldBy === 'ordering') this.#heldByOrdering++;

    const openMs = now - this.#openedAt;
    if (openMs < SHORTEST_MS) return undefined;
    const meanMs = this.#totalMs / this.#calls;
    const latencyErrorMs = Math.sqrt(Math.max(0, this.#squares / this.#calls - meanMs * meanMs) / this.#calls);
    const isFull = this.#calls >= ENOUGH_CALLS && latencyErrorMs <= PRECISION * meanMs;
    const neededMs = isFull ? meanMs : Math.max(PATIENCE.ms, PATIENCE.latencies * meanMs);
    if (openMs < neededMs) return undefined;

    const medianInFlight = this.#medianDistance(0, openMs);
    const summary = {
      calls: this.#calls,
      latencyMs: Math.max(meanMs, this.#successMs / Math.max(1, this.#successes)),
      latencyErrorMs,
      failedShare: 1 - this.#successes / this.#calls,
      medianInFlight,
      inFlightSpread: this.#medianDistance(medianInFlight, openMs),
      heldByOrdering: heldBy === 'ordering' || this.#heldByOrdering >= this.#calls / 2,
    };
    this.#openedAt = now;
    this.#calls = this.#totalMs = this.#squares = this.#successes = this.#successMs = this.#heldByOrdering = 0;
    this.#msAt.fill(0);
    return summary;
  }

  #spend(ms: number, inFlight: number): void {
    const msAt = this.#msAt;
    while (msAt.length <= inFlight) msAt.push(0);
    msAt[inFlight] = (msAt[inFlight] ?? 0) + ms;
  }

  /** The least distance from `centre` within which the in-flight count stayed for half of the time. */
  #medianDistance(centre: number, openMs: number): number {
    const msAt = this.#msAt;
    let withinMs = msAt[centre] ?? 0;
    let distance = 0;
    while (withinMs < openMs / 2 && distance < msAt.length) {
      distance++;
      withinMs += (msAt[centre + distance] ?? 0) + (distance <= centre ? (msAt[centre - distance] ?? 0) : 0);
    }
    return distance;
  }
}
