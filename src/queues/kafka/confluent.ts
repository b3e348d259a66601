import type { Assignment, Commit, LogClient, LogSink, PartitionId, Surroundings } from '../../feeders/stream/log.ts';
import { badOption } from '../../support/option-checks.ts';
import { ClientWaits } from './client-waits.ts';
import { ConfluentMember } from './confluent-member.ts';
import type { ConfluentConsumerClass } from './confluent-types.ts';
import { AUTO_COMMIT, type Config, OWNER, requireSetting, type Subscription } from './subscription.ts';

/** A slow link can pass for a stall, so each one that is found doubles the time between checks. */
const CHECK_MS = { first: 10_000, most: 320_000 };
/** A member that has lasted this many checks was not on such a link. */
const HEALTHY_CHECKS = 6;
/** A static member's place is free only once it has left. One that is stuck may never leave. */
const LEAVE_MS = 10_000;

const DEFAULTS = {
  // librdkafka's own read-ahead is outside the buffer's bound, and is read again after every pause.
  'queued.max.messages.kbytes': 4096,
  // With its own default of a second, a full read-ahead is used up long before it is refilled.
  'fetch.queue.backoff.ms': 10,
  // A resumed partition waits for the fetch under way.
  'fetch.wait.max.ms': 100,
};

function configure(subscription: Subscription): Config {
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

/** The engine's client on Confluent's `KafkaConsumer`. One that stalls is replaced, since a rejoin does not cure all stalls. */
export class ConfluentClient implements LogClient {
  readonly #waits: ClientWaits;
  readonly #create: () => ConfluentMember;
  #member: ConfluentMember;
  #replacing: Promise<void> = Promise.resolve();
  #checkMs = CHECK_MS.first;
  #checks = 0;

  constructor(Consumer: ConfluentConsumerClass, subscription: Subscription, sink: LogSink, surroundings: Surroundings) {
    const membership = {
      topics: subscription.topics.map(toPattern),
      config: configure(subscription),
      checkMs: () => this.#nextCheckMs(),
      onStall: (cause: string, hasRecovered?: () => Promise<boolean>) =>
        (this.#replacing = this.#replace(cause, hasRecovered).catch((error: unknown) => sink.fail(error))),
    };
    this.#waits = new ClientWaits(sink, surroundings);
    this.#create = () => new ConfluentMember(Consumer, membership, new ClientWaits(sink, surroundings));
    this.#member = this.#create();
  }

  start(): void {
    void this.#waits.persist(async () => {
      try {
        await this.#member.connect();
      } catch (error) {
        this.#member = this.#create();
        throw error;
      }
      this.#member.start();
    });
  }

  commit(commits: readonly Commit[]): Promise<void> {
    return this.#member.commit(commits);
  }

  readCommits(ids: readonly PartitionId[]): Promise<Assignment[]> {
    return this.#member.readCommits(ids);
  }

  setPaused(id: PartitionId, paused: boolean): void {
    this.#member.setPaused(id, paused);
  }

  async close(): Promise<void> {
    this.#waits.close();
    await Promise.all([this.#member.close(), this.#replacing]);
  }

  cutOff(): void {
    this.close().catch(() => {});
  }

  #nextCheckMs(): number {
    if (++this.#checks > HEALTHY_CHECKS) this.#checkMs = CHECK_MS.first;
    return this.#checkMs;
  }

  async #replace(cause: string, hasRecovered?: () => Promise<boolean>): Promise<void> {
    const waits = this.#waits;
    if (waits.closed) return;
    const [old, fresh] = [this.#member, this.#create()];
    try {
      await fresh.connect();
    } catch {
      // Then the cluster is away, and the old one is not at fault.
      return;
    }
    if (!waits.closed && (await hasRecovered?.())) return fresh.close();
    if (!waits.closed) {
      waits.sink.trouble(new Error(`${cause}, so a new client takes its place.`));
      await old.retire();
      await Promise.race([old.close().catch(() => {}), waits.rest(LEAVE_MS)]);
    }
    if (waits.closed) return fresh.close();
    [this.#checkMs, this.#checks] = [Math.min(CHECK_MS.most, 2 * this.#checkMs), 0];
    this.#member = fresh;
    fresh.start();
  }
}
