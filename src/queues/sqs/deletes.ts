import type { Message } from '@aws-sdk/client-sqs';
import type { Clock } from '../../support/clock.ts';
import { MOST_IN_BATCH } from './options.ts';
import type { Queue } from './queue.ts';

interface Entry {
  readonly message: Message;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/** Gathers deletes into batches. */
export class Deletes {
  readonly #queue: Queue;
  readonly #clock: Clock;
  #entries: Entry[] = [];
  #dueAt = Infinity;
  #cancel: (() => void) | undefined = undefined;

  constructor(queue: Queue, clock: Clock) {
    this.#queue = queue;
    this.#clock = clock;
  }

  /** Deletes a message within `waitMs`, with whatever others have come by then. */
  add(message: Message, waitMs: number): Promise<void> {
    const deleted = new Promise<void>((resolve, reject) => this.#entries.push({ message, resolve, reject }));
    const dueAt = this.#clock.now() + waitMs;
    if (this.#entries.length === MOST_IN_BATCH) this.#send();
    else if (dueAt < this.#dueAt) this.#sendIn(waitMs, dueAt);
    return deleted;
  }

  #sendIn(waitMs: number, dueAt: number): void {
    this.#cancel?.();
    this.#dueAt = dueAt;
    if (waitMs >= 1) {
      this.#cancel = this.#clock.after(Math.floor(waitMs), () => this.#send());
      return;
    }
    const turn = setImmediate(() => this.#send());
    this.#cancel = () => clearImmediate(turn);
  }

  #send(): void {
    const entries = this.#entries;
    this.#entries = [];
    this.#dueAt = Infinity;
    this.#cancel?.();
    this.#queue.delete(entries.map(({ message }) => message)).then(
      (errors) => entries.forEach(({ resolve, reject }, index) => (errors[index] ? reject(errors[index]) : resolve())),
      (error: unknown) => entries.forEach(({ reject }) => reject(error)),
    );
  }
}
