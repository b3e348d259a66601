import type { Clock } from '../../support/clock.ts';
import type { PartitionId } from '../../feeders/stream/log.ts';
import type { ConfluentConsumer } from './confluent-types.ts';

/** A slow link can pass for a stall, so each one that is found doubles the time between checks. */
const CHECK_MS = { first: 10_000, most: 320_000 };
const QUERY_MS = 1000;

export interface Flow {
  readonly id: PartitionId;
  paused: boolean;
  pausedInClient: boolean;
  /** Where the client should read next; negative until that is known. */
  position: number;
  /** Since the last check it has been `heard` from, or been `silent`, or been silent though it is `behind` the broker. */
  state: 'heard' | 'silent' | 'behind';
}

/**
 * Finds a partition that librdkafka has stopped fetching. It can do so for good, and without a word: it never starts one
 * whose commit it failed to read, and drops a start or a resume that crosses a pause from its other thread.
 */
export class StallWatch {
  readonly #consumer: ConfluentConsumer;
  readonly #flows: ReadonlyMap<string, Flow>;
  readonly #clock: Clock;
  readonly #onStall: (id: PartitionId) => void;
  #everyMs = CHECK_MS.first;
  #dueAt = -Infinity;
  /** Polls that emptied the client's queue, less those that did not. */
  #slack = 0;
  #checks = 0;

  constructor(
    consumer: ConfluentConsumer,
    flows: ReadonlyMap<string, Flow>,
    clock: Clock,
    onStall: (id: PartitionId) => void,
  ) {
    this.#consumer = consumer;
    this.#flows = flows;
    this.#clock = clock;
    this.#onStall = onStall;
  }

  /** `hadTime` is false if the poll may have left records in the client, or if a rebalance holds them back. */
  polled(hadTime: boolean): void {
    this.#slack += hadTime ? 1 : -1;
    if (this.#clock.now() < this.#dueAt) return;
    this.#dueAt = Infinity;
    void this.#check().then(() => (this.#dueAt = this.#clock.now() + this.#everyMs));
  }

  async #check(): Promise<void> {
    // A client that is busy with some partitions may leave others waiting for long.
    const isBusy = this.#slack <= 0;
    const flows = [...this.#flows.values()];
    const silent = flows.filter(({ state, paused }) => state !== 'heard' && !paused && !isBusy);
    const stalled = silent.find(({ state }) => state === 'behind');
    this.#slack = 0;
    for (const flow of flows) flow.state = 'silent';
    if (stalled !== undefined) {
      this.#everyMs = Math.min(CHECK_MS.most, 2 * this.#everyMs);
      return this.#onStall(stalled.id);
    }
    // A query that fails has held a thread for long, so it ends the check. The next one starts elsewhere.
    const first = this.#checks++ % silent.length;
    for (const flow of [...silent.slice(first), ...silent.slice(0, first)]) {
      const end = await this.#endOf(flow.id);
      if (end === undefined) return;
      if (flow.state === 'silent' && end > flow.position) flow.state = 'behind';
    }
  }

  #endOf({ topic, partition }: PartitionId): Promise<number | undefined> {
    return new Promise((resolve) =>
      this.#consumer.queryWatermarkOffsets(topic, partition, QUERY_MS, (_error, ends) => resolve(ends?.highOffset)),
    );
  }
}
