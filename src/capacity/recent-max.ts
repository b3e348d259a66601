/** The greatest value over any recent span up to `keepMs`, which also bounds what is kept. */
export class RecentMax {
  readonly #keepMs: number;
  /** Oldest first, and falling: a value is dropped once a later one matches it. */
  readonly #peaks: { at: number; readonly value: number }[] = [];

  constructor(keepMs: number) {
    this.#keepMs = keepMs;
  }

  /** Adds a value, and returns the greatest of the last `spanMs`. */
  add(now: number, value: number, spanMs: number): number {
    const peaks = this.#peaks;
    // The last value stood until now.
    const last = peaks.at(-1);
    if (last) last.at = now;
    while ((peaks.at(-1)?.value ?? Infinity) <= value) peaks.pop();
    peaks.push({ at: now, value });
    while ((peaks[0]?.at ?? now) < now - this.#keepMs) peaks.shift();
    return peaks.find(({ at }) => at >= now - spanMs)?.value ?? value;
  }
}
