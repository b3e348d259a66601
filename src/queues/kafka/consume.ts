import type { Kafka } from 'kafkajs';
import { handleOf, type LaneHandle, type LaneSnapshot } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { Engine } from '../../feeders/stream/engine.ts';
import type { Connect } from '../../feeders/stream/log.ts';
import { resolveStreamSettings, STREAM_RULES, type StreamOptions } from '../../feeders/stream/options.ts';
import { ConfluentClient } from './confluent.ts';
import type { ConfluentConsumerClass } from './confluent-types.ts';
import { KafkaJsClient } from './kafkajs.ts';
import { OWNER, type Subscription } from './subscription.ts';

export interface KafkaOptions extends StreamOptions {
  /** A `new Kafka(...)` of `kafkajs`, or the `KafkaConsumer` class of `@confluentinc/kafka-javascript`. */
  client: { consumer(config: never): unknown; admin(): unknown } | (new (config: never, ...rest: never[]) => unknown);
  groupId: string;
  topics: readonly (string | RegExp)[];
  /** Where to start a partition that has no valid commit. Default true; false skips what is already in the log. */
  fromBeginning?: boolean | undefined;
  /** The client's own consumer settings, such as `sessionTimeout` or `bootstrap.servers`. */
  config?: object | undefined;
}

export interface ConsumerSnapshot extends LaneSnapshot {
  /** The partitions that this instance reads. */
  readonly partitions: readonly {
    readonly topic: string;
    readonly partition: number;
    readonly paused: boolean;
    /** Fetched and unfinished. */
    readonly bufferedRecords: number;
    readonly bufferedBytes: number;
  }[];
}

/** Its `close` waits for running handlers (by default for 30 s), commits and leaves the group. */
export interface Consumer extends LaneHandle {
  snapshot(this: void): ConsumerSnapshot;
  /** Resolves after a close. Rejects if the consumer cannot go on; left unhandled, that ends the process. */
  readonly closed: Promise<void>;
}

const hasMethods = (value: unknown, ...names: string[]): boolean => check.withMethods('', ...names).accepts(value);

const isConfluent = (client: unknown): client is ConfluentConsumerClass =>
  typeof client === 'function' && hasMethods(client.prototype, 'consume', 'committed', 'incrementalAssign');

// Confluent's imitation of this class has no logger. It is refused, since its commits succeed whatever the broker says.
const isKafkaJs = (client: unknown): client is Kafka => hasMethods(client, 'consumer', 'admin', 'logger');

const isTopic = (topic: unknown): boolean => check.text.accepts(topic) || topic instanceof RegExp;

const RULES: check.Rules<KafkaOptions> = {
  ...STREAM_RULES,
  client: check.rule(
    'a new Kafka(...) of kafkajs, or the KafkaConsumer class itself of @confluentinc/kafka-javascript',
    (client) => isConfluent(client) || isKafkaJs(client),
  ),
  groupId: check.text,
  topics: check.rule(
    'an array of one or more names or regular expressions',
    (topics) => Array.isArray(topics) && topics.length > 0 && topics.every(isTopic),
  ),
  fromBeginning: check.flag,
  config: check.object,
};

/** Joins a consumer group at once, and runs its records in parallel, in order within each key, at least once. */
export function consumeKafka(options: KafkaOptions): Consumer {
  check.checkOptions(OWNER, options, RULES, ['client', 'groupId', 'topics']);
  const { client, groupId, topics, fromBeginning } = options;
  const subscription: Subscription = { groupId, topics, fromBeginning, config: { ...options.config } };
  const connect: Connect = (sink, surroundings) =>
    isConfluent(client)
      ? new ConfluentClient(client, subscription, sink, surroundings)
      : new KafkaJsClient(client as Kafka, subscription, sink, surroundings);
  const laneOptions = { ...options, name: options.name ?? groupId };
  const engine = new Engine('kafka', laneOptions, resolveStreamSettings(OWNER, options), connect);

  return {
    ...handleOf(engine.lane, engine),
    closed: engine.closed,
    snapshot: () => ({
      ...engine.lane.snapshot(),
      partitions: Array.from(engine.partitions.values(), ({ id, paused, records, bytes }) => ({
        ...id,
        paused,
        bufferedRecords: records,
        bufferedBytes: bytes,
      })),
    }),
  };
}
