import type { CapacitySettings } from './capacity-settings.ts';
import type { Usage } from './cpu-capacity.ts';
import { LOOK_MS, type Reading } from './readings/reading.ts';
import type { Clock } from '../support/clock.ts';
import { ProcessShares, describeMemory, type Sharer } from './process-shares.ts';
import { inNoContext } from '../support/no-context.ts';
import type { CapacityCap } from './capacity-cap.ts';
import type { DeclaredBytes } from './memory/declared.ts';
import type { ProcessMonitor, WatchingController } from './monitor.ts';
import { Timer } from '../support/timer.ts';
import { runWakes } from '../support/wakes.ts';
import type { Warnings } from '../support/notice.ts';
import type { Mode } from '../support/mode.ts';
import type { ProcessSnapshot } from './snapshot.ts';

/** A lane that is not `fixed`, as the governor sees it. */
export interface Governed extends Sharer {
  pulse(now: number): void;
}

const DIVIDE_MS = 250;
const PULSE_MS = 1000;

/** Reads the process on a timer, and has its capacity set and divided. It sleeps when the lanes do. */
export class Governor {
  /** Set if the user gave a `maxCapacity`. */
  readonly cap: CapacityCap | undefined;
  readonly declaredMemory: DeclaredBytes;
  readonly #clock: Clock;
  readonly #monitor: ProcessMonitor;
  readonly #watcher: WatchingController;
  readonly #timer: Timer;
  readonly #lanes: () => Governed[];
  readonly #enforced: ProcessShares;
  readonly #observed: ProcessShares;
  #isAwake = false;
  #dueAt = 0;
  #alert = false;
  #stirred = false;
  #hasWork = false;
  /** One note serves for an end and the start after it. */
  #hasJustEnded = false;
  #closed = false;
  #dividedAt = -Infinity;
  #pulsedAt = -Infinity;

  constructor(
    settings: CapacitySettings,
    clock: Clock,
    events: Warnings,
    monitor: ProcessMonitor,
    lanes: () => Governed[],
    cap: CapacityCap | undefined,
  ) {
    this.cap = cap;
    this.declaredMemory = monitor.ledgers.enforce.declared;
    this.#clock = clock;
    this.#monitor = monitor;
    this.#watcher = { settings, events };
    this.#timer = new Timer(clock, () => inNoContext(() => this.#look()), true);
    this.#lanes = lanes;
    this.#enforced = new ProcessShares('enforce', settings, monitor.ledgers.enforce);
    this.#observed = new ProcessShares('observe', settings, monitor.ledgers.observe);
  }

  sharesFor(mode: Mode): ProcessShares | undefined {
    if (mode === 'fixed') return undefined;
    return mode === 'enforce' ? this.#enforced : this.#observed;
  }

  /** A lane is opening. */
  admit(mode: Mode, concurrency: number): void {
    const shares = this.sharesFor(mode);
    shares?.admit(concurrency);
    if (shares && !this.#isAwake) this.#look();
  }

  /** Refusals are not noted, since they would use up the notes that are allowed between two looks. */
  started(now: number): void {
    if (!this.#hasJustEnded) this.#monitor.note(now);
    this.#hasJustEnded = false;
    this.stir(now);
  }

  /** A task has ended, and no other takes its slot at once. What it allocated last would otherwise go unnoted. */
  ended(now: number): void {
    this.#monitor.note(now);
    this.#hasJustEnded = true;
  }

  /** A task has started, or has been refused a process slot. */
  stir(now: number): void {
    this.#stirred = true;
    if (!this.#alert) this.#schedule(now, LOOK_MS, true);
  }

  snapshot(): ProcessSnapshot {
    const inUse = this.#enforced.inUse || this.#observed.inUse;
    const reading = this.#isAwake || this.#closed ? this.#monitor.last : inUse && this.#monitor.glance(this.#watcher);
    const { cpu, heap, memory }: Partial<Reading> = (inUse && reading) || {};
    const { slots: capacity, paused } = (this.#enforced.inUse ? this.#enforced : this.#observed).capacity;
    return { capacity, used: this.#enforced.budget.used, paused, cpu, heap, memory };
  }

  close(): void {
    this.#closed = true;
    this.#sleep();
  }

  #look(): void {
    const now = this.#clock.now();
    const loopDelayMs = this.#isAwake ? Math.max(0, now - this.#dueAt) : 0;
    const [enforced, observed] = [this.#enforced, this.#observed];
    const peak = enforced.budget.takePeak();
    const reading = this.#monitor.look(this.#watcher, now, enforced.capacity.isFull);

    const usage = { now, loopDelayMs, busy: enforced.budget.busy, peak };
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

  /** Says whether the capacity changed. */
  #update({ inUse, capacity }: ProcessShares, reading: Reading, usage: Usage): boolean {
    const { slots, paused } = capacity;
    if (inUse) capacity.look(reading, usage);
    return capacity.slots !== slots || capacity.paused !== paused;
  }

  #visitLanes(now: number): void {
    this.#dividedAt = now;
    const pulse = now - this.#pulsedAt >= PULSE_MS;
    const lanes = this.#lanes();
    const enforced = lanes.filter(({ mode }) => mode === 'enforce');
    if (enforced.length < lanes.length) this.#observed.divide(lanes, pulse);
    this.#enforced.divide(enforced, pulse);

    this.#hasWork = lanes.some((lane) => lane.slotsWanted().backlog > 0);
    if (!pulse) return;
    this.#pulsedAt = now;
    for (const lane of lanes) lane.pulse(now);
  }

  #warnOfMemory(reading: Reading): void {
    const message = `${describeMemory(reading)}, so enforce lanes hold back new work. If this recurs, give the process more memory or look for a leak.`;
    const evidence = { heap: reading.heap, memory: reading.memory ?? 0 };
    this.#watcher.events.warnSparingly({ code: 'FLYBALL_MEMORY_PAUSE', message, evidence });
  }

  #schedule(now: number, ms: number, alert: boolean): void {
    if (this.#closed) return;
    this.#alert = alert;
    this.#dueAt = now + ms;
    this.#isAwake = true;
    this.#timer.set(ms);
  }

  #sleep(): void {
    this.#timer.clear();
    this.#isAwake = this.#alert = false;
    this.#monitor.leave(this.#watcher);
  }
}
