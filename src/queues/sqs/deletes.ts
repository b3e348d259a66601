import type { Message } from '@aws-sdk/client-sqs';
import type { Clock } from '../../support/clock.ts';
import { Timer } from '../../support/timer.ts';
import { MOST_IN_BATCH } from './options.ts';
import type { SqsQueue } from './queue.ts';

interface Entry {
  readonly message: Message;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/** Gathers deletes into batches. */
export class Deletes {
  readonly #queue: SqsQueue;
  readonly #clock: Clock;
  #entries: Entry[] = [];
  readonly #timer: Timer;

  constructor(queue: SqsQueue, clock: Clock) {
    this.#queue = queue;
    this.#clock = clock;
    this.#timer = new Timer(clock, () => this.#send());
  }

  /** Deletes a message within `waitMs`, with whatever others have come by then. */
  add(message: Message, waitMs: number): Promise<void> {
    const deleted = new Promise<void>((resolve, reject) => this.#entries.push({ message, resolve, reject }));
    if (this.#entries.length === MOST_IN_BATCH) this.#send();
    else if (waitMs < 1) setImmediate(() => this.#send());
    else this.#timer.setBy(this.#clock.now() + Math.floor(waitMs), this.#clock.now());
    return deleted;
  }

  #send(): void {
    const entries = this.#entries;
    this.#entries = [];
    this.#timer.clear();
    if (entries.length === 0) return;
    this.#queue.delete(entries.map(({ message }) => message)).then(
      (errors) => entries.forEach(({ resolve, reject }, index) => (errors[index] ? reject(errors[index]) : resolve())),
      (error: unknown) => entries.forEach(({ reject }) => reject(error)),
    );
  }
}
