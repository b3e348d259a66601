import type { CapacitySettings } from './capacity-settings.ts';
import { CpuCapacity, FAR, type Usage } from './cpu-capacity.ts';
import { type Load, MemorySlots } from './memory-slots.ts';
import type { Reading } from './readings/reading.ts';

/** How many slots this process can take, from readings of its CPU and memory. */
export class ProcessCapacity {
  paused = false;
  reading: Reading = { cpu: 0, heap: 0 };
  readonly #settings: CapacitySettings;
  readonly #cpu: CpuCapacity;
  readonly #memory: MemorySlots;
  #pausedAt = 0;
  /** Memory stayed full through a whole pause, so work trickles on. */
  #trickling = false;

  constructor(settings: CapacitySettings) {
    this.#settings = settings;
    this.#cpu = new CpuCapacity(settings);
    this.#memory = new MemorySlots(settings);
    this.allow(settings.minCapacity);
  }

  get slots(): number {
    return Math.min(this.#cpu.slots, this.memorySlots);
  }

  get memorySlots(): number {
    return this.#trickling ? 1 : this.#memory.slots;
  }

  get isFull(): boolean {
    return this.paused || this.#trickling;
  }

  get isAtRest(): boolean {
    return this.#cpu.slots === this.#settings.minCapacity && !this.paused;
  }

  /** Which resource keeps capacity from following demand, if one does. */
  get scarce(): 'cpu' | 'memory' | undefined {
    if (this.isFull || this.memorySlots < this.#cpu.slots) return 'memory';
    if (this.#cpu.slots >= this.#settings.maxCapacity) return undefined;
    if (this.reading.cpu >= FAR * this.#settings.cpuTarget) return 'cpu';
    return this.#memoryIsFar ? undefined : 'memory';
  }

  get #memoryIsFar(): boolean {
    const { heap, memory = 0 } = this.reading;
    return heap < FAR * this.#settings.heapTarget && memory < FAR * this.#settings.memoryTarget;
  }

  /** Makes room for a lane's first limit, so that opting in is never a jump. A cut for pressure stands. */
  allow(slots: number): void {
    this.#cpu.allow(slots);
    this.#memory.allow(slots);
  }

  /** `taskMs` is how long a task takes to allocate what it will: about its length. */
  look(reading: Reading, usage: Usage & Load, taskMs: number): void {
    this.reading = reading;
    this.#memory.look(reading, usage, taskMs);
    this.#cpu.look(reading, usage, this.#memoryIsFar);
    this.#pauseOrResume(reading, usage.now);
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
