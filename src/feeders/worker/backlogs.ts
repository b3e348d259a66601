import type { Clock } from '../../support/clock.ts';
import { Timer } from '../../support/timer.ts';
import { request } from './request.ts';

const SAMPLE_MS = 1000;
/** An older depth is no longer worth having. */
const TIMEOUT_MS = 5000;

interface DepthListener {
  readonly queue: string;
  /** 0 stands for unknown too, since a zero is never relied on. */
  sampled(depth: number): void;
  failed(error: unknown): void;
}

export type ReadDepths = (queues: readonly string[]) => Promise<Readonly<Record<string, number | undefined>>>;

/** Reads the depths of some queues at intervals, in one request, while anyone listens. */
export class Backlogs {
  readonly #clock: Clock;
  readonly #read: ReadDepths;
  readonly #listeners = new Set<DepthListener>();
  readonly #timer: Timer;
  #reading = false;

  constructor(clock: Clock, read: ReadDepths, everyMs: number = SAMPLE_MS) {
    this.#clock = clock;
    this.#read = read;
    const tick = (): void => {
      this.#timer.set(everyMs);
      if (!this.#reading) void this.#sample();
    };
    this.#timer = new Timer(clock, tick, true);
  }

  /** Returns the way to stop listening. */
  add(listener: DepthListener): () => void {
    this.#listeners.add(listener);
    // Workers that are created together are sampled together.
    if (!this.#timer.isSet) this.#timer.set(0);
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size === 0) this.#timer.clear();
    };
  }

  async #sample(): Promise<void> {
    this.#reading = true;
    const queues = [...new Set(Array.from(this.#listeners, ({ queue }) => queue))];
    const depths = await request(this.#clock, TIMEOUT_MS, () => this.#read(queues)).catch((error: unknown) => {
      // One warning speaks for the whole batch.
      const [first] = this.#listeners;
      first?.failed(error);
    });
    this.#reading = false;
    for (const listener of this.#listeners) {
      const depth = depths?.[listener.queue];
      listener.sampled(typeof depth === 'number' && depth > 0 && depth < Infinity ? Math.ceil(depth) : 0);
    }
  }
}
