// The part of kafkajs that is used, so that flyball's types do not need it.
import type { LogRecord, PartitionId } from '../../feeders/stream/log.ts';

interface KafkaJsBatch extends PartitionId {
  /** Where the fetch began. */
  readonly fetchedOffset: string;
  readonly messages: readonly (Pick<LogRecord, 'key' | 'value'> & {
    readonly offset: string;
    readonly timestamp: string;
    readonly headers?: LogRecord['headers'];
  })[];
  /** Counts transaction markers and aborted records, which `messages` leaves out. */
  lastOffset(): string;
}

export interface Fetched {
  readonly batch: KafkaJsBatch;
  /** Moves the next fetch past this offset. */
  readonly resolveOffset: (offset: string) => void;
  readonly heartbeat: () => Promise<void>;
}

export interface BatchEnd extends PartitionId {
  readonly batchSize: number;
  readonly firstOffset: string | null;
  readonly lastOffset: string;
}

export interface Joined {
  readonly memberId: string;
  readonly memberAssignment: Record<string, number[]>;
}

interface Events {
  'consumer.group_join': Joined;
  'consumer.rebalancing': unknown;
  'consumer.fetch_start': unknown;
  'consumer.crash': { error: Error; restart: boolean };
  'consumer.end_batch_process': BatchEnd;
}

type Partitions = { topic: string; partitions: number[] }[];

export interface KafkaJsConsumer {
  connect(): Promise<void>;
  stop(): Promise<void>;
  disconnect(): Promise<void>;
  on<Name extends keyof Events>(name: Name, listener: (event: { payload: Events[Name] }) => unknown): void;
  subscribe(options: { topics: (string | RegExp)[]; fromBeginning: boolean }): Promise<void>;
  run(options: {
    autoCommit: false;
    eachBatchAutoResolve: false;
    eachBatch(fetched: Fetched): Promise<void>;
  }): Promise<void>;
  commitOffsets(commits: (PartitionId & { offset: string; metadata: string })[]): Promise<void>;
  seek(position: PartitionId & { offset: string }): void;
  pause(partitions: Partitions): void;
  resume(partitions: Partitions): void;
}

export interface KafkaJsAdmin {
  connect(): Promise<void>;
  disconnect(): Promise<void>;
  fetchOffsets(options: {
    groupId: string;
    topics: string[];
  }): Promise<{ topic: string; partitions: { partition: number; offset: string; metadata: string | null }[] }[]>;
}

export interface KafkaJs {
  consumer(config: object): KafkaJsConsumer;
  admin(): KafkaJsAdmin;
}
