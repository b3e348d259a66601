import { BUFFER_GARBAGE_BYTES } from './reading.ts';
import { Rises } from './rises.ts';

/** Follows the bytes of all Buffers, which rise as they are allocated and fall when a collection frees some. */
export class BufferMeter {
  /** What the last collection left, less likely garbage. */
  live = 0;
  readonly rises = new Rises();
  #bytes: number | undefined = undefined;
  #rise = 0;

  /** A fall hides what was allocated since the last note, so the rise before it is taken to have gone on. */
  note(bytes: number): void {
    const rise = bytes - (this.#bytes ?? bytes);
    this.#bytes = bytes;
    if (rise < 0) this.live = Math.max(bytes / 2, bytes - BUFFER_GARBAGE_BYTES);
    this.rises.add(rise < 0 ? this.#rise : rise);
    this.#rise = Math.max(0, rise);
  }
}
