import type { CapacitySettings } from '../control/capacity-settings.ts';
import { ProcessCapacity } from '../control/process-capacity.ts';
import type { Reading } from '../control/reading.ts';
import { type Claim, divideCapacity } from '../control/shares.ts';
import type { Clock } from '../resources/clock.ts';
import { Budget } from './budget.ts';
import type { Events, Explanation } from './events.ts';
import type { Gauge } from './gauge.ts';
import type { Mode } from './lane-options.ts';
import type { ProcessSnapshot } from './snapshot.ts';

/** A lane that is not `fixed`, as the governor sees it. */
export interface Governed {
  readonly mode: Mode;
  readonly feeder: { readonly fetches: boolean };
  readonly held: number;
  readonly serviceMs: number;
  claim(): Claim;
  setShare(share: number): void;
  pulse(now: number): void;
  wake(): void;
}

/** Memory can fill within one task's length, so it is read this often while tasks run. */
const LOOK_MS = 25;
/** A timer this late means that the event loop is not turning. */
const GRACE_MS = 5;
const DIVIDE_MS = 250;
const PULSE_MS = 1000;

const percent = (fraction: number): string => `${Math.round(100 * fraction)}%`;

/** Reads the process on a timer, sets its capacity and divides that between the lanes. It sleeps when they do. */
export class Governor {
  /** Past this time a look is overdue, and `enforce` lanes start nothing until the event loop has turned. */
  lateAt = Infinity;
  readonly #settings: CapacitySettings;
  readonly #clock: Clock;
  readonly #events: Events;
  readonly #gauge: Gauge;
  readonly #lanes: () => Governed[];
  readonly #capacity: ProcessCapacity;
  readonly #enforced: Budget;
  /** Counts the slots of `observe` lanes, and refuses none. */
  readonly #observed = new Budget(Infinity);
  #deferred = new Set<Governed>();
  #cancel: (() => void) | undefined = undefined;
  #dueAt = 0;
  #alert = false;
  #keepsAlive = false;
  #stirred = false;
  #short = false;
  #hasWork = false;
  #closed = false;
  #dividedAt = -Infinity;
  #pulsedAt = -Infinity;
  #taskMs = LOOK_MS;

  constructor(settings: CapacitySettings, clock: Clock, events: Events, gauge: Gauge, lanes: () => Governed[]) {
    this.#settings = settings;
    this.#clock = clock;
    this.#events = events;
    this.#gauge = gauge;
    this.#lanes = lanes;
    this.#capacity = new ProcessCapacity(settings);
    this.#enforced = new Budget(this.#capacity.slots);
  }

  get paused(): boolean {
    return this.#capacity.paused;
  }

  get memorySlots(): number {
    return this.paused ? 0 : this.#capacity.memorySlots;
  }

  budgetFor(mode: Mode): Budget | undefined {
    return { fixed: undefined, observe: this.#observed, enforce: this.#enforced }[mode];
  }

  /** Makes room for a new lane's first limit. */
  admit(concurrency: number): void {
    this.#capacity.allow(concurrency);
    this.#enforced.resize(this.#capacity.slots);
    if (this.#cancel === undefined) this.#look();
  }

  /** The share of a lane that gets all it wants. In a pause a limiter keeps one slot: a running task may wait on it. */
  openShare(fetches: boolean): number {
    if (this.paused) return fetches ? 0 : 1;
    return this.#settings.maxCapacity;
  }

  /** A task has started. */
  stir(now: number): void {
    this.#stirred = true;
    if (!this.#alert) this.#schedule(now, LOOK_MS, true);
  }

  /** A lane was refused a process slot. */
  noteShortage(now: number): void {
    this.#short = true;
    this.stir(now);
  }

  /** Wakes the lane after the overdue look. Work now waits on that timer, so it must keep the process alive. */
  defer(lane: Governed): void {
    this.#deferred.add(lane);
    if (this.#keepsAlive) return;
    this.#keepsAlive = true;
    const cancelLook = this.#cancel;
    const cancelHold = this.#clock.after(0, () => this.#look());
    this.#cancel = () => {
      cancelLook?.();
      cancelHold();
    };
  }

  isDeferred(lane: Governed): boolean {
    return this.#deferred.has(lane);
  }

  explain(share: number): Explanation {
    const { cpu, heap, memory = 0 } = this.#gauge.last ?? { cpu: 0, heap: 0 };
    const capacity = this.#capacity.slots;
    const evidence = { capacity, share: Math.min(share, capacity), cpu, heap, memory };
    const fullness = `Live heap is at ${percent(heap)} of its limit and resident memory at ${percent(memory)}`;
    if (this.paused) return { boundBy: 'memory', reason: `${fullness}, so new work is paused.`, evidence };
    const room = `room for ${capacity} tasks, ${evidence.share} of them in this lane`;
    const boundBy = this.#capacity.scarce ?? 'share';
    const reasons = {
      memory: `${fullness}, which leaves ${room}.`,
      cpu: `CPU is at ${percent(cpu)}, which leaves ${room}.`,
      share: `The process has ${room}.`,
    };
    return { boundBy, reason: reasons[boundBy], evidence };
  }

  snapshot(): ProcessSnapshot {
    const asleep = this.#cancel === undefined && !this.#closed && this.#gauge.last !== undefined;
    const reading = asleep ? this.#gauge.glance() : this.#gauge.last;
    const { slots: capacity, paused } = this.#capacity;
    return {
      capacity,
      used: this.#enforced.used,
      paused,
      cpu: reading?.cpu,
      heap: reading?.heap,
      memory: reading?.memory,
    };
  }

  close(): void {
    this.#closed = true;
    this.#unschedule();
    this.#gauge.rest();
  }

  #look(): void {
    const now = this.#clock.now();
    const loopDelayMs = this.#cancel === undefined ? 0 : Math.max(0, now - this.#dueAt);
    const capacity = this.#capacity;
    const [slotsBefore, pausedBefore] = [capacity.slots, capacity.paused];
    const busy = this.#enforced.busy + this.#observed.busy;
    const peak = this.#enforced.takePeak() + this.#observed.takePeak();
    // A forced collection is worth its cost only while an old figure holds work back.
    const reading = this.#gauge.read(capacity.paused || (capacity.scarce === 'memory' && peak >= capacity.slots));
    capacity.look(reading, { now, busy, peak, loopDelayMs }, this.#taskMs);

    // The timer comes first, since what follows starts tasks and calls listeners.
    const alert = this.#stirred || busy > 0 || capacity.paused;
    const divide = this.#short || capacity.slots !== slotsBefore || capacity.paused !== pausedBefore;
    [this.#stirred, this.#short] = [false, false];
    this.#schedule(now, alert ? LOOK_MS : DIVIDE_MS, alert);
    if (capacity.paused !== pausedBefore) this.#announcePause(reading);
    if (divide || now - this.#dividedAt >= DIVIDE_MS) this.#visitLanes(now);

    const deferred = this.#deferred;
    if (deferred.size > 0) this.#deferred = new Set();
    for (const lane of deferred) lane.wake();
    if (!this.#alert && !this.#hasWork && capacity.isAtRest && this.#pulsedAt === now) {
      this.#unschedule();
      this.#gauge.rest();
    }
  }

  #visitLanes(now: number): void {
    this.#dividedAt = now;
    const lanes = this.#lanes();
    const enforced = lanes.filter(({ mode }) => mode === 'enforce');
    // Observers are told what they would get beside the others, but take nothing from them.
    if (enforced.length < lanes.length) this.#divide(lanes, 'observe');
    const slots = this.#capacity.slots;
    if (slots < this.#enforced.size) this.#enforced.resize(slots);
    this.#divide(enforced, 'enforce');
    this.#enforced.resize(slots);

    let [held, heldMs] = [0, 0];
    this.#hasWork = false;
    for (const lane of lanes) {
      held += lane.held;
      // Until a task has finished, all that is known is that they take longer than this.
      heldMs += lane.held * (lane.serviceMs || PULSE_MS);
      this.#hasWork ||= lane.claim().backlog > 0;
    }
    if (held > 0) this.#taskMs = heldMs / held;
    if (now - this.#pulsedAt < PULSE_MS) return;
    this.#pulsedAt = now;
    for (const lane of lanes) lane.pulse(now);
  }

  #divide(lanes: readonly Governed[], mode: Mode): void {
    const active = lanes.map((lane) => ({ lane, ...lane.claim() })).filter(({ wants }) => wants > 0);
    const shares = divideCapacity(this.#capacity.slots, active);
    const cut = new Map<Governed, number>();
    active.forEach(({ lane, wants }, index) => {
      const share = shares[index] ?? wants;
      if (share < wants) cut.set(lane, share);
    });
    for (const lane of lanes) {
      if (lane.mode === mode) lane.setShare(Math.min(this.openShare(lane.feeder.fetches), cut.get(lane) ?? Infinity));
    }
  }

  #announcePause({ heap, memory = 0 }: Reading): void {
    if (!this.paused) return;
    const message = `Live heap is at ${percent(heap)} of its limit and resident memory at ${percent(memory)}, so enforce lanes pause new work. If this recurs, give the process more memory or look for a leak.`;
    this.#events.warnSparingly({ code: 'FLYBALL_MEMORY_PAUSE', message, evidence: { heap, memory } });
  }

  #schedule(now: number, ms: number, alert: boolean): void {
    this.#unschedule();
    if (this.#closed) return;
    this.#alert = alert;
    this.#dueAt = now + ms;
    if (alert) this.lateAt = this.#dueAt + GRACE_MS;
    this.#cancel = this.#clock.after(ms, () => this.#look(), true);
  }

  #unschedule(): void {
    this.#cancel?.();
    [this.#cancel, this.#alert, this.#keepsAlive, this.lateAt] = [undefined, false, false, Infinity];
  }
}
