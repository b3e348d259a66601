import { Attempts, type FullVerdict, type Lane, type Result, retryDelayMs, type Verdict } from '../../core/index.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import type { StreamSettings } from './options.ts';
import type { BufferEntry } from './partition.ts';
import type { Scheduler } from './scheduler.ts';

/** A handler that returns a 503 response has not done its work. One whose answer was only a sign of overload has. */
export function hasFailed(result: Result, { outcome, isDone }: FullVerdict): boolean {
  return !result.ok || (outcome !== 'success' && outcome !== 'ignore' && !isDone);
}

const placeOf = ({ owner, record }: BufferEntry): string => `${owner.name} at offset ${record.offset}`;

/** Sees a failed record to its next attempt or to the dead-letter hook. It holds no slot meanwhile, only its key. */
export class Retries {
  /** Entries that the hook is busy with. */
  readonly inHook = new Set<BufferEntry>();
  readonly #lane: Lane;
  readonly #settings: StreamSettings;
  readonly #scheduler: Scheduler;
  readonly #onChange: () => void;
  readonly #waits: Attempts<BufferEntry>;

  /** `onChange` follows when a record may run again, or a call of the hook has ended. */
  constructor(lane: Lane, settings: StreamSettings, scheduler: Scheduler, onChange: () => void) {
    this.#lane = lane;
    this.#settings = settings;
    this.#scheduler = scheduler;
    this.#onChange = onChange;
    this.#waits = new Attempts(lane.clock, (entry) => {
      if (entry.deadLetter) return void this.#handOver(entry);
      scheduler.retry(entry);
      onChange();
    });
  }

  /** Forgets the records of partitions that start nothing more. */
  prune(): void {
    for (const entry of this.#waits.items()) if (entry.owner.state !== 'owned') this.#waits.delete(entry);
  }

  /** `counts` is false for a failure that may not be the record's own: one of a batch, or in an outage. */
  failed(entry: BufferEntry, result: Result, { outcome, retryAfterMs = 0 }: Verdict, counts: boolean): void {
    const error = result.ok
      ? new FlyballError('FLYBALL_RECORD_FAILED', `The handler's result counts as ${outcome}.`, { cause: result.value })
      : result.error;
    entry.failures++;
    entry.price = undefined;
    if (counts && outcome !== 'throttled') entry.strikes++;
    const spent = entry.strikes >= this.#settings.retry.attempts;
    const fate = spent ? 'goes to deadLetter' : 'will be tried again';
    const message = `The record of ${placeOf(entry)} failed on attempt ${entry.failures} and ${fate}: ${messageOf(error)}`;
    this.#lane.warn(spent ? 'FLYBALL_DEAD_LETTER' : 'FLYBALL_RECORD_FAILED', message);
    if (!spent) return this.#wait(entry, entry.failures, retryAfterMs);
    entry.deadLetter = { error, failures: 0 };
    void this.#handOver(entry);
  }

  async #handOver(entry: BufferEntry): Promise<void> {
    const letter = entry.deadLetter!;
    this.inHook.add(entry);
    try {
      await this.#settings.deadLetter?.(entry.record, letter.error);
      if (this.inHook.has(entry)) this.#scheduler.finish([entry]);
    } catch (hookError) {
      const message = `deadLetter failed for the record of ${placeOf(entry)} and will be called again: ${messageOf(hookError)}`;
      this.#lane.warn('FLYBALL_DEAD_LETTER_FAILED', message);
      this.#wait(entry, ++letter.failures, 0);
    }
    if (this.inHook.delete(entry)) this.#onChange();
  }

  #wait(entry: BufferEntry, failures: number, retryAfterMs: number): void {
    if (entry.owner.state !== 'owned') return;
    const now = this.#lane.clock.now();
    this.#waits.add(entry, now + retryDelayMs(failures, this.#settings.retry, this.#lane.random, retryAfterMs), now);
  }
}
