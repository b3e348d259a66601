import { BUFFER_GARBAGE_BYTES } from './reading.ts';

/** Follows the bytes of all Buffers, which rise as they are allocated and fall when a collection frees some. */
export class BufferMeter {
  /** What the last collection left, less likely garbage. */
  live = 0;
  #bytes: number | undefined = undefined;
  #rise = 0;
  #allocated = 0;

  /** A fall hides what was allocated since the last note, so the rise before it is taken to have gone on. */
  note(bytes: number): void {
    const rise = bytes - (this.#bytes ?? bytes);
    this.#bytes = bytes;
    if (rise < 0) this.live = Math.max(bytes / 2, bytes - BUFFER_GARBAGE_BYTES);
    this.#allocated += rise < 0 ? this.#rise : rise;
    this.#rise = Math.max(0, rise);
  }

  /** What was allocated since the last call. */
  take(): number {
    const allocated = this.#allocated;
    this.#allocated = 0;
    return allocated;
  }
}
