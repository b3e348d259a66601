import type { Clock } from 'flyball';
import { Timeline } from '../simulator/timeline.ts';

/** A controller's clock on the simulator's virtual time. */
export class SimulatedClock implements Clock {
  /** Timers that have neither fired nor been cancelled. */
  pending = 0;
  readonly #timeline = new Timeline();

  now(): number {
    return this.#timeline.now;
  }

  wall(): number {
    return this.#timeline.now;
  }

  after(ms: number, action: () => void): () => void {
    let live = true;
    const end = (): void => {
      if (live) this.pending--;
      live = false;
    };
    this.pending++;
    const cancel = this.#timeline.after(ms, () => {
      end();
      action();
    });
    return () => {
      end();
      cancel();
    };
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.#timeline.after(ms, resolve));
  }

  advance(ms: number): Promise<void> {
    return this.#timeline.runUntil(this.now() + ms, () => false);
  }
}
