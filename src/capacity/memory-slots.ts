import type { CapacitySettings } from './capacity-settings.ts';
import { MemoryRoom } from './memory-room.ts';
import type { Reading } from './readings/reading.ts';
import { RecentMax } from './recent-max.ts';

export interface Load {
  readonly now: number;
  /** Slots in use now. */
  readonly busy: number;
  /** The most in use since the last look. */
  readonly peak: number;
  /** The most that tasks of any lane had reserved since the last look. */
  readonly declaredBytes: number;
  /** Tasks that ended since the last look. Only a lane counts them: in a whole process, cheap tasks would hide costly ones. */
  readonly ended?: number;
}

/** The slots that both the heap and resident memory have room for: in the whole process, or in one lane. */
export class MemorySlots {
  readonly #heap: MemoryRoom;
  readonly #resident: MemoryRoom;
  /** Holds negated counts, and so gives the fewest. */
  readonly #recentBusy: RecentMax;

  constructor(settings: CapacitySettings, earlier?: MemorySlots) {
    this.#heap = new MemoryRoom(settings.heapTarget, settings.heapPause, settings.tickMs, earlier && earlier.#heap);
    this.#resident = new MemoryRoom(
      settings.memoryTarget,
      settings.memoryPause,
      settings.tickMs,
      earlier && earlier.#resident,
    );
    this.#recentBusy = new RecentMax(settings.tickMs);
  }

  get slots(): number {
    return Math.min(this.#heap.slots, this.#resident.slots);
  }

  allow(slots: number): void {
    this.#heap.allow(slots);
    this.#resident.allow(slots);
  }

  /** `taskMs` is how long a task takes to allocate what it will: about its length. */
  look(reading: Reading, { now, busy, peak, declaredBytes, ended }: Load, taskMs: number): void {
    const { heap, heapUsed, memory = 0, heapLimitBytes = Infinity, memoryLimitBytes = Infinity } = reading;
    const occupancy = { now, peak, taskMs, settled: -this.#recentBusy.add(now, -busy, taskMs) };
    if (!reading.heapIsOld) this.#heap.observe(heap, occupancy, declaredBytes / heapLimitBytes);
    if (heapUsed !== undefined) this.#heap.observeAtMost(heapUsed, occupancy);
    this.#resident.observe(memory, occupancy, declaredBytes / memoryLimitBytes);
    this.#heap.leaveRoomFor(reading.heapUnevenness);
    this.#resident.leaveRoomFor(reading.memoryUnevenness);
    if (ended === undefined) return;
    const { heapPromoted = 0, buffersAllocated = 0, buffersLive = 0 } = reading;
    this.#heap.leaveRoomForOverlap({ level: heap, live: heap, allocated: heapPromoted }, occupancy, ended);
    this.#resident.leaveRoomForOverlap(
      { level: memory, live: buffersLive, allocated: buffersAllocated },
      occupancy,
      ended,
    );
  }
}
