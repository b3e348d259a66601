import { LinkedList } from '../../support/linked-list.ts';
import type { StreamSettings } from './options.ts';
import type { BufferEntry, Partition } from './partition.ts';

/**
 * Chooses the next records. Each moves once from its partition's backlog to the ready list or behind its key, and from
 * there once to the ready list, so a choice costs the same however many wait. Backlogs are opened only as far as the
 * next batch needs: a busy key's next record thus goes ahead of all that is newer, which keeps the metadata short.
 */
export class Scheduler {
  readonly #settings: StreamSettings;
  readonly #ready = new LinkedList<BufferEntry>();
  /** Partitions whose backlog can be opened, which take turns. */
  readonly #turns = new LinkedList<Partition>();
  #backlog = 0;
  #behindKeys = 0;

  constructor(settings: StreamSettings) {
    this.#settings = settings;
  }

  get hasReady(): boolean {
    return this.#ready.size > 0;
  }

  get next(): BufferEntry | undefined {
    return this.#ready.first;
  }

  get hasBacklog(): boolean {
    return this.#backlog > 0;
  }

  /** An estimate, since the keys of the backlog have not been looked at. */
  get startable(): number {
    return this.hasReady ? this.#ready.size + this.#backlog : 0;
  }

  /** Records that are neither running nor waiting for a retry. */
  get unstarted(): number {
    return this.#ready.size + this.#backlog + this.#behindKeys;
  }

  /** The partition's backlog has grown by `count`. */
  appended(partition: Partition, count: number): void {
    this.#backlog += count;
    this.#offer(partition);
    this.#topUp();
  }

  /** The next batch, when `hasReady`. `makeRoom` is asked for each record after the first. */
  take(makeRoom: (entry: BufferEntry) => boolean): BufferEntry[] {
    const { batchSize, ordering } = this.#settings;
    const first = this.#ready.first as BufferEntry;
    const batch = [first];
    this.#ready.remove(first);
    for (let last = first; !first.suspect && batch.length < batchSize; ) {
      const behind: BufferEntry | undefined = ordering === 'partition' ? last.behind : undefined;
      const next: BufferEntry | undefined = behind ?? this.#ready.first;
      if (next === undefined || next.suspect || !makeRoom(next)) break;
      if (behind === undefined) this.#ready.remove(next);
      else this.#countBehind(next.owner, -1);
      batch.push(next);
      last = next;
    }
    this.#topUp();
    return batch;
  }

  /** For entries that were taken together, in the order in which they were taken. */
  finish(batch: readonly BufferEntry[]): void {
    for (let index = 0; index < batch.length; index++) {
      const entry = batch[index] as BufferEntry;
      const { owner, behind, key } = entry;
      owner.finish(entry);
      if (owner.state !== 'owned') continue;
      if (behind === undefined) {
        if (key !== undefined) owner.lastOfKey.delete(key);
      } else if (behind !== batch[index + 1]) {
        this.#countBehind(owner, -1);
        this.#ready.push(behind);
      }
      this.#offer(owner);
    }
    this.#topUp();
  }

  /** Takes back a batch that failed, and returns the entries to retry. The others wait behind those again. */
  fail(batch: readonly BufferEntry[]): BufferEntry[] {
    const heads: BufferEntry[] = [];
    batch.forEach((entry, index) => {
      if (entry.owner.state !== 'owned') return;
      if (batch[index - 1]?.behind === entry) this.#countBehind(entry.owner, 1);
      else heads.push(entry);
    });
    return heads;
  }

  retry(entry: BufferEntry): void {
    this.#ready.push(entry);
  }

  /** Forgets a partition's unstarted records. */
  remove(partition: Partition): void {
    for (const entry of this.#ready.toArray()) {
      if (entry.owner === partition) this.#ready.remove(entry);
    }
    if (this.#turns.has(partition)) this.#turns.remove(partition);
    this.#backlog -= partition.backlog.size;
    this.#behindKeys -= partition.behindKeys;
    this.#topUp();
  }

  #offer(partition: Partition): void {
    if (!this.#turns.has(partition) && partition.canOpen(this.#settings.maxMetadataBytes)) this.#turns.push(partition);
  }

  #topUp(): void {
    const turns = this.#turns;
    while (this.#ready.size < this.#settings.batchSize && turns.first !== undefined) {
      const partition = turns.first;
      turns.remove(partition);
      this.#backlog--;
      const entry = partition.open();
      if (entry !== undefined) this.#place(entry);
      this.#offer(partition);
    }
  }

  #place(entry: BufferEntry): void {
    const { ordering } = this.#settings;
    if (ordering === 'none') return this.#ready.push(entry);
    // latin1 keeps every byte apart, where UTF-8 would merge invalid ones.
    const key = ordering === 'key' ? (entry.record.key?.toString('latin1') ?? '') : '';
    const { lastOfKey } = entry.owner;
    const ahead = lastOfKey.get(key);
    entry.key = key;
    lastOfKey.set(key, entry);
    if (ahead === undefined) return this.#ready.push(entry);
    ahead.behind = entry;
    this.#countBehind(entry.owner, 1);
  }

  #countBehind(partition: Partition, change: number): void {
    partition.behindKeys += change;
    this.#behindKeys += change;
  }
}
