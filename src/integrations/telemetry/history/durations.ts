/** Each bucket is 9% wider than the one before. They reach from 10 µs to a month, and a lane uses few. */
const BUCKETS_PER_DOUBLING = 8;
const SHORTEST_MS = 0.01;
const BUCKETS = 304;
/** The first tasks are all recorded. After each this many more, a recorded task stands for one task more. */
const EXACT_TASKS = 1000;

// Every lane's quantiles are taken every second, so they share the room in which that is done.
const counts = new Float64Array(BUCKETS);
const sumsMs = new Float64Array(BUCKETS);

/** Task times in buckets, so that the cost does not grow with the number of tasks. */
export class Durations {
  readonly #buckets = new Map<number, { readonly index: number; count: number; sumMs: number }>();
  #counted = 0;
  #stride = 1;
  #dueIn = 1;

  /** For each fraction, the mean of the bucket that holds that rank over all parts; nothing if there is no task. */
  static quantiles(parts: readonly Durations[], fractions: readonly number[]): (number | undefined)[] {
    let total = 0;
    counts.fill(0);
    sumsMs.fill(0);
    for (const part of parts) {
      total += part.#counted;
      for (const { index, count, sumMs } of part.#buckets.values()) {
        counts[index] = (counts[index] as number) + count;
        sumsMs[index] = (sumsMs[index] as number) + sumMs;
      }
    }
    return fractions.map((fraction) => {
      if (total === 0) return undefined;
      let index = -1;
      for (let rank = fraction * total; rank > 0; ) rank -= counts[++index] as number;
      return (sumsMs[index] as number) / (counts[index] as number);
    });
  }

  add(ms: number): void {
    if (--this.#dueIn > 0) return;
    const index = Math.min(BUCKETS - 1, (BUCKETS_PER_DOUBLING * Math.log2(Math.max(1, ms / SHORTEST_MS))) | 0);
    let bucket = this.#buckets.get(index);
    if (bucket === undefined) this.#buckets.set(index, (bucket = { index, count: 0, sumMs: 0 }));
    bucket.count += this.#stride;
    bucket.sumMs += this.#stride * ms;
    this.#counted += this.#stride;
    this.#dueIn = this.#stride = 1 + Math.floor(this.#counted / EXACT_TASKS);
  }
}
