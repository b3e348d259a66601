/** Memory can fill within one task's length, so it is read this often while tasks run. */
export const LOOK_MS = 25;

/** V8 frees dead Buffers only once all Buffers have grown by this much. */
export const BUFFER_GARBAGE_BYTES = 64 * 2 ** 20;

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
  /** What Buffers and children took since the last reading, and what they hold. Given both, they get such room too. */
  readonly offHeapAllocated?: number | undefined;
  readonly offHeapLive?: number | undefined;
  /** All that the heap took since the last reading, short-lived garbage included. */
  readonly heapAllocated?: number | undefined;
  /** How much of that each usually took at once, between two notes. The default is all of it. */
  readonly heapAtOnce?: number | undefined;
  readonly offHeapAtOnce?: number | undefined;
  /** The two limits themselves. A task's `memoryBytes` is reserved against those that are given. */
  readonly heapLimitBytes?: number | undefined;
  readonly memoryLimitBytes?: number | undefined;
}

export interface SampleRequest {
  /** True while the heap figure holds work back, so that a fresh one is worth some cost. */
  readonly refresh: boolean;
  /** The controller's option. Infinity if it was not given. */
  readonly memoryLimitBytes?: number;
}

/** Reads the process, many times a second while tasks run. */
export interface Sampler {
  (request: SampleRequest): Reading;
  /** A task starts or ends. What is allocated and freed between two readings shows only if it is noted in between. */
  note?(): void;
}
