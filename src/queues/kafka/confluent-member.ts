import { promisify } from 'node:util';
import { type Assignment, type Commit, type LogSink, nameOf, type PartitionId } from '../../feeders/stream/log.ts';
import type { ClientWaits } from './client-waits.ts';
import { ConfluentPoller, isFatal, report } from './confluent-poller.ts';
import type { Stalls } from './confluent-stalls.ts';
import type { ConfluentConsumer, ConfluentConsumerClass, ConfluentError, Position } from './confluent-types.ts';
import type { Config } from './subscription.ts';

const ASSIGN_PARTITIONS = -175;
const REQUEST_MS = 3000;
/** At a close, how long the group's coordinator has to show that it is there, and the pause before it is asked again. */
const PROBE_MS = 500;
const PROBE_PAUSE_MS = 2000;
/** The engine has long stopped waiting for older ones. */
const MOST_UNCONFIRMED = 100;

const DEAF_SINK: LogSink = { assign() {}, async revoke() {}, deliver() {}, trouble() {}, fail() {} };

const signatureOf = (positions: readonly Position[]): string =>
  positions
    .map((position) => `${nameOf(position)}${position.offset}`)
    .sort()
    .join();

/** What a member needs of its client. */
export interface Membership extends Stalls {
  readonly config: Config;
  readonly topics: readonly string[];
}

/** One `KafkaConsumer`, from its connect to its disconnect. */
export class ConfluentMember {
  readonly #topics: readonly string[];
  readonly #waits: ClientWaits;
  readonly #consumer: ConfluentConsumer;
  readonly #poller: ConfluentPoller;
  readonly #unconfirmed: { signature: string; settle: (error: Error | undefined) => void }[] = [];
  #running: Promise<unknown> = Promise.resolve();
  #rebalancing: Promise<void> = Promise.resolve();
  #closing: Promise<void> | undefined = undefined;
  /** Any partition that it has read. */
  #probeId: PartitionId | undefined = undefined;
  #incremental = false;
  #disconnecting = false;

  constructor(Consumer: ConfluentConsumerClass, membership: Membership, waits: ClientWaits) {
    this.#topics = membership.topics;
    this.#waits = waits;
    this.#consumer = new Consumer({
      ...membership.config,
      rebalance_cb: ({ code }: ConfluentError, ids: PartitionId[]) =>
        this.#onRebalance(code === ASSIGN_PARTITIONS, ids),
      offset_commit_cb: (error: ConfluentError | undefined, positions: Position[]) => this.#onCommit(error, positions),
    });
    this.#consumer.on('event.error', (error) => waits.closed || report(waits.sink, error));
    this.#poller = new ConfluentPoller(this.#consumer, waits, membership.config, membership);
  }

  /** One that has failed to connect connects later, but never gets to read. */
  async connect(): Promise<void> {
    const connecting = promisify(this.#consumer.connect.bind(this.#consumer))({
      timeout: REQUEST_MS,
      allTopics: false,
    });
    this.#running = connecting.catch(() => {});
    await connecting;
  }

  /** Joins the group. */
  start(): void {
    const run = async (): Promise<void> => {
      this.#consumer.subscribe(this.#topics);
      await this.#poller.run();
    };
    if (!this.#waits.closed) this.#running = run().catch((error: unknown) => this.#waits.sink.fail(error));
  }

  /** `commit` only queues the request; the broker's answer comes through the callback. */
  commit(commits: readonly Commit[]): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#consumer.commit(commits);
      if (this.#unconfirmed.length >= MOST_UNCONFIRMED) this.#unconfirmed.shift();
      this.#unconfirmed.push({
        signature: signatureOf(commits),
        settle: (error) => (error ? reject(error) : resolve()),
      });
    });
  }

  setPaused(id: PartitionId, paused: boolean): void {
    this.#poller.setPaused(id, paused);
  }

  close(): Promise<void> {
    this.#waits.close();
    return (this.#closing ??= this.#running.then(() => this.#rebalancing).then(() => this.#disconnect()));
  }

  /** Gives up its partitions for another member to take, and tells the engine nothing more. */
  async retire(): Promise<void> {
    const { sink } = this.#waits;
    await sink.revoke(this.#poller.ids, 'orderly');
    // It may have been given more meanwhile.
    void sink.revoke(this.#poller.ids, 'lost');
    this.#waits.sink = DEAF_SINK;
  }

  /**
   * A disconnect waits until each commit is answered or given up, on a thread that even `process.exit()` waits for.
   * With the coordinator away that can be without end, so the wait is made here.
   */
  async #disconnect(): Promise<void> {
    if (!this.#consumer.isConnected()) return;
    while (this.#unconfirmed.length > 0 && (await this.#isCoordinatorAway())) {
      await this.#poller.serve();
      await new Promise<void>((resolve) => this.#waits.clock.after(PROBE_PAUSE_MS, resolve, true));
      await this.#rebalancing;
    }
    this.#disconnecting = true;
    await new Promise((resolve) => this.#consumer.disconnect(resolve));
  }

  /** librdkafka's own errors, unlike a broker's, have negative codes. */
  #isCoordinatorAway(): Promise<boolean> {
    return new Promise((resolve) => {
      if (this.#probeId === undefined) return resolve(false);
      this.#consumer.committed([this.#probeId], PROBE_MS, (error) =>
        resolve(!!error && error.code < 0 && !isFatal(error)),
      );
    });
  }

  #onCommit(error: ConfluentError | undefined, positions: readonly Position[]): void {
    if (error && isFatal(error)) this.#waits.sink.fail(error);
    const signature = signatureOf(positions);
    const index = this.#unconfirmed.findIndex((commit) => commit.signature === signature);
    if (index >= 0) this.#unconfirmed.splice(index, 1)[0]?.settle(error);
  }

  /** The group waits until the consumer is told to take or drop the partitions. */
  #onRebalance(assigned: boolean, positions: readonly PartitionId[]): void {
    const ids = positions.map(({ topic, partition }) => ({ topic, partition }));
    this.#rebalancing = this.#rebalancing
      .then(() => {
        // A disconnect waits for this answer, while the consumer can no longer commit or name its protocol.
        if (this.#disconnecting) return this.#unassign(ids);
        this.#incremental = this.#consumer.rebalanceProtocol() === 'COOPERATIVE';
        this.#poller.isRebalancing = true;
        return assigned ? this.#assign(ids) : this.#revoke(ids);
      })
      .catch((error: unknown) => this.#waits.sink.fail(error))
      .finally(() => (this.#poller.isRebalancing = false));
  }

  async #assign(ids: readonly PartitionId[]): Promise<void> {
    this.#probeId ??= ids[0];
    const assignments = ids.length === 0 ? [] : await this.#waits.persist(() => this.readCommits(ids));
    // Left to read the commits itself, librdkafka would not try again after a failure.
    const starts =
      assignments?.map(({ topic, partition, offset }) => ({ topic, partition, ...(offset >= 0 && { offset }) })) ?? ids;
    await this.#poller.betweenPolls(() => {
      this.#poller.add(starts);
      this.#consumer[this.#incremental ? 'incrementalAssign' : 'assign'](starts);
      if (assignments) this.#waits.sink.assign(assignments);
    });
  }

  async #revoke(ids: readonly PartitionId[]): Promise<void> {
    await this.#waits.sink.revoke(ids, this.#consumer.assignmentLost() ? 'lost' : 'orderly');
    await this.#poller.betweenPolls(() => {
      this.#poller.remove(ids);
      this.#unassign(ids);
    });
  }

  #unassign(ids: readonly PartitionId[]): void {
    if (this.#incremental) this.#consumer.incrementalUnassign(ids);
    else this.#consumer.unassign();
  }

  async readCommits(ids: readonly PartitionId[]): Promise<Assignment[]> {
    const consumer = this.#consumer;
    const found = await promisify(consumer.committed.bind(consumer))(ids, REQUEST_MS);
    return found.map((commit) => {
      if (commit instanceof Error) throw commit;
      const { topic, partition, offset = -1, metadata = '' } = commit;
      return { topic, partition, offset, metadata };
    });
  }
}
