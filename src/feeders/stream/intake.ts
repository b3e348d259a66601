import type { Lane } from '../../core/index.ts';
import type { LogClient } from './log.ts';
import type { StreamSettings } from './options.ts';
import type { Partition } from './partition.ts';

const FIRST_LOAD_FACTOR = 64;
/** A paused buffer is looked at again each time this part of it has finished. */
const REVIEW_STEP = 1 / 16;

/**
 * The partitions that should take no more of `total`. Half of it is set aside in equal parts, so that a partition that
 * is stuck cannot shut the others out; the rest goes to whichever comes first.
 */
function overBudget(partitions: readonly Partition[], total: number, use: (one: Partition) => number): Set<Partition> {
  const own = total / (2 * partitions.length);
  const claimed = partitions.reduce((sum, one) => sum + Math.max(own, use(one)), 0);
  return new Set(claimed < total ? [] : partitions.filter((one) => use(one) >= own));
}

/** Keeps the buffer within its bounds by pausing partitions. */
export class Intake {
  /** Partitions that are paused by `maxBufferedRecords` or `maxBufferedBytes`. */
  full: ReadonlySet<Partition> = new Set();
  readonly #lane: Lane;
  readonly #settings: StreamSettings;
  readonly #client: LogClient;
  readonly #partitions: ReadonlyMap<string, Partition>;
  #loadFactor: number;
  #stopped = false;
  #pausedForMemory = false;
  /** True from a pause for the load factor alone until the next delivery. */
  #coasting = false;
  #untilReview = Infinity;

  constructor(lane: Lane, settings: StreamSettings, client: LogClient, partitions: ReadonlyMap<string, Partition>) {
    this.#lane = lane;
    this.#settings = settings;
    this.#client = client;
    this.#partitions = partitions;
    this.#loadFactor = settings.loadFactor ?? FIRST_LOAD_FACTOR;
  }

  stop(): void {
    this.#stopped = true;
    this.review();
  }

  delivered(): void {
    this.#coasting = false;
    this.review();
  }

  limitMayHaveChanged(): void {
    if (this.#pausedForMemory !== (this.#lane.limit === 0)) this.review();
  }

  /** Work has ended. `dry` says that the backlogs are used up. */
  progressed(dry: boolean): void {
    if (dry && this.#coasting) {
      this.#coasting = false;
      this.#untilReview = 0;
      const { loadFactor, maxBufferedRecords } = this.#settings;
      this.#loadFactor = loadFactor ?? Math.min(2 * this.#loadFactor, maxBufferedRecords);
    }
    this.#untilReview -= this.#settings.batchSize;
    if (this.#untilReview <= 0) this.review();
  }

  review(): void {
    const { maxBufferedRecords, maxBufferedBytes, batchSize } = this.#settings;
    const { limit } = this.#lane;
    const partitions = [...this.#partitions.values()];
    // Records behind busy keys are not in the backlog, so even a limit of 1 reads on past them to other keys.
    const ahead = Math.max(limit, batchSize) * this.#loadFactor;
    const stocked = overBudget(partitions, ahead, ({ backlog }) => backlog.size);
    const halfStocked = overBudget(partitions, ahead / 2, ({ backlog }) => backlog.size);
    this.full = new Set([
      ...overBudget(partitions, maxBufferedRecords, ({ records }) => records),
      ...overBudget(partitions, maxBufferedBytes, ({ bytes }) => bytes),
    ]);
    this.#pausedForMemory = limit === 0;

    // A review costs as much as there are partitions, so it is no more frequent while the backlogs can bridge the wait.
    const backlog = partitions.reduce((sum, one) => sum + one.backlog.size, 0);
    const leastStep = Math.min(partitions.length, backlog / 4);
    this.#untilReview = Infinity;
    for (const partition of partitions) {
      const hasEnough = this.full.has(partition) || (partition.paused ? halfStocked : stocked).has(partition);
      const paused = hasEnough || this.#stopped || this.#pausedForMemory || partition.state !== 'owned';
      if (hasEnough)
        this.#untilReview = Math.min(this.#untilReview, Math.max(leastStep, partition.records * REVIEW_STEP));
      this.#coasting ||= hasEnough && !this.full.has(partition);
      partition.paused = paused;
      this.#client.setPaused(partition.id, paused);
    }
  }
}
