import type { ConsumeMessage } from 'amqplib';
import { messageOf } from '../../support/errors.ts';

/** One request may take this much longer than another to reach the broker. */
const TRANSIT_MS = 250;

export const offsetOf = ({ properties }: ConsumeMessage): number | undefined => properties.headers?.['x-stream-offset'];

/** How far a stream has been read. The broker keeps no such record, so a new consumer has to be told where to go on. */
export class StreamPlace {
  /** Unknown until the first message, or until the broker refuses an offset. */
  isStream: boolean | undefined = undefined;
  /** True if the user's offset depends on when it is given, as the default, `next`, does. */
  readonly #startMoves: boolean;
  /** No more than a prefetch. */
  readonly #unfinished = new Set<number>();
  #firstAskedAt: number | undefined = undefined;
  #next: number | undefined = undefined;
  #resumedAt = Infinity;

  constructor(start: unknown = 'next') {
    this.#startMoves = typeof start === 'string' && start !== 'first';
  }

  /** The `arguments` for a new consumer. */
  resume(now: number): object | undefined {
    if (this.isStream === false) return undefined;
    if (this.#next !== undefined) {
      this.#resumedAt = Math.min(this.#next, ...this.#unfinished);
      return { 'x-stream-offset': { '!': 'int64', value: this.#resumedAt } };
    }
    if (this.#firstAskedAt === undefined || !this.#startMoves) return undefined;
    // Only a message tells an offset. An age, unlike a time, holds whatever the broker's clock says.
    return { 'x-stream-offset': `${Math.ceil((now - this.#firstAskedAt + TRANSIT_MS) / 1000)}s` };
  }

  /** A consumer that was asked for at that time has started. */
  subscribed(askedAt: number): void {
    this.#firstAskedAt ??= askedAt;
  }

  /** True if a channel ended because its queue is no stream. A message that a program copies from one keeps its offset. */
  isRefusedBy(cause: unknown): boolean {
    const isRefused = this.isStream !== false && messageOf(cause).includes("invalid arg 'x-stream-offset'");
    if (isRefused) this.isStream = false;
    return isRefused;
  }

  /** False for a message that has finished already, and comes again only because an older one had not. */
  arrive(offset: number): boolean {
    if (this.#unfinished.has(offset)) return true;
    if (offset >= this.#resumedAt && offset < this.#next!) return false;
    // The stream has been made anew.
    if (offset < this.#resumedAt) this.#resumedAt = Infinity;
    this.#next = offset + 1;
    this.#unfinished.add(offset);
    return true;
  }

  finish(offset: number): void {
    this.#unfinished.delete(offset);
  }
}
