import type { ConsumeMessage } from 'amqplib';

export const offsetOf = ({ properties }: ConsumeMessage): number | undefined => properties.headers?.['x-stream-offset'];

/** How far a stream has been read. The broker keeps no such record, so a new consumer has to be told where to go on. */
export class StreamPlace {
  /** No more than a prefetch. */
  readonly #unfinished = new Set<number>();
  #next: number | undefined = undefined;

  get consumeArguments(): object | undefined {
    if (this.#next === undefined) return undefined;
    const [oldest = this.#next] = this.#unfinished;
    return { 'x-stream-offset': { '!': 'int64', value: oldest } };
  }

  /** False for a message that has finished already. */
  arrive(offset: number): boolean {
    if (offset < (this.#next ?? 0)) return this.#unfinished.has(offset);
    this.#next = offset + 1;
    this.#unfinished.add(offset);
    return true;
  }

  finish(offset: number): void {
    this.#unfinished.delete(offset);
  }
}
