import type { Clock } from './clock.ts';

/** Waits that can be cut short, all of which end at a close. */
export class Waits {
  closed = false;
  readonly clock: Clock;
  readonly #sleepers = new Set<() => void>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Waits `ms`, or until `interrupt`. */
  rest(ms: number): Promise<void> {
    if (this.closed) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        this.#sleepers.delete(wake);
        resolve();
      };
      const cancel = this.clock.after(ms, wake);
      this.#sleepers.add(wake);
    });
  }

  interrupt(): void {
    for (const wake of this.#sleepers) wake();
  }

  close(): void {
    this.closed = true;
    this.interrupt();
  }
}
