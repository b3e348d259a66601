import { BUFFER_GARBAGE_BYTES } from '../readings/reading.ts';
import { sizeOf } from './size-of.ts';

/** A size is a mean over about this many results. */
const RESULTS = 32;
/** Its multiples spread evenly between whole numbers. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/**
 * What the results of a lane's maps take. A quick consumer drops them before any collection can find them, but if it
 * stops, every running task leaves one. So one result is measured between two looks.
 */
export class ResultSizes {
  #heapBytes = 0;
  #bufferBytes = 0;
  #count = 0;
  #isDue = true;
  /** What results share takes no more memory when they pile up. */
  readonly #seen = new WeakSet<object>();

  note(result: unknown): void {
    if (!this.#isDue) return;
    this.#isDue = false;
    const { heapBytes, bufferBytes } = sizeOf(result, this.#seen, (this.#count * GOLDEN_RATIO) % 1);
    // The first was measured with all that it shares, so the second replaces it.
    const weight = 1 / Math.min(RESULTS, this.#count++ || 1);
    this.#heapBytes += (heapBytes - this.#heapBytes) * weight;
    this.#bufferBytes += (bufferBytes - this.#bufferBytes) * weight;
  }

  /** Tasks that `ended` with no result to note were not a map's. */
  look(ended: number): void {
    if (ended > 0 && this.#count > 0) this.note(undefined);
    this.#isDue = true;
  }

  /** One result, as a part of the room that it would fill first. */
  partOf(heapRoom: number, residentRoom: number): number {
    const lessDeadBuffers = Math.max(residentRoom / 2, residentRoom - BUFFER_GARBAGE_BYTES);
    return Math.max(this.#heapBytes / heapRoom, this.#heapBytes / residentRoom + this.#bufferBytes / lessDeadBuffers);
  }
}
