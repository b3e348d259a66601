import { setImmediate } from 'node:timers/promises';
import type { Consumer, ConsumerEndBatchProcessEvent, ConsumerGroupJoinEvent, EachBatchPayload, Kafka } from 'kafkajs';
import {
  type Assignment,
  type Commit,
  type LogClient,
  type LogSink,
  nameOf,
  type Parting,
  type PartitionId,
  type Surroundings,
} from '../../feeders/stream/log.ts';
import { KafkaJsConnections } from './kafkajs-connections.ts';
import { recordsOf } from './kafkajs-records.ts';
import { areAllPaused, ClientWaits } from './client-waits.ts';
import { AUTO_COMMIT, requireSetting, type Subscription } from './subscription.ts';

/** A resumed partition waits for the fetch under way, which by kafkajs's own default takes up to 5 s. */
const DEFAULTS = { maxWaitTimeInMs: 100 };
/** kafkajs sends a heartbeat only when one is due, so asking often costs nothing. */
const HEARTBEAT_MS = 100;
/** A dropped member that still fetches after this long, which is more than the usual heartbeat, is not going to rejoin. */
const REJOIN_MS = 4000;

interface Flow {
  readonly id: PartitionId;
  paused: boolean;
  pausedInClient: boolean;
  /** Where the next batch must begin; negative if that is not known. */
  position: number;
  sought: boolean;
}

function configure(subscription: Subscription): { groupId: string } {
  requireSetting(subscription, 'autoCommit', false, AUTO_COMMIT);
  for (const key of ['autoCommitInterval', 'autoCommitThreshold']) requireSetting(subscription, key, null, AUTO_COMMIT);
  requireSetting(subscription, 'groupId', subscription.groupId, 'It contradicts groupId.');
  return { ...DEFAULTS, ...subscription.config, groupId: subscription.groupId };
}

/** The engine's client on kafkajs, whose every rebalance takes all partitions away and waits for nobody. */
export class KafkaJsClient implements LogClient {
  readonly #connections: KafkaJsConnections;
  readonly #consumer: Consumer;
  readonly #subscription: Subscription;
  readonly #sink: LogSink;
  readonly #waits: ClientWaits;
  /** Where each partition was first read from, which stands in for a commit until there is one. */
  readonly #origins = new Map<string, number>();
  /** The current assignment: a new map for each, and empty until its commits have been read. */
  #flows = new Map<string, Flow>();
  /** Batches in hand. They hold fetching back by themselves, and kafkajs logs every pause. */
  #holding = 0;
  #memberId: string | undefined = undefined;
  /** When a commit showed that the group has dropped it, until it joins again. */
  #droppedAt = Infinity;
  #closing: Promise<void> | undefined = undefined;
  #starting: Promise<void> = Promise.resolve();

  constructor(kafka: Kafka, subscription: Subscription, sink: LogSink, surroundings: Surroundings) {
    this.#connections = new KafkaJsConnections(kafka);
    this.#subscription = subscription;
    this.#sink = sink;
    this.#waits = new ClientWaits(sink, surroundings);
    const consumer = this.#connections.kafka.consumer({ ...this.#connections.config, ...configure(subscription) });
    this.#consumer = consumer;
    // oxlint-disable-next-line no-misused-promises -- kafkajs logs a listener's rejection
    consumer.on('consumer.group_join', ({ payload }) => this.#onJoin(payload));
    // This commit is sent ahead of the request to join, so the broker still accepts it.
    consumer.on('consumer.rebalancing', () => void this.#part('hurried'));
    consumer.on('consumer.end_batch_process', ({ payload }) => this.#onBatchEnd(payload));
    consumer.on('consumer.fetch_start', () => this.#restartIfDropped());
    consumer.on('consumer.crash', ({ payload: { error, restart } }) => {
      void this.#part('lost');
      if (restart) sink.trouble(error);
      else sink.fail(error);
    });
  }

  start(): void {
    this.#starting = this.#run().catch((error: unknown) => this.#sink.fail(error));
  }

  async commit(commits: readonly Commit[]): Promise<void> {
    const flows = this.#flows;
    try {
      await this.#consumer.commitOffsets(commits.map((commit) => ({ ...commit, offset: String(commit.offset) })));
    } catch (error) {
      // kafkajs notices that the group has dropped it only at its next heartbeat, if it sends one.
      const { type, cause } = error as { type?: unknown; cause?: { type?: unknown } };
      if ((type ?? cause?.type) === 'UNKNOWN_MEMBER_ID' && flows === this.#flows) {
        this.#droppedAt = this.#waits.clock.now();
        void this.#part('lost');
      }
      throw error;
    }
  }

  setPaused(id: PartitionId, paused: boolean): void {
    const flow = this.#flows.get(nameOf(id));
    if (flow === undefined || flow.paused === paused) return;
    flow.paused = paused;
    if (!paused || this.#holding === 0) this.#apply(flow);
    if (!paused) this.#waits.interrupt();
  }

  close(): Promise<void> {
    this.#waits.close();
    return (this.#closing ??= this.#starting.then(() => this.#consumer.disconnect()));
  }

  cutOff(): void {
    this.#connections.cutOff();
    this.close().catch(() => {});
  }

  async #run(): Promise<void> {
    const consumer = this.#consumer;
    const { topics, fromBeginning = true } = this.#subscription;
    await this.#waits.persist(async () => {
      await consumer.connect();
      await consumer.subscribe({ topics: [...topics], fromBeginning });
    });
    await this.#consume();
  }

  /** When its first try at rejoining fails, kafkajs goes on fetching as no member, and sends no heartbeat again. */
  #restartIfDropped(): void {
    if (this.#waits.clock.now() - this.#droppedAt < REJOIN_MS) return;
    this.#droppedAt = Infinity;
    this.#starting = this.#starting
      .then(() => this.#consumer.stop())
      .then(() => this.#consume())
      .catch((error: unknown) => this.#sink.fail(error));
  }

  async #consume(): Promise<void> {
    if (this.#waits.closed) return;
    await this.#consumer.run({
      autoCommit: false,
      eachBatchAutoResolve: false,
      eachBatch: (fetched) => this.#onBatch(fetched),
    });
  }

  #apply(flow: Flow): void {
    if (flow.pausedInClient !== flow.paused) this.#tell(flow.id, flow.paused);
    flow.pausedInClient = flow.paused;
  }

  #tell({ topic, partition }: PartitionId, paused: boolean): void {
    try {
      this.#consumer[paused ? 'pause' : 'resume']([{ topic, partitions: [partition] }]);
    } catch {
      // It has crashed, and says so once it has disconnected.
    }
  }

  #part(parting: Parting, keeps: (flow: Flow) => boolean = () => false): Promise<void> {
    const flows = [...this.#flows.values()];
    this.#flows = new Map(flows.filter(keeps).map((flow) => [nameOf(flow.id), flow]));
    return this.#sink.revoke(
      flows.flatMap((flow) => (keeps(flow) ? [] : [flow.id])),
      parting,
    );
  }

  async #onJoin({ memberId, memberAssignment }: ConsumerGroupJoinEvent['payload']): Promise<void> {
    // A restart that was under way at the close has outlived it, and can be stopped only once it runs.
    if (this.#waits.closed) return setImmediate().then(() => this.#consumer.disconnect());
    // After a change of leader kafkajs joins again unannounced. A member that never left has had its partitions throughout.
    const stayed = this.#memberId !== undefined && memberId === this.#memberId;
    this.#memberId = memberId;
    this.#droppedAt = Infinity;
    void this.#part('lost', ({ id }) => stayed && memberAssignment[id.topic]?.includes(id.partition) === true);
    const flows = this.#flows;
    for (const flow of flows.values()) this.#seek(flow, false);
    const ids = Object.entries(memberAssignment)
      .flatMap(([topic, all]) => all.map((partition) => ({ topic, partition })))
      .filter((id) => !flows.has(nameOf(id)));
    for (const id of ids) this.#tell(id, true);
    const commits = await this.#waits.persist(
      () => this.readCommits(ids),
      () => flows === this.#flows,
    );
    if (commits === undefined || flows !== this.#flows) return;
    for (const { topic, partition, offset } of commits) {
      const id = { topic, partition };
      const position = offset < 0 ? (this.#origins.get(nameOf(id)) ?? -1) : offset;
      const flow = { id, paused: false, pausedInClient: false, position, sought: false };
      flows.set(nameOf(id), flow);
      this.#seek(flow, false);
      this.#tell(id, false);
    }
    this.#sink.assign(commits);
  }

  #seek(flow: Flow, afterRefusal: boolean): void {
    flow.sought = afterRefusal;
    if (flow.position >= 0) this.#consumer.seek({ ...flow.id, offset: String(flow.position) });
  }

  async readCommits(ids: readonly PartitionId[]): Promise<Assignment[]> {
    if (ids.length === 0) return [];
    const admin = this.#connections.kafka.admin();
    try {
      await admin.connect();
      const topics = [...new Set(ids.map(({ topic }) => topic))];
      const found = await admin.fetchOffsets({ groupId: this.#subscription.groupId, topics });
      return ids.map((id) => {
        const { partitions } = found.find(({ topic }) => topic === id.topic) ?? {};
        const commit = partitions?.find(({ partition }) => partition === id.partition);
        if (commit === undefined) throw new Error(`The broker's list of commits lacks ${nameOf(id)}.`);
        return { ...id, offset: Number(commit.offset), metadata: commit.metadata ?? '' };
      });
    } finally {
      await admin.disconnect();
    }
  }

  /**
   * A fetch can outlive its assignment. So a batch that does not begin where the last one ended is refused, and the
   * partition is read again from there. If the next one still begins elsewhere, the log itself has moved.
   */
  #follows(flow: Flow, from: number): boolean {
    if (flow.position < 0) this.#origins.set(nameOf(flow.id), from);
    else if (from !== flow.position && !flow.sought) {
      this.#seek(flow, true);
      return false;
    }
    flow.sought = false;
    return true;
  }

  async #onBatch(fetched: EachBatchPayload): Promise<void> {
    const { batch } = fetched;
    const flow = this.#flows.get(nameOf(batch));
    // `fetchedOffset`, which its types leave out, is where the fetch began. `lastOffset` counts transaction markers too.
    if (flow === undefined || !this.#follows(flow, Number(Reflect.get(batch, 'fetchedOffset')))) return;
    fetched.resolveOffset(batch.lastOffset());
    flow.position = Number(batch.lastOffset()) + 1;
    this.#holding++;
    try {
      this.#sink.deliver(flow.id, recordsOf(batch), flow.position);
      await this.#waitForRoom(() => fetched.heartbeat());
    } finally {
      this.#holding--;
      for (const each of this.#flows.values()) this.#apply(each);
    }
  }

  /** Waiting here, and not in kafkajs's own sleep, ends the moment there is room, and lets a rebalance be orderly. */
  async #waitForRoom(heartbeat: () => Promise<void>): Promise<void> {
    try {
      do {
        if (areAllPaused(this.#flows)) await this.#waits.rest(HEARTBEAT_MS);
        await heartbeat();
      } while (areAllPaused(this.#flows) && !this.#waits.closed);
    } catch (error) {
      if ((error as { type?: unknown }).type === 'REBALANCE_IN_PROGRESS') await this.#part('orderly');
      throw error;
    }
  }

  /** A batch of nothing but transaction markers never reaches `eachBatch`. */
  #onBatchEnd(end: ConsumerEndBatchProcessEvent['payload']): void {
    const flow = this.#flows.get(nameOf(end));
    if (end.batchSize > 0 || flow?.position !== Number(end.firstOffset ?? end.lastOffset)) return;
    flow.position = Number(end.lastOffset) + 1;
    this.#sink.deliver(flow.id, [], flow.position);
  }
}
