import type { Price } from '../../core/index.ts';
import { type Linked, LinkedList } from '../../support/linked-list.ts';
import { type Assignment, type Commit, type LogRecord, nameOf, type PartitionId } from './log.ts';
import { type Checkpoint, encodeMetadata, type Range } from './metadata.ts';
import { finishedInEither, FinishedOffsets, type Hole } from './finished-offsets.ts';

function sizeOf({ key, value, headers }: LogRecord): number {
  let bytes = (key?.length ?? 0) + (value?.length ?? 0);
  for (const name in headers) {
    for (const one of [headers[name]].flat()) bytes += name.length + (one?.length ?? 0);
  }
  return bytes;
}

/** A fetched record, until it finishes. Its links serve first its partition's backlog, then the ready list. */
export class BufferEntry implements Linked<BufferEntry> {
  previous: BufferEntry | undefined = undefined;
  next: BufferEntry | undefined = undefined;
  readonly record: LogRecord;
  readonly owner: Partition;
  readonly bytes: number;
  readonly fetchedAt: number;
  hole: Hole | undefined = undefined;
  /** What it is ordered by, if anything. */
  key: string | undefined = undefined;
  /** The next record of its key. */
  behind: BufferEntry | undefined = undefined;
  /** Set when it is next to start. */
  price: Price | undefined = undefined;
  /** Set once it has used up its attempts. */
  deadLetter: { readonly error: unknown; failures: number } | undefined = undefined;
  failures = 0;
  /** The failures that count toward the retry limit. */
  strikes = 0;
  /** It may be the cause of a failure, so it runs in no batch. */
  suspect = false;

  constructor(record: LogRecord, owner: Partition, fetchedAt: number) {
    this.record = record;
    this.owner = owner;
    this.bytes = sizeOf(record);
    this.fetchedAt = fetchedAt;
  }
}

/** One assignment of one partition. A later assignment is a new object, so nothing of this one can reach it. */
export class Partition implements Linked<Partition> {
  previous: Partition | undefined = undefined;
  next: Partition | undefined = undefined;
  readonly id: PartitionId;
  readonly name: string;
  /** `leaving` starts nothing, but still counts what finishes. */
  state: 'owned' | 'leaving' | 'gone' = 'owned';
  paused = false;
  /** True while it starts and commits nothing, because its last owner may yet commit. */
  isAwaited = false;
  /** Fetched and unfinished. */
  records = 0;
  bytes = 0;
  /** How many wait for an earlier record of their key. */
  behindKeys = 0;
  /** Fetched records that the scheduler has not looked at yet. */
  readonly backlog = new LinkedList<BufferEntry>();
  /** The last record of each key that has an unfinished one. */
  readonly lastOfKey = new Map<string, BufferEntry>();
  /** What the broker holds, if that is known. */
  stored: Commit | undefined;
  /** The last offset that the broker is known to have held. */
  confirmedOffset: number;
  #progress: FinishedOffsets;
  /** Where the client will read next; negative until that is known. */
  #fetchedTo: number;
  /** Entries of the backlog at which the log went backward. */
  readonly #rewinds: BufferEntry[] = [];

  constructor(assignment: Assignment, finished: readonly Range[]) {
    const { topic, partition, offset } = assignment;
    this.id = { topic, partition };
    this.name = nameOf(assignment);
    this.stored = assignment;
    this.confirmedOffset = offset;
    this.#progress = new FinishedOffsets({ offset, finished });
    this.#fetchedTo = offset;
  }

  get oldestUnfinished(): number | undefined {
    return this.#progress.oldestHole;
  }

  /** Returns true if the log went backward, as after a truncation. Those offsets may now hold other records. */
  append(records: readonly LogRecord[], end: number, now: number): boolean {
    const rewindsBefore = this.#rewinds.length;
    if (this.#fetchedTo < 0) this.#progress.advance(records[0]?.offset ?? end);
    for (const record of records) {
      const entry = new BufferEntry(record, this, now);
      if (record.offset < this.#fetchedTo) this.#rewinds.push(entry);
      this.#fetchedTo = record.offset + 1;
      this.backlog.push(entry);
      this.bytes += entry.bytes;
    }
    this.records += records.length;
    this.#fetchedTo = Math.max(this.#fetchedTo, end);
    return this.#rewinds.length > rewindsBefore;
  }

  /** Passes over what a later commit names as finished. */
  stopAwaiting(later: Checkpoint | undefined): void {
    const own = this.#progress.checkpoint();
    if (later) this.#progress = new FinishedOffsets({ offset: own.offset, finished: finishedInEither(own, later) });
    this.isAwaited = false;
  }

  /** False if the backlog is empty, or its first record must wait for earlier ones to finish. */
  canOpen(maxMetadataLength: number): boolean {
    const entry = this.backlog.first;
    if (entry === undefined || this.isAwaited) return false;
    if (this.#isRewind(entry)) return this.#progress.oldestHole === undefined;
    return this.#progress.hasRoomFor(entry.record.offset, maxMetadataLength);
  }

  /** Takes the first record off the backlog. Nothing comes back if an earlier owner finished it. */
  open(): BufferEntry | undefined {
    const entry = this.backlog.first as BufferEntry;
    const { offset } = entry.record;
    this.backlog.remove(entry);
    if (this.#isRewind(entry)) {
      this.#rewinds.shift();
      this.#progress = new FinishedOffsets({ offset, finished: [] });
    }
    entry.hole = this.#progress.open(offset);
    if (entry.hole !== undefined) return entry;
    this.finish(entry);
    return undefined;
  }

  finish(entry: BufferEntry): void {
    if (entry.hole !== undefined) this.#progress.finish(entry.hole);
    this.records--;
    this.bytes -= entry.bytes;
  }

  /** What has finished; nothing until the position is known. */
  checkpoint(): Checkpoint | undefined {
    if (this.isAwaited) return undefined;
    if (this.backlog.size === 0) this.#progress.advance(this.#fetchedTo);
    const checkpoint = this.#progress.checkpoint();
    if (checkpoint.offset < 0) return undefined;
    if (this.#rewinds.length === 0) return checkpoint;
    const offset = this.#rewinds.reduce((least, { record }) => Math.min(least, record.offset), checkpoint.offset);
    return { offset, finished: [] };
  }

  toCommit(maxMetadataLength: number): Commit | undefined {
    const checkpoint = this.checkpoint();
    if (checkpoint === undefined) return undefined;
    return { ...this.id, offset: checkpoint.offset, metadata: encodeMetadata(this.id, checkpoint, maxMetadataLength) };
  }

  #isRewind(entry: BufferEntry): boolean {
    return this.#rewinds.length > 0 && this.#rewinds[0] === entry;
  }
}
