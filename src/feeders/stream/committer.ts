import { inBackground, within } from '../../support/within.ts';
import { messageOf } from '../../support/errors.ts';
import type { Lane } from '../../core/index.ts';
import { type Commit, isSameCommit, type LogClient } from './log.ts';
import type { Partition } from './partition.ts';

/** How long a rebalance or a close waits for its commit. */
const LAST_COMMIT_MS = 5000;
const ROUTINE_COMMIT_MS = 15_000;
const SLOW_COMMIT_MS = 4000;
/** A commit or two fail in any rebalance. */
const FAILURES_WORTH_A_WARNING = 3;

/** Sends commits, one at a time where it can. Each is true when it is made, so a late one only causes repeats. */
export class Committer {
  /** True from the first warning that commits fail until one succeeds. */
  isFailing = false;
  /** When a commit last went unanswered for long, or could not be made at all. */
  blockedAt = -Infinity;
  #routineAt = 0;
  readonly #lane: Lane;
  readonly #client: LogClient;
  readonly #maxMetadataBytes: number;
  #routine: Promise<void> | undefined = undefined;
  #failures = 0;

  constructor(lane: Lane, client: LogClient, maxMetadataBytes: number) {
    this.#lane = lane;
    this.#client = client;
    this.#maxMetadataBytes = maxMetadataBytes;
  }

  /** Commits what has changed, unless the commit before is still under way. */
  commitChanges(partitions: readonly Partition[]): void {
    const now = this.#lane.clock.now();
    if (this.#routine === undefined) this.#routineAt = now;
    else if (now - this.#routineAt >= SLOW_COMMIT_MS) this.blockedAt = now;
    this.#routine ??= within(inBackground(this.#lane.clock), ROUTINE_COMMIT_MS, this.#send(partitions, false)).then(
      (inTime) => {
        if (!inTime) this.#warn(`The broker did not answer within ${ROUTINE_COMMIT_MS} ms.`, false);
        this.#routine = undefined;
      },
    );
  }

  /** For partitions that are gone. If it cannot wait its turn, it is sent before this returns. */
  async commitLast(partitions: readonly Partition[], waitsItsTurn: boolean): Promise<void> {
    const clock = inBackground(this.#lane.clock);
    if (waitsItsTurn && this.#routine) await within(clock, LAST_COMMIT_MS / 2, this.#routine);
    if (await within(clock, LAST_COMMIT_MS, this.#send(partitions, true))) return;
    this.#warn(`The broker did not answer within ${LAST_COMMIT_MS} ms.`, true);
  }

  async #send(partitions: readonly Partition[], last: boolean): Promise<void> {
    const changed = new Map<Partition, Commit>();
    for (const partition of partitions) {
      const commit = partition.toCommit(this.#maxMetadataBytes);
      if (commit === undefined || isSameCommit(commit, partition.stored)) continue;
      changed.set(partition, commit);
      // Even a commit that fails may have been written.
      partition.stored = undefined;
    }
    if (changed.size === 0) return;
    try {
      await this.#client.commit([...changed.values()]);
      for (const [partition, commit] of changed) {
        partition.stored = commit;
        partition.confirmedOffset = commit.offset;
      }
      this.#failures = 0;
      this.isFailing = false;
    } catch (error) {
      if (last || ++this.#failures >= FAILURES_WORTH_A_WARNING) this.#warn(messageOf(error), last);
    }
  }

  #warn(cause: string, last: boolean): void {
    const { name } = this.#lane;
    this.isFailing ||= !last;
    const what = last
      ? `"${name}" could not commit before giving up its partitions, so their next owner repeats some records.`
      : `Commits of "${name}" are failing. It keeps trying.`;
    const advice = /metadata.*too large/i.test(cause)
      ? ` Set maxMetadataBytes (${this.#maxMetadataBytes}) to the broker's offset.metadata.max.bytes.`
      : '';
    this.#lane.warn('FLYBALL_COMMIT_FAILED', `${what}${advice} Cause: ${cause}`);
  }
}
