import type { CapacitySettings } from './capacity-settings.ts';
import { PROOF_MS } from './memory-room.ts';
import { MemorySlots } from './memory-slots.ts';
import type { Reading } from './readings/reading.ts';
import { type Sleeper, wakeLater } from '../support/wakes.ts';
import type { SafeSampler } from './safe-sampler.ts';

/** A lane, as its room sees it. */
export interface Occupant extends Sleeper {
  readonly settings: { readonly concurrency: number };
  /** The tasks that are taken to fit before any has shown it, if that is not `concurrency`. */
  readonly trustedSlots?: number | undefined;
  readonly limit: number;
  readonly held: number;
  readonly inFlight: number;
  readonly serviceMs: number;
  readonly feeder: { waiting(): number };
}

/** Until a task has finished, all that is known is that they take a while. */
export const UNKNOWN_TASK_MS = 1000;
/** Quicker tasks are not worth the cost of weighing them. */
const WEIGHED_FROM_MS = 5;

/** The slots that one lane's own tasks have shown to fit in memory. Room that other lanes earned says nothing of them. */
export class LaneRoom {
  readonly #lane: Occupant;
  readonly #rooms: LaneRooms;
  #memory: MemorySlots | undefined = undefined;
  #earned = 0;
  #isInUse = false;
  #peak = 0;
  /** Tasks that have run at any time since the last look. */
  #ran = 0;
  #lookedAt = -Infinity;

  constructor(lane: Occupant, rooms: LaneRooms) {
    this.#lane = lane;
    this.#rooms = rooms;
  }

  /** The user's own numbers are trusted here. Only the process's capacity cuts below them. */
  get slots(): number {
    return Math.max(this.#earned, this.#trusted, this.#rooms.settings.minCapacity);
  }

  get #trusted(): number {
    return this.#lane.trustedSlots ?? this.#lane.settings.concurrency;
  }

  get isFull(): boolean {
    return this.#lane.held >= this.slots;
  }

  get holdsWorkBack(): boolean {
    return this.isFull && this.#lane.feeder.waiting() > 0 && this.#lane.held < this.#lane.limit;
  }

  /** Room for a run of large tasks is never taken from the lane's `concurrency`. */
  get needsWeighing(): boolean {
    return this.#peak >= this.#trusted && this.#lane.serviceMs >= WEIGHED_FROM_MS;
  }

  admits(now: number): boolean {
    // What a lane earned before it fell idle says little of its next tasks.
    if (now - this.#lookedAt > PROOF_MS) this.#earned = 0;
    if (!this.#isInUse && this.isFull) this.#open(now);
    return !this.isFull;
  }

  /** A task is about to start. */
  enter(now: number): void {
    if (!this.#isInUse) this.#open(now);
    if (this.#lane.inFlight >= this.#peak) this.#peak = this.#lane.inFlight + 1;
    this.#ran++;
    this.#rooms.sampler.taskStarts();
  }

  /** Says whether it needs the next look too. */
  look(reading: Reading, now: number, declaredBytes: number): boolean {
    const { inFlight: busy, serviceMs } = this.#lane;
    const [memory, wasFull] = [this.#memory, this.isFull];
    memory?.allow(this.#trusted);
    const ended = Math.max(0, this.#ran - busy);
    memory?.look(reading, { now, busy, peak: this.#peak, declaredBytes, ended }, serviceMs || UNKNOWN_TASK_MS);
    this.#earned = memory?.slots ?? 0;
    this.#isInUse = this.#peak > 0;
    this.#peak = busy;
    this.#ran = busy;
    this.#lookedAt = now;
    if (wasFull && !this.isFull) wakeLater(this.#lane);
    return this.#isInUse;
  }

  /** The lane had nothing running, so the memory in use is not its own. */
  #open(now: number): void {
    if (now - this.#lookedAt > PROOF_MS) this.#memory = new MemorySlots(this.#rooms.settings, this.#memory);
    this.look({ ...this.#rooms.reading, heapIsOld: false, heapPromoted: 0, buffersAllocated: 0 }, now, 0);
    this.#isInUse = true;
    this.#rooms.add(this);
  }
}

/** The rooms of the `enforce` lanes that have tasks running. An idle lane costs a look nothing. */
export class LaneRooms {
  readonly settings: CapacitySettings;
  readonly sampler: SafeSampler;
  reading: Reading = { cpu: 0, heap: 0 };
  /** Weak, so that a limiter which is dropped can be collected. */
  #inUse: WeakRef<LaneRoom>[] = [];
  #weighUntil = -Infinity;

  constructor(settings: CapacitySettings, sampler: SafeSampler) {
    this.settings = settings;
    this.sampler = sampler;
  }

  /** It stays true through a lull, since a task that began unweighed is weighed badly. */
  needWeighing(now: number): boolean {
    if (this.#inUse.some((room) => room.deref()?.needsWeighing)) this.#weighUntil = now + PROOF_MS;
    return now < this.#weighUntil;
  }

  get holdWorkBack(): boolean {
    return this.#inUse.some((room) => room.deref()?.holdsWorkBack);
  }

  add(room: LaneRoom): void {
    this.#inUse.push(new WeakRef(room));
  }

  /** It queues wakes, and leaves them to be run. */
  look(reading: Reading, now: number, declaredBytes: number): void {
    this.reading = reading;
    this.#inUse = this.#inUse.filter((room) => room.deref()?.look(reading, now, declaredBytes));
  }
}
