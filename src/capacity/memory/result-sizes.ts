import { type Bytes, partOfRoom } from './bytes.ts';
import { sizeOf } from './size-of.ts';

/** A size is a mean over about this many results. */
const RESULTS = 32;
/** Its multiples spread evenly between whole numbers. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;
/** So many steps of a walk take about a hundredth of the time between two looks. */
const STEPS_PER_LOOK = 500;
/** Collections hide some of what is allocated, which may be this many times what was read. */
const UNSEEN_TIMES = 8;

/**
 * What the results of a lane's maps take. A quick consumer drops them before any collection can find them, but if it
 * stops, every running task leaves one. So one result is measured between two looks.
 */
export class ResultSizes {
  #heapBytes = 0;
  #bufferBytes = 0;
  #count = 0;
  #looksToWait = 0;
  /** Fading sums of the tasks that ended, and of all that the process allocated meanwhile. */
  #ended = 0;
  #allocatedBytes = 0;
  /** What results share takes no more memory when they pile up. */
  readonly #seen = new WeakSet<object>();

  note(result: unknown): void {
    if (this.#looksToWait > 0) return;
    const { heapBytes, bufferBytes, steps } = sizeOf(result, this.#seen, (this.#count * GOLDEN_RATIO) % 1);
    this.#looksToWait = 1 + Math.floor(steps / STEPS_PER_LOOK);
    // The first was measured with all that it shares, so the second replaces it.
    const weight = 1 / Math.min(RESULTS, this.#count++ || 1);
    this.#heapBytes += (heapBytes - this.#heapBytes) * weight;
    this.#bufferBytes += (bufferBytes - this.#bufferBytes) * weight;
  }

  /** Since the last look, tasks `ended` out of `peak` at once. If none had a result to note, they were not a map's. */
  look(ended: number, peak: number, allocated: Bytes | undefined): void {
    if (ended > 0 && this.#count > 0) this.note(undefined);
    this.#looksToWait--;
    if (allocated === undefined) return;
    const fade = Math.exp(-ended / (RESULTS + peak));
    this.#ended = fade * this.#ended + ended;
    this.#allocatedBytes = fade * this.#allocatedBytes + allocated.heap + allocated.buffers;
  }

  /** One result, as a part of the room that it would fill first. */
  partOf(heapRoom: number, residentRoom: number): number {
    const [heap, buffers] = [this.#heapBytes, this.#bufferBytes];
    // No walk can tell a shared string, or a cache's entry, from a new one. But what was not allocated is not new.
    const mostBytes = this.#ended > 0 ? (UNSEEN_TIMES * this.#allocatedBytes) / this.#ended : Infinity;
    const own = mostBytes < heap + buffers ? mostBytes / (heap + buffers) : 1;
    return own * partOfRoom({ heap, buffers }, heapRoom, residentRoom);
  }
}
