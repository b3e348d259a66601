import { performance } from 'node:perf_hooks';
import v8 from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Reading } from './reading.ts';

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

/** The profiler costs a fraction of a millisecond per collection, which only a heap this full is worth. */
const PROFILED_FROM = 0.2;
/** A smaller fall than to this part may be V8 handing back an allocation buffer. */
const FALL = 0.95;

function oldGenerationBytes(): number {
  const spaces = v8.getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('new_'));
  return spaces.reduce((bytes, space) => bytes + space.space_used_size, 0);
}

/**
 * What is live after a major collection. The GC profiler notes that as it happens, whereas any later look may find
 * that a busy loop has filled the heap again. In a nearly empty heap, a fall in the old generation is sign enough.
 */
export class LiveHeap {
  readonly #limit: number;
  #profiler: v8.GCProfiler | undefined = undefined;
  #live: number | undefined = undefined;
  #oldBytes = 0;
  #mayForceAt = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** With `refresh`, an old figure is replaced by forcing a collection: once work stops, V8 may not run one for minutes. */
  read(refresh: boolean): Omit<Reading, 'cpu'> {
    const now = performance.now();
    const since = this.#sinceLastReading();
    let { collected } = since;
    if (collected !== undefined) {
      this.#mayForceAt = Math.max(this.#mayForceAt, now + STALE_MS);
    } else if (refresh && now >= this.#mayForceAt) {
      forceCollection();
      collected = v8.getHeapStatistics().used_heap_size;
      this.#oldBytes = oldGenerationBytes();
      this.#mayForceAt = now + Math.max(STALE_MS, (performance.now() - now) / FORCED_DUTY);
    }

    const used = v8.getHeapStatistics().used_heap_size;
    if (used >= PROFILED_FROM * this.#limit) {
      this.#profiler = new v8.GCProfiler();
      this.#profiler.start();
    }
    // Before any collection, what is used is the only figure there is.
    this.#live = Math.min(used, collected ?? this.#live ?? used);
    const limit = this.#limit;
    return {
      heap: this.#live / limit,
      heapUsed: used / limit,
      heapIsOld: collected === undefined,
      heapPromoted: since.promoted / limit,
      heapLimitBytes: limit,
    };
  }

  /** The profiler's record grows until it is read, so it must not run unattended. */
  rest(): void {
    this.#profiler?.stop();
    this.#profiler = undefined;
  }

  #sinceLastReading(): { collected: number | undefined; promoted: number } {
    const [before, oldBytes] = [this.#oldBytes, oldGenerationBytes()];
    this.#oldBytes = oldBytes;
    if (this.#profiler === undefined) {
      return { collected: oldBytes < FALL * before ? oldBytes : undefined, promoted: Math.max(0, oldBytes - before) };
    }
    const { statistics } = this.#profiler.stop();
    this.#profiler = undefined;
    const majors = statistics.filter(({ gcType }) => gcType === 'MarkSweepCompact');
    const freed = majors.reduce(
      (sum, { beforeGC, afterGC }) => sum + beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize,
      0,
    );
    const promoted = Math.max(0, oldBytes - before + freed);
    return { collected: majors.at(-1)?.afterGC.heapStatistics.usedHeapSize, promoted };
  }
}
