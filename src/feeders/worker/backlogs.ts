import type { Clock } from '../../support/clock.ts';
import { request } from './request.ts';

const SAMPLE_MS = 1000;
/** An older depth is no longer worth having. */
const TIMEOUT_MS = 5000;

export interface DepthListener {
  readonly queue: string;
  /** 0 stands for unknown too, since a zero is never relied on. */
  sampled(depth: number): void;
  sampleFailed(error: unknown): void;
}

export type ReadDepths = (queues: readonly string[]) => Promise<Readonly<Record<string, number | undefined>>>;

/** Reads the depths of some queues at intervals, in one request, while anyone listens. */
export class Backlogs {
  readonly #clock: Clock;
  readonly #read: ReadDepths;
  readonly #everyMs: number;
  readonly #listeners = new Set<DepthListener>();
  #cancel: (() => void) | undefined = undefined;
  #reading = false;

  constructor(clock: Clock, read: ReadDepths, everyMs: number = SAMPLE_MS) {
    this.#clock = clock;
    this.#read = read;
    this.#everyMs = everyMs;
  }

  add(listener: DepthListener): void {
    this.#listeners.add(listener);
    // Workers that are created together are sampled together.
    if (this.#cancel === undefined) this.#schedule(0);
  }

  delete(listener: DepthListener): void {
    this.#listeners.delete(listener);
    if (this.#listeners.size > 0) return;
    this.#cancel?.();
    this.#cancel = undefined;
  }

  #schedule(ms: number): void {
    const tick = (): void => {
      this.#schedule(this.#everyMs);
      if (!this.#reading) void this.#sample();
    };
    this.#cancel = this.#clock.after(ms, tick, true);
  }

  async #sample(): Promise<void> {
    this.#reading = true;
    const queues = [...new Set(Array.from(this.#listeners, ({ queue }) => queue))];
    const depths = await request(this.#clock, TIMEOUT_MS, () => this.#read(queues)).catch((error: unknown) => {
      // One warning speaks for the whole batch.
      const [first] = this.#listeners;
      first?.sampleFailed(error);
    });
    this.#reading = false;
    for (const listener of this.#listeners) {
      const depth = depths?.[listener.queue];
      listener.sampled(typeof depth === 'number' && depth > 0 && depth < Infinity ? Math.ceil(depth) : 0);
    }
  }
}
