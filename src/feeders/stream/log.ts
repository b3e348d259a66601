// What the engine and a log's client ask of each other.
import type { Clock } from '../../support/clock.ts';

export interface PartitionId {
  readonly topic: string;
  readonly partition: number;
}

export interface LogRecord extends PartitionId {
  readonly offset: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  /** Epoch ms. */
  readonly timestamp: number;
  /** A name that occurs more than once has an array. */
  readonly headers: Readonly<Record<string, Buffer | Buffer[] | null>>;
}

export interface Commit extends PartitionId {
  /** Every record before it has finished. */
  readonly offset: number;
  readonly metadata: string;
}

/** A partition with its last commit. The offset is negative if there is none. */
export type Assignment = Commit;

/**
 * - `orderly`: the group waits, so running handlers may finish before the commit;
 * - `hurried`: only a commit sent at once can still be accepted;
 * - `lost`: the partitions may already be another's, so nothing is committed.
 */
export type Parting = 'orderly' | 'hurried' | 'lost';

export interface LogClient {
  /** Joins the group. */
  start(): void;
  /** Settles as the broker answers. */
  commit(commits: readonly Commit[]): Promise<void>;
  /** The last commits of any partitions. */
  readCommits?(partitions: readonly PartitionId[]): Promise<Assignment[]>;
  /** Must not throw. It is told again and again, changed or not, so that no order of events can leave a pause behind. */
  setPaused(partition: PartitionId, paused: boolean): void;
  /** Leaves the group. */
  close(): Promise<void>;
  /** The last call, even if `close` has not been made or has not ended. Nothing may keep the process alive after it. */
  cutOff?(): void;
}

export interface LogSink {
  assign(assignments: readonly Assignment[]): void;
  /** Never rejects. Unless it is `orderly`, the partitions are gone when it returns. */
  revoke(partitions: readonly PartitionId[], parting: Parting): Promise<void>;
  /**
   * Takes one partition's next records. What lies between them, or between them and `end`, is taken to hold no
   * record, so a client must never drop one, nor deliver what it fetched under an earlier assignment.
   */
  deliver(partition: PartitionId, records: readonly LogRecord[], end?: number): void;
  /** The client has a fault that it will try to outlast. */
  trouble(error: unknown): void;
  /** The client cannot go on. */
  fail(error: unknown): void;
}

/** Where a client gets time and chance. */
export interface Surroundings {
  readonly clock: Clock;
  readonly random: () => number;
}

/** Makes a client, which does nothing until its `start`. */
export type Connect = (sink: LogSink, surroundings: Surroundings) => LogClient;

export const nameOf = ({ topic, partition }: PartitionId): string => `${topic}[${partition}]`;

export const isSameCommit = (commit: Commit, other: Commit | undefined): boolean =>
  commit.offset === other?.offset && commit.metadata === other.metadata;
