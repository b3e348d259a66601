import type { ConsumeMessage } from 'amqplib';

export const offsetOf = ({ properties }: ConsumeMessage): number | undefined => properties.headers?.['x-stream-offset'];

/** How far a stream has been read. The broker keeps no such record, so a new consumer has to be told where to go on. */
export class StreamPlace {
  /** No more than a prefetch. */
  readonly #unfinished = new Set<number>();
  #next: number | undefined = undefined;
  #resumedAt = Infinity;

  /** The `arguments` for a new consumer. */
  resume(): object | undefined {
    if (this.#next === undefined) return undefined;
    this.#resumedAt = Math.min(this.#next, ...this.#unfinished);
    return { 'x-stream-offset': { '!': 'int64', value: this.#resumedAt } };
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
