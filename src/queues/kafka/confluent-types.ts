// The part of @confluentinc/kafka-javascript's callback API that is used, so that flyball compiles without it.
import type { Commit, LogRecord, PartitionId } from '../../feeders/stream/log.ts';

export interface ConfluentError extends Error {
  readonly code: number;
  readonly isFatal?: boolean;
}

export interface ConfluentMessage extends Omit<LogRecord, 'headers'> {
  readonly size: number;
  readonly headers?: readonly Record<string, Buffer>[];
}

export type Position = PartitionId & { readonly offset: number };
type Callback<Value> = (error: ConfluentError | null | undefined, value: Value) => void;

export interface ConfluentConsumer {
  connect(options: object, done: Callback<unknown>): void;
  disconnect(done: Callback<unknown>): void;
  isConnected(): boolean;
  on(event: 'event.error', listener: (error: ConfluentError) => void): void;
  on(event: 'partition.eof', listener: (end: Position) => void): void;
  setDefaultConsumeTimeout(ms: number): void;
  setDefaultIsTimeoutOnlyForFirstMessage(only: boolean): void;
  subscribe(topics: readonly string[]): void;
  getMetadata(options: object, done: Callback<unknown>): void;
  consume(count: number, done: Callback<ConfluentMessage[] | undefined>): void;
  commit(commits: readonly Commit[]): void;
  committed(
    ids: readonly PartitionId[],
    timeoutMs: number,
    done: Callback<(Error | (PartitionId & Partial<Commit>))[]>,
  ): void;
  queryWatermarkOffsets(
    topic: string,
    partition: number,
    timeoutMs: number,
    done: Callback<{ highOffset: number } | undefined>,
  ): void;
  rebalanceProtocol(): string;
  assignmentLost(): boolean;
  /** Without an offset, the client reads the partition's commit. */
  assign(starts: readonly (PartitionId | Position)[]): void;
  unassign(): void;
  incrementalAssign(starts: readonly (PartitionId | Position)[]): void;
  incrementalUnassign(ids: readonly PartitionId[]): void;
  pause(ids: readonly PartitionId[]): void;
  resume(ids: readonly PartitionId[]): void;
}

export type ConfluentConsumerClass = new (config: object) => ConfluentConsumer;
