import { backoffMs } from '../../support/backoff.ts';
import { Waits } from '../../support/waits.ts';
import type { LogSink, Surroundings } from '../../feeders/stream/log.ts';

const BACKOFF = { baseMs: 100, maxMs: 5000 };

/** If so, there is nothing to fetch until one is resumed. */
export function areAllPaused(partitions: ReadonlyMap<string, { readonly paused: boolean }>): boolean {
  return partitions.size > 0 && [...partitions.values()].every(({ paused }) => paused);
}

/** A client's waits and retries, all of which end when it closes. */
export class ClientWaits extends Waits {
  sink: LogSink;
  readonly #random: () => number;

  constructor(sink: LogSink, { clock, random }: Surroundings) {
    super(clock);
    this.sink = sink;
    this.#random = random;
  }

  /** Tries until it works. Nothing comes back if the client closes first, or the result is no longer `wanted`. */
  async persist<Value>(attempt: () => Promise<Value>, wanted = (): boolean => true): Promise<Value | undefined> {
    const goesOn = (): boolean => !this.closed && wanted();
    for (let failures = 1; goesOn(); failures++) {
      try {
        const value = await attempt();
        return goesOn() ? value : undefined;
      } catch (error) {
        if (!goesOn()) break;
        this.sink.trouble(error);
        await this.rest(backoffMs(failures, BACKOFF, this.#random));
      }
    }
    return undefined;
  }
}
