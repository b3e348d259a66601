import type { Clock } from './clock.ts';

/** Calls one action after a wait that can be set again or cleared. */
export class Timer {
  /** When it is due, if `setBy` set it; otherwise Infinity. */
  dueAt = Infinity;
  readonly #clock: Pick<Clock, 'after'>;
  readonly #action: () => void;
  readonly #background: boolean;
  #cancel: (() => void) | undefined = undefined;

  /** A `background` timer keeps no process alive. */
  constructor(clock: Pick<Clock, 'after'>, action: () => void, background = false) {
    this.#clock = clock;
    this.#action = action;
    this.#background = background;
  }

  get isSet(): boolean {
    return this.#cancel !== undefined;
  }

  /** Replaces any wait under way. */
  set(ms: number): void {
    this.clear();
    const fire = (): void => {
      this.#cancel = undefined;
      this.dueAt = Infinity;
      this.#action();
    };
    this.#cancel = this.#clock.after(ms, fire, this.#background);
  }

  /** Makes it fire no later than `dueAt`: a wait that ends sooner stands. */
  setBy(dueAt: number, now: number): void {
    if (this.dueAt <= dueAt) return;
    this.set(Math.max(0, dueAt - now));
    this.dueAt = dueAt;
  }

  clear(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    this.dueAt = Infinity;
  }
}
