/** Each bucket is 9% wider than the one before. From 10 µs to a day that makes 264, and a lane uses few. */
const BUCKETS_PER_DOUBLING = 8;
const SHORTEST_MS = 0.01;
/** The first tasks are all recorded. After each this many more, a recorded task stands for one task more. */
const EXACT_TASKS = 1000;

/** Task times in buckets, so that the cost does not grow with the number of tasks. */
export class Durations {
  readonly #buckets = new Map<number, { count: number; sumMs: number }>();
  #counted = 0;
  #stride = 1;
  #dueIn = 1;

  add(ms: number): void {
    if (--this.#dueIn > 0) return;
    const index = Math.floor(BUCKETS_PER_DOUBLING * Math.log2(Math.max(ms, SHORTEST_MS))) | 0;
    this.#addTo(index, this.#stride, this.#stride * ms);
    this.#counted += this.#stride;
    this.#dueIn = this.#stride = 1 + Math.floor(this.#counted / EXACT_TASKS);
  }

  addAll(other: Durations): void {
    for (const [index, { count, sumMs }] of other.#buckets) this.#addTo(index, count, sumMs);
  }

  /** For each fraction, the mean of the bucket that holds that rank; nothing if there is no task. */
  quantiles(...fractions: number[]): (number | undefined)[] {
    const buckets = [...this.#buckets].sort(([one], [other]) => one - other).map(([, bucket]) => bucket);
    const total = buckets.reduce((sum, { count }) => sum + count, 0);
    return fractions.map((fraction) => {
      let rank = fraction * total;
      const bucket = buckets.find(({ count }) => (rank -= count) <= 0);
      return bucket && bucket.sumMs / bucket.count;
    });
  }

  #addTo(index: number, count: number, sumMs: number): void {
    const bucket = this.#buckets.get(index);
    if (bucket === undefined) this.#buckets.set(index, { count, sumMs });
    else {
      bucket.count += count;
      bucket.sumMs += sumMs;
    }
  }
}
