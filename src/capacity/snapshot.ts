export interface ProcessSnapshot {
  /** Slots that all `enforce` lanes together may hold. */
  readonly capacity: number;
  /** Slots that they hold. */
  readonly used: number;
  /** True while memory is so full that `enforce` lanes hold new work back, or would if there were any. */
  readonly paused: boolean;
  /** Like `heap` and `memory`, a fraction of its limit. None is read while every lane is `fixed`. */
  readonly cpu: number | undefined;
  /** Live heap. */
  readonly heap: number | undefined;
  /** Resident memory. */
  readonly memory: number | undefined;
}
