import type { CapacitySettings } from './capacity-settings.ts';
import { DeclaredRoom } from './declared-room.ts';
import type { Reading } from './readings/reading.ts';
import { type Sleeper, wakeLater } from '../support/wakes.ts';

/** The bytes that tasks have reserved with `cost: { memoryBytes }`, over all `enforce` lanes. Its wakes are only queued. */
export class DeclaredMemory {
  reservedBytes = 0;
  /** A task does not say whether its bytes are on the heap, so they must fit under both limits. */
  roomBytes = Infinity;
  readonly #heap: DeclaredRoom;
  readonly #resident: DeclaredRoom;
  /** In order of arrival. Nobody passes the first, or a large task would never start. */
  readonly #line = new Set<Sleeper>();
  readonly #holders = new WeakMap<Sleeper, { tasks: number }>();
  #peakBytes = 0;
  #hasHeapLevel = false;

  constructor(settings: CapacitySettings) {
    this.#heap = new DeclaredRoom(settings.heapTarget, settings.heapPause);
    this.#resident = new DeclaredRoom(settings.memoryTarget, settings.memoryPause);
  }

  get holdsWorkBack(): boolean {
    return this.#line.size > 0;
  }

  /** A lane's count of its tasks that hold a reservation. */
  holderOf(lane: Sleeper): { tasks: number } {
    const holder = this.#holders.get(lane) ?? { tasks: 0 };
    this.#holders.set(lane, holder);
    return holder;
  }

  /** A task that is larger than the whole room runs alone. */
  hasRoom(lane: Sleeper, bytes: number): boolean {
    const [first = lane] = this.#line;
    return first === lane && (this.reservedBytes === 0 || this.reservedBytes + bytes <= this.roomBytes);
  }

  take(bytes: number): void {
    this.reservedBytes += bytes;
    this.#peakBytes = Math.max(this.#peakBytes, this.reservedBytes);
  }

  give(bytes: number): void {
    this.reservedBytes -= bytes;
    this.#wakeFirst();
  }

  joinLine(lane: Sleeper): void {
    this.#line.add(lane);
  }

  leaveLine(lane: Sleeper): void {
    if (this.#line.delete(lane)) this.#wakeFirst();
  }

  /** Returns the most that was reserved since the last look. */
  look({ heap, heapIsOld, memory = 0, heapLimitBytes, memoryLimitBytes }: Reading): number {
    const peakBytes = this.#peakBytes;
    this.#peakBytes = this.reservedBytes;
    if (heapLimitBytes && !(heapIsOld && this.#hasHeapLevel)) this.#heap.observe(heap, peakBytes / heapLimitBytes);
    if (memoryLimitBytes) this.#resident.observe(memory, peakBytes / memoryLimitBytes);
    this.#hasHeapLevel = true;
    this.roomBytes = Math.min(
      heapLimitBytes ? heapLimitBytes * this.#heap.size : Infinity,
      memoryLimitBytes ? memoryLimitBytes * this.#resident.size : Infinity,
    );
    this.#wakeFirst();
    return peakBytes;
  }

  #wakeFirst(): void {
    const [first] = this.#line;
    if (first !== undefined) wakeLater(first);
  }
}
