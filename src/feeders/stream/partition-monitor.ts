import type { Lane } from '../../core/index.ts';
import { Timer } from '../../support/timer.ts';
import type { Partition } from './partition.ts';

/** A rebalance comes as several callbacks; the set of partitions has settled once they stop for this long. */
const SETTLE_MS = 1000;
const BLOCKED_MS = 30_000;

/** Notices what takes time to show: a set of partitions that has really changed, and a partition that is stuck. */
export class PartitionMonitor {
  readonly #lane: Lane;
  readonly #partitions: ReadonlyMap<string, Partition>;
  readonly #oldest = new WeakMap<Partition, { offset: number | undefined; since: number }>();
  #settled: string | undefined = undefined;
  readonly #settling: Timer;

  constructor(lane: Lane, partitions: ReadonlyMap<string, Partition>) {
    this.#lane = lane;
    this.#partitions = partitions;
    this.#settling = new Timer(lane.clock, () => this.#settle(), true);
  }

  rebalanced(): void {
    this.stop();
    // An eager rebalance takes everything away first, however long it lasts and whatever it gives back.
    if (this.#partitions.size > 0) this.#settling.set(SETTLE_MS);
  }

  stop(): void {
    this.#settling.clear();
  }

  /** Warns of a partition that has run out of room behind one record. */
  checkBlocked(partition: Partition, outOfRoom: boolean, now: number): void {
    const offset = partition.oldestUnfinished;
    const seen = this.#oldest.get(partition);
    if (seen === undefined || seen.offset !== offset || offset === undefined) {
      this.#oldest.set(partition, { offset, since: now });
    } else if (outOfRoom && now - seen.since >= BLOCKED_MS) {
      this.#lane.events.warnSparingly({
        code: 'FLYBALL_PARTITION_BLOCKED',
        lane: this.#lane.name,
        message: `${partition.name} has waited ${Math.round((now - seen.since) / 1000)} s for the record at offset ${offset}, and has no room for more records behind it. If that record keeps failing, add a deadLetter function; if it hangs, set timeoutMs.`,
        evidence: { offset, bufferedRecords: partition.records, bufferedBytes: partition.bytes },
      });
    }
  }

  /** Warns if running records alone fill the buffer, which would otherwise look like a lack of demand. */
  checkCramped(full: ReadonlySet<Partition>, running: number): void {
    const lane = this.#lane;
    const buffered = [...full].reduce((sum, { records }) => sum + records, 0);
    if (buffered === 0 || buffered > running || running >= lane.limit) return;
    const message = `The buffer of "${lane.name}" is full with ${running} records running, below its limit of ${lane.limit}. Raise maxBufferedBytes or maxBufferedRecords.`;
    lane.warn('FLYBALL_BUFFER_FULL', message);
  }

  #settle(): void {
    const lane = this.#lane;
    const [before, now] = [this.#settled, [...this.#partitions.keys()].sort().join(', ')];
    if (now === before) return;
    this.#settled = now;
    lane.events.emit('notice', { code: 'FLYBALL_ASSIGNED', lane: lane.name, message: `"${lane.name}" reads ${now}.` });
    if (before !== undefined) lane.reset('Its partitions changed, so it starts again from the given concurrency.');
  }
}
