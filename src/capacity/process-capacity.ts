import type { CapacitySettings } from './capacity-settings.ts';
import { CpuCapacity, FAR, type Usage } from './cpu-capacity.ts';
import type { Reading } from './readings/reading.ts';

/** How many slots this process can take, from its CPU. Full memory pauses it, which is the last resort behind the ledger. */
export class ProcessCapacity {
  paused = false;
  reading: Reading = { cpu: 0, heap: 0 };
  readonly #settings: CapacitySettings;
  readonly #cpu: CpuCapacity;
  #pausedAt = 0;
  /** Memory stayed full through a whole pause, so work trickles on. */
  #trickling = false;

  constructor(settings: CapacitySettings) {
    this.#settings = settings;
    this.#cpu = new CpuCapacity(settings);
  }

  get slots(): number {
    return this.#trickling ? 1 : this.#cpu.slots;
  }

  get isFull(): boolean {
    return this.paused || this.#trickling;
  }

  get isAtRest(): boolean {
    return this.#cpu.slots === this.#settings.minCapacity && !this.paused;
  }

  /** Which resource keeps capacity from following demand, if one does. */
  get scarce(): 'cpu' | 'memory' | undefined {
    if (this.isFull) return 'memory';
    const { maxCapacity, cpuTarget } = this.#settings;
    return this.#cpu.slots < maxCapacity && this.reading.cpu >= FAR * cpuTarget ? 'cpu' : undefined;
  }

  /** Makes room for a lane's first limit, so that opting in is never a jump. A cut for pressure stands. */
  allow(slots: number): void {
    this.#cpu.allow(slots);
  }

  set given(slots: number) {
    this.#cpu.given = slots;
  }

  look(reading: Reading, usage: Usage): void {
    this.reading = reading;
    this.#cpu.look(reading, usage);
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
