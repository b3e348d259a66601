import { type Assignment, nameOf } from './log.ts';
import type { Checkpoint, Range } from './metadata.ts';
import type { Partition } from './partition.ts';
import { finishedInEither } from './progress.ts';

/**
 * What had finished in each partition when it was last given up. The commit that says so may never have reached the
 * broker, so it counts again if the partition comes back. There is one entry for each partition at most.
 */
export class Handovers {
  readonly #last = new Map<string, { readonly checkpoint: Checkpoint; readonly confirmedOffset: number }>();

  keep(partition: Partition): void {
    const checkpoint = partition.checkpoint();
    if (checkpoint) this.#last.set(partition.name, { checkpoint, confirmedOffset: partition.confirmedOffset });
  }

  /** All that has finished in a new assignment, given what its commit names. */
  recall(assignment: Assignment, finished: readonly Range[]): readonly Range[] {
    const { offset } = assignment;
    const kept = this.#last.get(nameOf(assignment));
    this.#last.delete(nameOf(assignment));
    // A commit that has gone backward was reset on purpose, or belongs to a new topic of the same name.
    if (kept === undefined || offset < kept.confirmedOffset) return finished;
    return finishedInEither({ offset, finished }, kept.checkpoint);
  }
}
