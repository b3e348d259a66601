import { performance } from 'node:perf_hooks';
import v8 from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Reading } from './reading.ts';
import { Rises } from './rises.ts';

/** Forced collections take at most this part of the time, and come no closer together than this. */
const FORCED_DUTY = 0.02;
const STALE_MS = 250;

let collectGarbage: (() => void) | undefined;

function forceCollection(): void {
  if (collectGarbage === undefined) {
    v8.setFlagsFromString('--expose-gc');
    collectGarbage = runInNewContext('gc') as () => void;
    // Users' own contexts should not gain a `gc` that they did not ask for.
    if (globalThis.gc === undefined) v8.setFlagsFromString('--no-expose-gc');
  }
  collectGarbage();
}

/** A smaller fall than to this part may be V8 handing back an allocation buffer. */
const FALL = 0.95;
/** A smaller fall in all that is used is no collection's. */
const LEAST_FREED_BYTES = 2 ** 18;
/** The usual rise between two notes is a mean over about this many bytes, which is one young generation. */
const RISE_BYTES = 16 * 2 ** 20;

function oldGenerationBytes(): number {
  const spaces = v8.getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('new_'));
  return spaces.reduce((bytes, space) => bytes + space.space_used_size, 0);
}

/**
 * What is live after a major collection, and what has been promoted. A busy loop may fill the heap again before the
 * next reading, so the heap is also noted in between.
 *
 * `v8.GCProfiler` would be exact. But one that has been stopped goes on recording every collection until it is itself
 * collected, so a process that makes much short-lived garbage would leak without end.
 */
export class LiveHeap {
  readonly #limit: number;
  /** Only a major collection finalises an object. That shows one which freed too little to cause a fall. */
  readonly #canaries = new FinalizationRegistry<void>(() => (this.#wasCollected = true));
  #wasCollected = false;
  #live: number | undefined = undefined;
  #oldBytes = oldGenerationBytes();
  #youngBytes = 0;
  #mayForceAt = 0;
  #used = Infinity;
  #usualRise = 0;
  /** Both are since the last reading. */
  #leastUsed = Infinity;
  readonly #rises = new Rises();

  constructor(limit: number) {
    this.#limit = limit;
    this.#watch();
  }

  /** A collection hides what was allocated since the last note. The larger a rise, the likelier it is to set one off. */
  note(used: number): void {
    const rise = this.#used < Infinity ? used - this.#used : 0;
    if (rise > 0) this.#usualRise += (rise - this.#usualRise) * Math.min(1, rise / RISE_BYTES);
    this.#rises.add(rise < -LEAST_FREED_BYTES ? this.#usualRise : Math.max(0, rise));
    this.#used = used;
    this.#leastUsed = Math.min(this.#leastUsed, used);
  }

  /** With `refresh`, an old figure is replaced by forcing a collection: once work stops, V8 may not run one for minutes. */
  read(refresh: boolean): Omit<Reading, 'cpu'> {
    const now = performance.now();
    const [before, oldBytes] = [this.#oldBytes, oldGenerationBytes()];
    this.#oldBytes = oldBytes;
    this.note(v8.getHeapStatistics().used_heap_size);
    const { all: allocated, atOnce } = this.#rises.take();
    let collected = this.#wasCollected || oldBytes < FALL * before ? Math.min(oldBytes, this.#leastUsed) : undefined;
    // A major collection hides what was promoted, which is at most all that has left the young generation.
    const leftYoung = allocated + this.#youngBytes - (this.#used - oldBytes);
    const promoted = Math.max(0, oldBytes - before, collected === undefined ? 0 : leftYoung);
    if (collected !== undefined) {
      this.#mayForceAt = Math.max(this.#mayForceAt, now + STALE_MS);
    } else if (refresh && now >= this.#mayForceAt) {
      forceCollection();
      collected = this.#used = v8.getHeapStatistics().used_heap_size;
      this.#oldBytes = oldGenerationBytes();
      this.#mayForceAt = now + Math.max(STALE_MS, (performance.now() - now) / FORCED_DUTY);
    }
    if (collected !== undefined) this.#watch();

    const [limit, used] = [this.#limit, this.#used];
    [this.#leastUsed, this.#youngBytes] = [Infinity, used - this.#oldBytes];
    // Before any collection, what is used is the only figure there is.
    this.#live = Math.min(used, collected ?? this.#live ?? used);
    return {
      heap: this.#live / limit,
      heapUsed: used / limit,
      heapIsOld: collected === undefined,
      heapPromoted: promoted / limit,
      heapLimitBytes: limit,
      heapAllocated: allocated / limit,
      heapAtOnce: atOnce / limit,
    };
  }

  /** Waits for the next major collection, and for no earlier one that is yet to be reported. */
  #watch(): void {
    this.#wasCollected = false;
    this.#canaries.unregister(this);
    this.#canaries.register({}, undefined, this);
  }
}
