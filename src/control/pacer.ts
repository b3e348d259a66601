/** While work waits, starts missed through a late timer or a poll's round trip are made up, this far back. */
const CATCH_UP_MS = 100;

/** Spaces starts in time. An idle spell saves up no burst. */
export class Pacer {
  #gapMs = 0;
  #lastStart = -Infinity;
  #heldUntil = -Infinity;
  #behind = false;

  setRate(perSecond: number): void {
    this.#gapMs = 1000 / perSecond;
  }

  holdUntil(time: number): void {
    this.#heldUntil = Math.max(this.#heldUntil, time);
  }

  isHeld(now: number): boolean {
    return now < this.#heldUntil;
  }

  get dueAt(): number {
    return Math.max(this.#lastStart + this.#gapMs, this.#heldUntil);
  }

  allows(now: number): boolean {
    // The tolerance absorbs rounding in a timer set for `dueAt - now`.
    if (now + 1e-6 >= this.dueAt) return true;
    this.#behind = true;
    return false;
  }

  take(now: number): void {
    if (this.#gapMs === 0) return;
    this.#lastStart = this.#behind ? Math.max(this.dueAt, now - CATCH_UP_MS) : now;
  }

  /** A reserved start was not used. */
  refund(): void {
    this.#lastStart -= this.#gapMs;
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
