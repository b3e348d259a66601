import type { CapacitySettings } from './capacity-settings.ts';
import { CpuCapacity, FAR, type Usage } from './cpu-capacity.ts';
import { MemoryRoom } from './memory-room.ts';
import type { Reading } from './reading.ts';

/** How many slots this process can take, from readings of its CPU and memory. */
export class ProcessCapacity {
  paused = false;
  readonly #settings: CapacitySettings;
  readonly #cpu: CpuCapacity;
  readonly #heap: MemoryRoom;
  readonly #resident: MemoryRoom;
  #reading: Reading = { cpu: 0, heap: 0 };
  #pausedAt = 0;
  /** Memory stayed full through a whole pause, so work trickles on. */
  #trickling = false;
  /** Slots in use at the last three marks, half a task's length apart. */
  readonly #marks = [0, 0, 0];
  #markedAt = -Infinity;

  constructor(settings: CapacitySettings) {
    this.#settings = settings;
    this.#cpu = new CpuCapacity(settings);
    this.#heap = new MemoryRoom(settings.heapTarget, settings.heapPause);
    this.#resident = new MemoryRoom(settings.memoryTarget, settings.memoryPause);
    this.allow(settings.minCapacity);
  }

  get slots(): number {
    return Math.min(this.#cpu.slots, this.memorySlots);
  }

  get memorySlots(): number {
    return this.#trickling ? 1 : Math.floor(Math.min(this.#heap.slots, this.#resident.slots));
  }

  get isAtRest(): boolean {
    return this.#cpu.slots === this.#settings.minCapacity && !this.paused;
  }

  /** Which resource keeps capacity from following demand, if one does. */
  get scarce(): 'cpu' | 'memory' | undefined {
    if (this.paused || this.memorySlots < this.#cpu.slots) return 'memory';
    if (this.#cpu.slots >= this.#settings.maxCapacity) return undefined;
    if (this.#reading.cpu >= FAR * this.#settings.cpuTarget) return 'cpu';
    return this.#memoryIsFar ? undefined : 'memory';
  }

  get #memoryIsFar(): boolean {
    const { heap, memory = 0 } = this.#reading;
    return heap < FAR * this.#settings.heapTarget && memory < FAR * this.#settings.memoryTarget;
  }

  /** Makes room for a lane's first limit, so that opting in is never a jump. What has been measured stands. */
  allow(slots: number): void {
    if (!this.#memoryIsFar || this.#reading.cpu >= this.#settings.cpuTarget) return;
    this.#cpu.set(Math.max(this.#cpu.slots, slots));
    for (const room of [this.#heap, this.#resident]) room.slots = Math.max(room.slots, slots);
  }

  /** `taskMs` is how long a task takes to allocate what it will: about its length. */
  look(reading: Reading, usage: Usage, taskMs: number): void {
    this.#reading = reading;
    const occupancy = { busy: usage.busy, settled: this.#settle(usage, taskMs) };
    if (reading.heapIsOld) this.#heap.observeAtMost(reading.heapUsed ?? 1, occupancy);
    else this.#heap.observe(reading.heap, occupancy);
    this.#resident.observe(reading.memory ?? 0, occupancy);
    this.#cpu.look(reading, usage, this.#memoryIsFar);
    this.#pauseOrResume(reading, usage.now);
  }

  #settle({ now, busy }: Usage, taskMs: number): number {
    const marks = this.#marks;
    if (now - this.#markedAt >= Math.min(taskMs, this.#settings.tickMs) / 2) {
      this.#markedAt = now;
      marks.shift();
      marks.push(busy);
    }
    return Math.min(busy, ...marks);
  }

  #pauseOrResume({ heap, memory = 0 }: Reading, now: number): void {
    const { heapPause, memoryPause, maxPauseMs } = this.#settings;
    if (heap < heapPause && memory < memoryPause) {
      [this.paused, this.#trickling] = [false, false];
    } else if (this.paused && now - this.#pausedAt >= maxPauseMs) {
      [this.paused, this.#trickling] = [false, true];
    } else if (!this.paused && !this.#trickling) {
      [this.paused, this.#pausedAt] = [true, now];
    }
  }
}
