/** No value is kept for longer. */
export const HISTORY_MS = 30_000;

/** The greatest value over a recent span. */
export class RecentMax {
  /** Oldest first, and falling: a value is dropped once a later one matches it. */
  readonly #peaks: { at: number; readonly value: number }[] = [];

  /** Adds a value, and returns the greatest of the last `spanMs`. */
  add(now: number, value: number, spanMs = HISTORY_MS): number {
    const peaks = this.#peaks;
    // The last value stood until now.
    const last = peaks.at(-1);
    if (last) last.at = now;
    while (peaks.length > 0 && peaks.at(-1)!.value <= value) peaks.pop();
    peaks.push({ at: now, value });
    while (peaks[0]!.at < now - HISTORY_MS) peaks.shift();
    return this.over(now, spanMs);
  }

  over(now: number, spanMs: number): number {
    return this.#peaks.find(({ at }) => at >= now - spanMs)?.value ?? 0;
  }
}
