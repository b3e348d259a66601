import { promisify } from 'node:util';
import { badOption } from '../../support/option-checks.ts';
import {
  type Assignment,
  type Commit,
  type LogClient,
  type LogSink,
  nameOf,
  type PartitionId,
  type Surroundings,
} from '../../feeders/stream/log.ts';
import { isFatal, ConfluentPoller, report } from './confluent-poller.ts';
import type { ConfluentConsumer, ConfluentConsumerClass, ConfluentError, Position } from './confluent-types.ts';
import { ClientWaits } from './client-waits.ts';
import { AUTO_COMMIT, OWNER, requireSetting, type Subscription } from './subscription.ts';

const ASSIGN_PARTITIONS = -175;
const REQUEST_MS = 3000;
/** At a close, how long the group's coordinator has to show that it is there, and the pause before it is asked again. */
const PROBE_MS = 500;
const PROBE_PAUSE_MS = 2000;
/** The engine has long stopped waiting for older ones. */
const MOST_UNCONFIRMED = 100;

const DEFAULTS = {
  // librdkafka's own read-ahead is outside the buffer's bound, and is read again after every pause.
  'queued.max.messages.kbytes': 4096,
  // With its own default of a second, a full read-ahead is used up long before it is refilled.
  'fetch.queue.backoff.ms': 10,
  // A resumed partition waits for the fetch under way.
  'fetch.wait.max.ms': 100,
};

function configure(subscription: Subscription): object {
  const { groupId, fromBeginning, config } = subscription;
  const reset = fromBeginning === false ? 'latest' : 'earliest';
  requireSetting(subscription, 'enable.auto.commit', false, AUTO_COMMIT);
  requireSetting(subscription, 'auto.commit.enable', false, AUTO_COMMIT);
  requireSetting(subscription, 'enable.partition.eof', true, 'Without that event, transaction markers show as lag.');
  requireSetting(subscription, 'rebalance_cb', undefined, 'flyball handles rebalances itself.');
  requireSetting(subscription, 'offset_commit_cb', undefined, 'flyball confirms its commits with it.');
  requireSetting(subscription, 'group.id', groupId, 'It contradicts groupId.');
  if (fromBeginning !== undefined)
    requireSetting(subscription, 'auto.offset.reset', reset, 'It contradicts fromBeginning.');
  if (!config['bootstrap.servers'] && !config['metadata.broker.list']) {
    throw badOption(`${OWNER}: config names no broker. Add 'bootstrap.servers': 'host:9092'.`);
  }
  const needed = { 'group.id': groupId, 'enable.auto.commit': false, 'enable.partition.eof': true };
  return { ...DEFAULTS, 'auto.offset.reset': reset, ...config, ...needed };
}

/** librdkafka takes a name for a pattern only if it begins with a caret. */
function toPattern(topic: string | RegExp): string {
  if (typeof topic === 'string') return topic;
  if (topic.flags) throw badOption(`${OWNER}: Confluent's client would ignore the flags of ${topic}. Remove them.`);
  return topic.source.startsWith('^') ? topic.source : `^.*(${topic.source}).*`;
}

const signatureOf = (positions: readonly Position[]): string =>
  positions
    .map((position) => `${nameOf(position)}${position.offset}`)
    .sort()
    .join();

/** The engine's client on Confluent's `KafkaConsumer`. */
export class ConfluentClient implements LogClient {
  readonly #create: () => [ConfluentConsumer, ConfluentPoller];
  readonly #topics: string[];
  readonly #sink: LogSink;
  readonly #waits: ClientWaits;
  readonly #unconfirmed: { signature: string; settle: (error: Error | undefined) => void }[] = [];
  #consumer: ConfluentConsumer;
  #poller: ConfluentPoller;
  #running: Promise<void> = Promise.resolve();
  #rebalancing: Promise<void> = Promise.resolve();
  #closing: Promise<void> | undefined = undefined;
  /** Any partition that it has read. */
  #probeId: PartitionId | undefined = undefined;
  #incremental = false;
  #disconnecting = false;

  constructor(Consumer: ConfluentConsumerClass, subscription: Subscription, sink: LogSink, surroundings: Surroundings) {
    this.#topics = subscription.topics.map(toPattern);
    this.#sink = sink;
    this.#waits = new ClientWaits(sink, surroundings);
    const config = {
      ...configure(subscription),
      rebalance_cb: ({ code }: ConfluentError, ids: PartitionId[]) =>
        this.#onRebalance(code === ASSIGN_PARTITIONS, ids),
      offset_commit_cb: (error: ConfluentError | undefined, positions: Position[]) => this.#onCommit(error, positions),
    };
    this.#create = () => {
      const consumer = new Consumer(config);
      consumer.on('event.error', (error) => this.#waits.closed || report(sink, error));
      return [consumer, new ConfluentPoller(consumer, this.#waits, subscription.config, (id) => this.#rejoin(id))];
    };
    [this.#consumer, this.#poller] = this.#create();
  }

  start(): void {
    this.#running = this.#run().catch((error: unknown) => this.#sink.fail(error));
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

  cutOff(): void {
    this.close().catch(() => {});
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

  async #run(): Promise<void> {
    await this.#waits.persist(() => this.#connect());
    if (this.#waits.closed) return;
    this.#consumer.subscribe(this.#topics);
    await this.#poller.run();
  }

  async #connect(): Promise<void> {
    try {
      await promisify(this.#consumer.connect.bind(this.#consumer))({ timeout: REQUEST_MS, allTopics: false });
    } catch (error) {
      // One that has failed to connect connects later, but never gets to read.
      [this.#consumer, this.#poller] = this.#create();
      throw error;
    }
  }

  /** A new assignment starts each partition's fetching afresh, whatever had stopped it. */
  #rejoin(stalled: PartitionId): void {
    this.#sink.trouble(
      new Error(`${nameOf(stalled)} has records that it does not fetch, so it joins the group again.`),
    );
    try {
      this.#consumer.unsubscribe();
      this.#consumer.subscribe(this.#topics);
    } catch (error) {
      this.#sink.fail(error);
    }
  }

  #onCommit(error: ConfluentError | undefined, positions: readonly Position[]): void {
    if (error && isFatal(error)) this.#sink.fail(error);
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
      .catch((error: unknown) => this.#sink.fail(error))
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
      if (assignments) this.#sink.assign(assignments);
    });
  }

  async #revoke(ids: readonly PartitionId[]): Promise<void> {
    await this.#sink.revoke(ids, this.#consumer.assignmentLost() ? 'lost' : 'orderly');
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
