import type { Clock } from '../../support/clock.ts';
import type { Committer } from './committer.ts';
import { type Assignment, isSameCommit, type LogClient, nameOf } from './log.ts';
import { type Checkpoint, decodeMetadata, type Range } from './metadata.ts';
import { Partition } from './partition.ts';
import { finishedInEither } from './finished-offsets.ts';

/** For this long after commits could not be made, other members may know of finished records that no commit names. */
const UNSETTLED_MS = 60_000;
/** How often to look for their late commit, and how many times before a partition starts without it. */
const LATE_COMMIT = { everyMs: 1000, looks: 15 };

interface Kept extends Pick<Partition, 'id' | 'confirmedOffset'> {
  readonly checkpoint: Checkpoint;
  readonly at: number;
}

/**
 * What had finished in each partition when it was last given up. The commit that says so may never have reached the
 * broker, so it counts again if the partition comes back, and is committed late if another member gets it.
 */
export class Handovers {
  /** One entry for each partition at most. */
  readonly #last = new Map<string, Kept>();
  readonly #clock: Clock;
  readonly #client: LogClient;
  readonly #committer: Committer;

  constructor(clock: Clock, client: LogClient, committer: Committer) {
    this.#clock = clock;
    this.#client = client;
    this.#committer = committer;
  }

  keep(partition: Partition): void {
    const { id, name, confirmedOffset } = partition;
    const checkpoint = partition.checkpoint();
    if (checkpoint) this.#last.set(name, { id, confirmedOffset, checkpoint, at: this.#clock.now() });
  }

  /** All that has finished in a new assignment, given what its commit names. */
  recall(assignment: Assignment, finished: readonly Range[]): readonly Range[] {
    const { offset } = assignment;
    const kept = this.#last.get(nameOf(assignment));
    // A commit that has gone backward was reset on purpose, or belongs to a new topic of the same name.
    if (kept === undefined || offset < kept.confirmedOffset) return finished;
    return finishedInEither({ offset, finished }, kept.checkpoint);
  }

  /** Follows an assignment. A partition that was another member's may have to wait, until `onReady`. */
  exchange(
    assigned: readonly Partition[],
    owned: ReadonlyMap<string, Partition>,
    onReady: (one: Partition) => void,
  ): void {
    const since = this.#clock.now() - UNSETTLED_MS;
    const isRecent = (name: string): boolean => (this.#last.get(name)?.at ?? -Infinity) > since;
    const awaited = assigned.filter(({ name }) => !isRecent(name));
    for (const { name } of assigned) this.#last.delete(name);
    if (this.#committer.blockedAt <= since || !this.#client.readCommits) return;
    const moved = [...this.#last].filter(([name]) => isRecent(name) && !owned.has(name));
    void this.#read(moved.map(([, kept]) => kept)).then((commits) => {
      const late = commits.map((commit) => new Partition(commit, this.recall(commit, decodeMetadata(commit).finished)));
      return this.#committer.commitLast(late, false);
    });
    for (const partition of awaited) partition.isAwaited = true;
    this.#await(awaited, LATE_COMMIT.looks, onReady);
  }

  #await(partitions: readonly Partition[], looks: number, onReady: (one: Partition) => void): void {
    const awaited = (): Partition[] => partitions.filter(({ state, isAwaited }) => state === 'owned' && isAwaited);
    const look = async (): Promise<void> => {
      const commits = await this.#read(awaited());
      for (const partition of awaited()) {
        const commit = commits.find((one) => nameOf(one) === partition.name);
        if (looks > 1 && (commit === undefined || isSameCommit(commit, partition.stored))) continue;
        partition.stopAwaiting(commit && { offset: commit.offset, finished: decodeMetadata(commit).finished });
        onReady(partition);
      }
      this.#await(partitions, looks - 1, onReady);
    };
    if (awaited().length > 0) this.#clock.after(LATE_COMMIT.everyMs, () => void look(), true);
  }

  /** A reading that fails only causes repeats. */
  async #read(partitions: readonly Pick<Partition, 'id'>[]): Promise<Assignment[]> {
    if (partitions.length === 0) return [];
    const commits = await this.#client.readCommits!(partitions.map(({ id }) => id)).catch(() => []);
    return commits.filter(({ offset }) => offset >= 0);
  }
}
