/** While work waits, starts missed through a late timer or a poll's round trip are made up, this far back. */
const CATCH_UP_MS = 100;

/** Absorbs rounding in a timer set for `dueAt - now`. */
const TOLERANCE_MS = 1e-6;

/** The starts of the last second. Those of one ms share an entry, so there are a thousand at most. */
class LastSecond {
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

/** Spaces starts in time. An idle spell saves up no burst. */
export class Pacer {
  #gapMs = 0;
  #lastStart = -Infinity;
  #heldUntil = -Infinity;
  #behind = false;
  #lastSecond: LastSecond | undefined = undefined;

  /** Making up for missed starts never puts more than `ceiling`, rounded up, into any one second. */
  setRate(perSecond: number, ceiling = Infinity): void {
    this.#gapMs = 1000 / perSecond;
    const most = Math.ceil(ceiling);
    if (most !== this.#lastSecond?.most) this.#lastSecond = most < Infinity ? new LastSecond(most) : undefined;
  }

  get heldUntil(): number {
    return this.#heldUntil;
  }

  holdUntil(time: number): void {
    this.#heldUntil = Math.max(this.#heldUntil, time);
  }

  endHold(): void {
    this.#heldUntil = -Infinity;
  }

  isHeld(now: number): boolean {
    return now < this.#heldUntil;
  }

  get dueAt(): number {
    return Math.max(this.#lastStart + this.#gapMs, this.#heldUntil, this.#lastSecond?.dueAt ?? -Infinity);
  }

  allows(now: number): boolean {
    if (now + TOLERANCE_MS >= this.dueAt) return true;
    this.#behind = true;
    return false;
  }

  take(now: number): void {
    if (this.#gapMs === 0) return;
    this.#lastStart = this.#behind ? Math.max(this.dueAt, now - CATCH_UP_MS) : now;
    this.#lastSecond?.add(now);
  }

  /** A reserved start was not used. */
  refund(): void {
    this.#lastStart -= this.#gapMs;
    this.#lastSecond?.removeLast();
  }

  /** A start reserved earlier happens only now, as when a long poll answers. */
  startedLate(now: number): void {
    this.#lastStart = Math.max(this.#lastStart, now);
  }

  /** No work waits, so there is nothing to make up. */
  rest(): void {
    this.#behind = false;
  }
}
