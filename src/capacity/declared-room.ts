/** The part of one memory limit that tasks may reserve: its target, less what everything else holds. */
export class DeclaredRoom {
  readonly #target: number;
  readonly #pause: number;
  /** The lowest level since nothing was reserved. */
  #base = Infinity;
  #others = 0;

  constructor(target: number, pause: number) {
    this.#target = target;
    this.#pause = pause;
  }

  /** Other memory may pass the target by itself; tasks still get half of what is left. */
  get size(): number {
    return Math.max(this.#target - this.#others, (this.#pause - this.#others) / 2);
  }

  /** Tasks may not yet hold what they reserved, so the level less `reserved` is only the least that others hold. */
  observe(level: number, reserved: number): void {
    this.#base = reserved === 0 ? level : Math.min(this.#base, level);
    this.#others = Math.max(this.#base, level - reserved);
  }
}
