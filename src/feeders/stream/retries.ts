import type { Lane, Result, Verdict } from '../../core/index.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import { backoffMs } from '../../support/backoff.ts';
import type { StreamSettings } from './options.ts';
import type { Entry } from './partition.ts';

export interface RetryOwner {
  /** The entry's delay is over. */
  retry(entry: Entry): void;
  /** A call of the dead-letter hook has ended, and has either taken the record or not. */
  hookEnded(entry: Entry, taken: boolean): void;
}

/** A handler that returns a 503 response has not done its work, any more than one that throws. */
export function hasFailed(result: Result, { outcome }: Verdict): boolean {
  return !result.ok || (outcome !== 'success' && outcome !== 'ignore');
}

const placeOf = ({ owner, record }: Entry): string => `${owner.name} at offset ${record.offset}`;

/** Sees a failed record to its next attempt or to the dead-letter hook. It holds no slot meanwhile, only its key. */
export class Retries {
  /** Entries that the hook is busy with. */
  readonly inHook = new Set<Entry>();
  readonly #lane: Lane;
  readonly #settings: StreamSettings;
  readonly #owner: RetryOwner;

  constructor(lane: Lane, settings: StreamSettings, owner: RetryOwner) {
    this.#lane = lane;
    this.#settings = settings;
    this.#owner = owner;
  }

  /** `counts` is false for a failure that may not be the record's own: one of a batch, or in an outage. */
  failed(entry: Entry, result: Result, { outcome, retryAfterMs = 0 }: Verdict, counts: boolean): void {
    const error = result.ok
      ? new FlyballError('FLYBALL_RECORD_FAILED', `The handler's result counts as ${outcome}.`, { cause: result.value })
      : result.error;
    entry.failures++;
    if (counts && outcome !== 'throttled') entry.strikes++;
    const spent = entry.strikes >= this.#settings.retry.attempts;
    const fate = spent ? 'goes to deadLetter' : 'will be tried again';
    const message = `The record of ${placeOf(entry)} failed on attempt ${entry.failures} and ${fate}: ${messageOf(error)}`;
    const code = spent ? 'FLYBALL_DEAD_LETTER' : 'FLYBALL_RECORD_FAILED';
    this.#lane.events.warnSparingly({ code, lane: this.#lane.name, message });
    if (spent) void this.#handOver(entry, error, 0);
    else this.#after(entry, entry.failures, retryAfterMs, () => this.#owner.retry(entry));
  }

  async #handOver(entry: Entry, error: unknown, hookFailures: number): Promise<void> {
    let taken = false;
    this.inHook.add(entry);
    try {
      await this.#settings.deadLetter?.(entry.record, error);
      taken = true;
    } catch (hookError) {
      const message = `deadLetter failed for the record of ${placeOf(entry)} and will be called again: ${messageOf(hookError)}`;
      this.#lane.events.warnSparingly({ code: 'FLYBALL_DEAD_LETTER_FAILED', lane: this.#lane.name, message });
      this.#after(entry, hookFailures + 1, 0, () => void this.#handOver(entry, error, hookFailures + 1));
    }
    if (this.inHook.delete(entry)) this.#owner.hookEnded(entry, taken);
  }

  #after({ owner }: Entry, failures: number, extraMs: number, action: () => void): void {
    if (owner.state !== 'owned') return;
    const { clock, random } = this.#lane;
    const cancel = clock.after(extraMs + backoffMs(failures, this.#settings.retry, random), () => {
      owner.retries.delete(cancel);
      action();
    });
    owner.retries.add(cancel);
  }
}
