import type { Clock } from '../../support/clock.ts';
import { nameOf, type PartitionId } from '../../feeders/stream/log.ts';
import type { ConfluentConsumer } from './confluent-types.ts';

const QUERY_MS = 1000;
/** Longer than a new client has to connect, so that a slow link does not pass for a stall. */
const LAST_QUERY_MS = 4000;

export interface Flow {
  readonly id: PartitionId;
  paused: boolean;
  pausedInClient: boolean;
  /** Where the client should read next; negative until that is known. */
  position: number;
  /** Since the last check it has been `heard` from, or been `silent`, or been silent though it is `behind` the broker. */
  state: 'heard' | 'silent' | 'behind';
}

export interface Stalls {
  /** The time between two checks. */
  checkMs(): number;
  /** No check is made until this has settled. `hasRecovered` looks once more. */
  onStall(cause: string, hasRecovered?: () => Promise<boolean>): Promise<void>;
}

/**
 * Finds that librdkafka has stopped, which it can do for good and without a word. It never starts a partition whose commit
 * it failed to read, and drops a start or a resume that crosses a pause from its other thread. And when a broker that has
 * been frozen answers that the cluster has no brokers, it forgets them all, the bootstrap servers too.
 */
export class StallWatch {
  readonly #consumer: ConfluentConsumer;
  readonly #flows: ReadonlyMap<string, Flow>;
  readonly #clock: Clock;
  readonly #stalls: Stalls;
  #dueAt = -Infinity;
  /** Polls that emptied the client's queue, less those that did not. */
  #slack = 0;
  #checks = 0;
  #wasCutOff = false;

  constructor(consumer: ConfluentConsumer, flows: ReadonlyMap<string, Flow>, clock: Clock, stalls: Stalls) {
    this.#consumer = consumer;
    this.#flows = flows;
    this.#clock = clock;
    this.#stalls = stalls;
  }

  /** `hadTime` is false if the poll may have left records in the client. A rebalance holds them back too. */
  polled(hadTime: boolean, isRebalancing: boolean): void {
    this.#slack += hadTime && !isRebalancing ? 1 : -1;
    if (this.#clock.now() < this.#dueAt) return;
    this.#dueAt = Infinity;
    void this.#check(isRebalancing).then(() => (this.#dueAt = this.#clock.now() + this.#stalls.checkMs()));
  }

  async #check(isRebalancing: boolean): Promise<void> {
    // A client that is busy with some partitions may leave others waiting for long.
    const isBusy = this.#slack <= 0;
    const flows = [...this.#flows.values()];
    const silent = flows.filter(({ state, paused }) => state !== 'heard' && !paused && !isBusy);
    const stalled = silent.find(({ state }) => state === 'behind');
    this.#slack = 0;
    for (const flow of flows) flow.state = 'silent';
    if (stalled !== undefined) return this.#stalls.onStall(`${nameOf(stalled.id)} has records that it does not fetch`);
    // One that is still in its group would lose its place by being replaced.
    const wasCutOff = this.#wasCutOff;
    this.#wasCutOff = (flows.length === 0 || isRebalancing) && !(await this.#reachesBroker(QUERY_MS));
    if (wasCutOff && this.#wasCutOff) {
      return this.#stalls.onStall('It reaches no broker, though one is there', () =>
        this.#reachesBroker(LAST_QUERY_MS),
      );
    }
    // A query that fails has held a thread for long, so it ends the check. The next one starts elsewhere.
    const first = this.#checks++ % silent.length;
    for (const flow of [...silent.slice(first), ...silent.slice(0, first)]) {
      const end = await this.#endOf(flow.id);
      if (end === undefined) return;
      if (flow.state === 'silent' && end > flow.position) flow.state = 'behind';
    }
  }

  #reachesBroker(timeout: number): Promise<boolean> {
    return new Promise((resolve) =>
      this.#consumer.getMetadata({ timeout, allTopics: false }, (error) => resolve(!error)),
    );
  }

  #endOf({ topic, partition }: PartitionId): Promise<number | undefined> {
    return new Promise((resolve) =>
      this.#consumer.queryWatermarkOffsets(topic, partition, QUERY_MS, (_error, ends) => resolve(ends?.highOffset)),
    );
  }
}
