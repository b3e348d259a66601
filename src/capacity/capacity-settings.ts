/** How the process's capacity follows CPU and memory. */
export interface CapacitySettings {
  /** Where an idle or CPU-bound process settles. Default 4. */
  readonly minCapacity: number;
  /** The most slots over all `enforce` lanes. Default 10,000. */
  readonly maxCapacity: number;
  /** Capacity stops growing at this CPU use, and shrinks from halfway between it and 1. Default 0.8. */
  readonly cpuTarget: number;
  /** The part of the old-space limit that live heap may fill. Default 0.75. */
  readonly heapTarget: number;
  /** The part of the memory limit that resident memory may fill. Default 0.85. */
  readonly memoryTarget: number;
  /** New work pauses at this live heap. Default: halfway from `heapTarget` to 0.95. */
  readonly heapPause: number;
  /** New work pauses at this resident memory. Default: halfway from `memoryTarget` to 1. */
  readonly memoryPause: number;
  /** The bytes that resident memory is measured against. Default: the container's limit, or the machine's memory. */
  readonly memoryLimitBytes: number | undefined;
  /** The longest pause; then work goes on, a task at a time. Default 60,000. */
  readonly maxPauseMs: number;
  /** How often capacity moves when it is near a target, or decays. Default 5,000. */
  readonly tickMs: number;
  /** Growth per tick near a target. Default 0.2. */
  readonly growth: number;
  /** The cut per tick under CPU pressure, and the decay per idle tick. Default 0.25. */
  readonly shrink: number;
  /** A busy event loop counts as CPU pressure once its timers run this late. Default 50. */
  readonly maxLoopDelayMs: number;
}

export type CapacityOptions = { -readonly [Key in keyof CapacitySettings]?: CapacitySettings[Key] | undefined };

/** V8 spends its time collecting, and then aborts, from about here. */
const FATAL_HEAP = 0.95;

/** Fills in defaults, which give way to the numbers given. */
export function capacitySettings(given: CapacityOptions): CapacitySettings {
  const maxCapacity = given.maxCapacity ?? Math.max(10_000, given.minCapacity ?? 0);
  const heapTarget = given.heapTarget ?? Math.min(0.75, 0.9 * (given.heapPause ?? 1));
  const memoryTarget = given.memoryTarget ?? Math.min(0.85, 0.9 * (given.memoryPause ?? 1));
  return {
    minCapacity: given.minCapacity ?? Math.min(4, maxCapacity),
    maxCapacity,
    cpuTarget: given.cpuTarget ?? 0.8,
    heapTarget,
    memoryTarget,
    heapPause: given.heapPause ?? Math.max(heapTarget, (heapTarget + FATAL_HEAP) / 2),
    memoryPause: given.memoryPause ?? (memoryTarget + 1) / 2,
    memoryLimitBytes: given.memoryLimitBytes,
    maxPauseMs: given.maxPauseMs ?? 60_000,
    tickMs: given.tickMs ?? 5000,
    growth: given.growth ?? 0.2,
    shrink: given.shrink ?? 0.25,
    maxLoopDelayMs: given.maxLoopDelayMs ?? 50,
  };
}
