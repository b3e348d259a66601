/** Absorbs rounding in a timer set for `dueAt - now`. */
export const TOLERANCE_MS = 1e-6;

/** The starts of the last second. Those of one ms share an entry, so there are a thousand at most. */
export class LastSecond {
  readonly most: number;
  readonly #entries: { at: number; count: number }[] = [];
  #total = 0;

  constructor(most: number) {
    this.most = most;
  }

  get dueAt(): number {
    return this.#total < this.most ? -Infinity : (this.#entries[0]?.at ?? -Infinity) + 1000;
  }

  add(now: number): void {
    const entries = this.#entries;
    while (entries[0] !== undefined && entries[0].at + 1000 <= now + TOLERANCE_MS)
      this.#total -= entries.shift()!.count;
    this.#total++;
    const last = entries.at(-1);
    if (last !== undefined && Math.floor(last.at) === Math.floor(now))
      Object.assign(last, { at: now, count: last.count + 1 });
    else entries.push({ at: now, count: 1 });
  }

  removeLast(): void {
    const last = this.#entries.at(-1);
    if (last === undefined) return;
    this.#total--;
    if (--last.count === 0) this.#entries.pop();
  }
}
