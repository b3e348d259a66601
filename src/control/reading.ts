/** The process's resources, each as a fraction of its limit. */
export interface Reading {
  /** The greater of event-loop utilisation and `processCpu`. */
  readonly cpu: number;
  /** What was live at the last major collection, over the old-space limit. */
  readonly heap: number;
  /** Resident memory over the container's limit. */
  readonly memory?: number | undefined;
  /** CPU time of all threads over the quota. Given this, a busy but responsive loop is not taken for pressure. */
  readonly processCpu?: number | undefined;
  /** Heap in use now, garbage included: an upper bound on what is live. */
  readonly heapUsed?: number | undefined;
  /** True if no collection has confirmed `heap` since the last reading. */
  readonly heapIsOld?: boolean | undefined;
}
