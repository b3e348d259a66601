import type { CapacitySettings } from './capacity-settings.ts';
import type { Usage } from './cpu-capacity.ts';
import type { Load } from './memory-slots.ts';
import type { Reading } from './readings/reading.ts';
import type { Clock } from '../support/clock.ts';
import { ProcessShares, describeMemory, type Sharer } from './process-shares.ts';
import type { Budget } from '../support/budget.ts';
import { inNoContext } from '../support/no-context.ts';
import type { CapacityCap } from './capacity-cap.ts';
import { DeclaredMemory } from './declared-memory.ts';
import { LaneRooms, UNKNOWN_TASK_MS } from './lane-rooms.ts';
import { runWakes } from '../support/wakes.ts';
import type { Warnings } from '../support/notice.ts';
import type { SafeSampler } from './safe-sampler.ts';
import type { Mode } from '../support/mode.ts';
import type { ProcessSnapshot } from './snapshot.ts';

/** A lane that is not `fixed`, as the governor sees it. */
export interface Governed extends Sharer {
  readonly serviceMs: number;
  pulse(now: number): void;
}

/** Memory can fill within one task's length, so it is read this often while tasks run. */
const LOOK_MS = 25;
const DIVIDE_MS = 250;
const PULSE_MS = 1000;

/** Reads the process on a timer, and has its capacity set and divided. It sleeps when the lanes do. */
export class Governor {
  /** Set if the user gave a `maxCapacity`. */
  readonly cap: CapacityCap | undefined;
  readonly laneRooms: LaneRooms;
  readonly declaredMemory: DeclaredMemory;
  readonly #clock: Clock;
  readonly #events: Warnings;
  readonly #sampler: SafeSampler;
  readonly #lanes: () => Governed[];
  readonly #enforced: ProcessShares;
  readonly #observed: ProcessShares;
  #cancel: (() => void) | undefined = undefined;
  #dueAt = 0;
  #alert = false;
  readonly #onTimer = (): void => inNoContext(() => this.#look());
  #stirred = false;
  #hasWork = false;
  #closed = false;
  #dividedAt = -Infinity;
  #pulsedAt = -Infinity;
  #taskMs = LOOK_MS;

  constructor(
    settings: CapacitySettings,
    clock: Clock,
    events: Warnings,
    sampler: SafeSampler,
    lanes: () => Governed[],
    cap: CapacityCap | undefined,
  ) {
    this.cap = cap;
    this.laneRooms = new LaneRooms(settings, sampler);
    this.declaredMemory = new DeclaredMemory(settings);
    this.#clock = clock;
    this.#events = events;
    this.#sampler = sampler;
    this.#lanes = lanes;
    this.#enforced = new ProcessShares('enforce', settings);
    this.#observed = new ProcessShares('observe', settings);
  }

  sharesFor(mode: Mode): ProcessShares | undefined {
    if (mode === 'fixed') return undefined;
    return mode === 'enforce' ? this.#enforced : this.#observed;
  }

  budgetFor(mode: Mode): Budget | undefined {
    return this.sharesFor(mode)?.budget;
  }

  /** A lane is opening. */
  admit(mode: Mode, concurrency: number): void {
    const shares = this.sharesFor(mode);
    shares?.admit(concurrency);
    if (shares && this.#cancel === undefined) this.#look();
  }

  /** A task has started, or has been refused a process slot. */
  stir(now: number): void {
    this.#stirred = true;
    if (!this.#alert) this.#schedule(now, LOOK_MS, true);
  }

  snapshot(): ProcessSnapshot {
    const asleep = this.#cancel === undefined && !this.#closed && this.#sampler.last !== undefined;
    const { cpu, heap, memory }: Partial<Reading> = (asleep ? this.#sampler.glance() : this.#sampler.last) ?? {};
    const { slots: capacity, paused } = (this.#enforced.inUse ? this.#enforced : this.#observed).capacity;
    return { capacity, used: this.#enforced.budget.used, paused, cpu, heap, memory };
  }

  close(): void {
    this.#closed = true;
    this.#sleep();
  }

  #look(): void {
    const now = this.#clock.now();
    const loopDelayMs = this.#cancel === undefined ? 0 : Math.max(0, now - this.#dueAt);
    const [enforced, observed] = [this.#enforced, this.#observed];
    const peak = enforced.budget.takePeak();
    const reading = this.#sampler.read({
      refresh: this.#isHeldByMemory(peak),
      weigh: this.laneRooms.needWeighing(now),
    });
    const declaredBytes = this.declaredMemory.look(reading);
    this.laneRooms.look(reading, now, declaredBytes);

    const usage = { now, loopDelayMs, busy: enforced.budget.busy, peak, declaredBytes };
    // Observers are told what they would get beside the others.
    const allUsage = { ...usage, busy: usage.busy + observed.budget.busy, peak: peak + observed.budget.takePeak() };
    const changes = [this.#update(enforced, reading, usage), this.#update(observed, reading, allUsage)];

    // The timer comes first, since what follows starts tasks and calls listeners.
    const alert = this.#stirred || allUsage.busy > 0 || enforced.capacity.paused;
    this.#stirred = false;
    this.#schedule(now, alert ? LOOK_MS : DIVIDE_MS, alert);
    if (enforced.capacity.isFull || observed.capacity.isFull) this.#warnOfMemory(reading);
    if (changes.includes(true) || now - this.#dividedAt >= DIVIDE_MS) this.#visitLanes(now);

    runWakes();
    const atRest = enforced.capacity.isAtRest && observed.capacity.isAtRest;
    if (atRest && !this.#alert && !this.#hasWork && this.#pulsedAt === now) this.#sleep();
  }

  /** A forced collection is worth its cost only while an old figure holds work back. */
  #isHeldByMemory(peak: number): boolean {
    const { paused, scarce, slots } = this.#enforced.capacity;
    if (paused || (scarce === 'memory' && peak >= slots)) return true;
    return this.laneRooms.holdWorkBack || this.declaredMemory.holdsWorkBack;
  }

  /** Says whether the capacity changed. */
  #update({ inUse, capacity }: ProcessShares, reading: Reading, usage: Usage & Load): boolean {
    const { slots, paused } = capacity;
    if (inUse) capacity.look(reading, usage, this.#taskMs);
    return capacity.slots !== slots || capacity.paused !== paused;
  }

  #visitLanes(now: number): void {
    this.#dividedAt = now;
    const pulse = now - this.#pulsedAt >= PULSE_MS;
    const lanes = this.#lanes();
    const enforced = lanes.filter(({ mode }) => mode === 'enforce');
    if (enforced.length < lanes.length) this.#observed.divide(lanes, pulse);
    this.#enforced.divide(enforced, pulse);

    let [held, heldMs] = [0, 0];
    this.#hasWork = false;
    for (const lane of lanes) {
      held += lane.held;
      heldMs += lane.held * (lane.serviceMs || UNKNOWN_TASK_MS);
      this.#hasWork ||= lane.claim().backlog > 0;
    }
    if (held > 0) this.#taskMs = heldMs / held;
    if (!pulse) return;
    this.#pulsedAt = now;
    for (const lane of lanes) lane.pulse(now);
  }

  #warnOfMemory(reading: Reading): void {
    const message = `${describeMemory(reading)}, so enforce lanes hold back new work. If this recurs, give the process more memory or look for a leak.`;
    const evidence = { heap: reading.heap, memory: reading.memory ?? 0 };
    this.#events.warnSparingly({ code: 'FLYBALL_MEMORY_PAUSE', message, evidence });
  }

  #schedule(now: number, ms: number, alert: boolean): void {
    this.#unschedule();
    if (this.#closed) return;
    this.#alert = alert;
    this.#dueAt = now + ms;
    this.#cancel = this.#clock.after(ms, this.#onTimer, true);
  }

  #unschedule(): void {
    this.#cancel?.();
    [this.#cancel, this.#alert] = [undefined, false];
  }

  #sleep(): void {
    this.#unschedule();
    this.#sampler.rest();
  }
}
