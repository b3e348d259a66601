/** How much tasks differ in what they allocate, in fractions of one limit. */
export interface Unevenness {
  /** Both of one task's allocation, garbage included. */
  readonly mean: number;
  readonly variance: number;
  /** The size of the allocations that cause the variance. */
  readonly largeStep: number;
}

/** The process's resources, each as a fraction of its limit. */
export interface Reading {
  /** The greater of event-loop utilisation and `processCpu`. */
  readonly cpu: number;
  /** What was live at the last major collection, over the old-space limit. */
  readonly heap: number;
  /** Resident memory, child processes included, over the container's limit. */
  readonly memory?: number | undefined;
  /** CPU time of all threads and child processes over the quota. Given this, a busy but responsive loop is not taken for pressure. */
  readonly processCpu?: number | undefined;
  /** Heap in use now, garbage included: an upper bound on what is live. */
  readonly heapUsed?: number | undefined;
  /** True if no collection has confirmed `heap` since the last reading. */
  readonly heapIsOld?: boolean | undefined;
  /** What reached the old generation since the last reading. Given this, room is kept for all tasks to peak together. */
  readonly heapPromoted?: number | undefined;
  /** Buffers allocated since the last reading, over the memory limit. Given this and the next, they get such room too. */
  readonly buffersAllocated?: number | undefined;
  /** Buffers that are live, over the memory limit. */
  readonly buffersLive?: number | undefined;
  /** Given these, room is kept for a run of large tasks. */
  readonly heapUnevenness?: Unevenness | undefined;
  readonly memoryUnevenness?: Unevenness | undefined;
  /** The two limits themselves. A task's `memoryBytes` is reserved against those that are given. */
  readonly heapLimitBytes?: number | undefined;
  readonly memoryLimitBytes?: number | undefined;
}

/** How many tasks a level of memory was measured with. */
export interface Occupancy {
  readonly now: number;
  /** The most slots in use since the last look. */
  readonly peak: number;
  /** Slots in use for a whole task's length, and so known to have allocated what they will. */
  readonly settled: number;
  readonly taskMs: number;
}
