// What the ledger learns at each look.

/** Stands for a limit that a sampler does not give. Beside it, declared bytes are nothing. */
export const UNKNOWN_BYTES = 2 ** 70;

/** One look at the heap, or at resident memory, in fractions of `limitBytes`. */
export interface Level {
  readonly limitBytes: number;
  readonly target: number;
  readonly pause: number;
  readonly level: number;
  /** False if `level` is an earlier look's. */
  readonly isFresh: boolean;
  /** The level with its garbage. */
  readonly atMost: number;
  /** What was allocated since the last look, and the part of the level that such allocations hold. */
  readonly allocated: number;
  readonly live: number;
  /** What was allocated with short-lived garbage, if that is known; and how much of it usually came at once. */
  readonly allocatedWithGarbage: number | undefined;
  readonly atOnce: number;
  /** When a stall ends, the next tasks may allocate this much before what the last ones held is freed. */
  readonly garbageBytes: number;
}

/** The tasks of all lanes together. */
export interface Load {
  readonly now: number;
  readonly elapsedMs: number;
  /** The length of a typical task, or of two looks if they are longer. */
  readonly roundMs: number;
  /** What this look leaves of sums over the earlier ones, and how many times over the running tasks finished in those. */
  readonly fade: number;
  readonly turns: number;
  readonly isIdle: boolean;
  /** The estimate of the task that the average allocated byte is charged to. */
  readonly ordinary: number;
  readonly charged: number;
  readonly declaredBytes: number;
  /** Those that began and ended since the last look, if their costs are known. A cheap one counts as a part of the dearest. */
  readonly tasks: { readonly starts: number; readonly ends: number } | undefined;
}
