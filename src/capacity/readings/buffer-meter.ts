/** V8 frees old Buffers once all have grown by 64 MB, so most of that may be garbage even after a minor collection. */
const GARBAGE_BYTES = 48 * 2 ** 20;

/** Follows the bytes of all Buffers, which rise as they are allocated and fall when a collection frees some. */
export class BufferMeter {
  /** What the last collection left, less likely garbage. */
  live = 0;
  #bytes: number | undefined = undefined;
  #rise = 0;

  /** Returns what was allocated since the last call. A fall hides that, so the rise before it is taken to have gone on. */
  update(bytes: number): number {
    const rise = bytes - (this.#bytes ?? Infinity);
    this.#bytes = bytes;
    if (rise < 0) this.live = Math.max(bytes / 2, bytes - GARBAGE_BYTES);
    const allocated = rise < 0 ? this.#rise : rise;
    this.#rise = Math.max(0, rise);
    return allocated;
  }
}
