import { AsyncResource } from 'node:async_hooks';
import type { BoundBy, Explanation, HeldBy, Outcome } from '../../laws/law.ts';
import type { Claim } from '../../capacity/shares.ts';
import type { Clock } from '../../support/clock.ts';
import { FlyballError } from '../../support/errors.ts';
import { LinkedList } from '../../support/linked-list.ts';
import type { Events, ShedReason } from '../events.ts';
import type { Feeder } from '../feeder.ts';
import { type GateOwner, type Ticket, TICKETS } from '../gates/gate.ts';
import { CapGate } from '../gates/cap-gate.ts';
import { MemoryGate } from '../gates/memory-gate.ts';
import { PAUSE_GATE } from '../gates/pause-gate.ts';
import { PoolGate } from '../gates/pool-gate.ts';
import { ProcessGate } from '../gates/process-gate.ts';
import type { Mode } from '../../support/mode.ts';
import type { FullVerdict, Result } from '../outcomes/classify.ts';
import { Judge } from '../outcomes/judge.ts';
import type { Governed } from '../../capacity/governor.ts';
import type { Cost } from '../quotas/quotas.ts';
import type { LaneSnapshot } from '../snapshot.ts';
import { runWakes, wake } from '../../support/wakes.ts';
import { type LawOwner, LawRunner } from './law-runner.ts';
import type { LaneHost, Membership } from './host.ts';
import { LaneMemory } from './memory.ts';
import { Limit } from './limit.ts';
import type { CapacityCap } from '../../capacity/capacity-cap.ts';
import { LaneGates } from './lane-gates.ts';
import type { LaneChanges, LaneSettings } from './options.ts';
import { Outage } from './outage.ts';
import { explainLane, snapshotLane } from './report.ts';
import { Slot, type SlotOwner } from './slot.ts';
import { LaneStats } from './stats.ts';
import { Watchdog } from './watchdog.ts';

const FAULT_CODES = { law: 'FLYBALL_LAW_FAILED', classifier: 'FLYBALL_CLASSIFY_FAILED' } as const;

/** Gives out slots while its limit and all its gates allow, and passes their outcomes to its law. */
export class Lane implements SlotOwner, GateOwner, LawOwner, Governed {
  readonly name: string;
  readonly mode: Mode;
  settings: LaneSettings;
  readonly feeder: Feeder;
  readonly clock: Clock;
  readonly events: Events;
  readonly random: () => number;
  readonly timeoutMs: number | undefined;
  readonly judge: Judge;
  readonly gates: LaneGates = new LaneGates(this);
  readonly law: LawRunner | undefined;
  readonly bounds: Limit;
  readonly stats = new LaneStats();
  readonly watchdog: Watchdog;
  /** Both are set for an `enforce` lane under a `maxCapacity`. */
  readonly cap: CapacityCap | undefined;
  readonly capGate: CapGate | undefined;
  /** The limit in force. */
  limit: number;
  /** Slots out: reserved, running or reporting. */
  held = 0;
  /** Handlers started so far. */
  starts = 0;
  /** Set while every task that ends is refused or overloaded. */
  outage: Outage | undefined = undefined;
  wakeIsDue = false;

  readonly #host: LaneHost;
  /** Set for the lane of one key. The parent answers to the process for all its keys, and counts their tasks. */
  readonly #parent: Lane | undefined;
  readonly #enforcing: boolean;
  readonly #running = new LinkedList<Slot>();
  #runningInKeys = 0;
  /** Fetched work has no caller, so it runs in the async context in which its lane was made. */
  readonly #context: AsyncResource | undefined;
  /** Nothing once it is closed. */
  #membership: Membership | undefined;
  #memory: LaneMemory | undefined = undefined;
  #told: { limit: number; settled: number; isPaced: boolean; boundBy?: BoundBy; reason?: string };

  constructor(name: string, membership: Membership, feeder: Feeder, host: LaneHost, parent?: Lane) {
    const { settings } = membership;
    const { clock, events, random, governor } = host;
    const { mode, pool } = settings;
    this.name = name;
    this.mode = mode;
    this.settings = settings;
    this.feeder = feeder;
    this.clock = clock;
    this.events = events;
    this.random = random;
    this.timeoutMs = settings.timeoutMs;
    this.#host = host;
    this.#parent = parent;
    this.#membership = membership;
    this.#enforcing = mode === 'enforce';
    this.#context = feeder.fetches ? new AsyncResource('flyball') : undefined;
    this.judge = new Judge(settings.classify, clock, (message) => this.reportFault('classifier', message));
    this.gates.shared = settings.shared?.limit.join(this, settings.shared.name);
    this.law = mode === 'fixed' ? undefined : new LawRunner(this);
    this.watchdog = new Watchdog(this, clock.now());

    const shares = governor.sharesFor(mode);
    this.bounds = new Limit(this, this.law, shares);
    if (shares && !parent) this.bounds.share = shares.openShare(feeder.fetches);
    this.limit = this.#enforcing ? this.bounds.adaptive : this.bounds.fixed;
    this.#told = { limit: this.limit, settled: this.limit, isPaced: false };

    this.cap = this.#enforcing ? governor.cap : undefined;
    this.capGate = parent?.capGate ?? (this.cap && new CapGate(this, this.cap));
    if (shares && !parent) this.gates.add((this.gates.process = new ProcessGate(this, governor, shares)));
    if (this.#enforcing) this.gates.memory = new MemoryGate(this, governor.declaredMemory, parent ?? this);
    if (this.capGate && !parent) this.gates.add(this.capGate);
    if (pool) this.gates.add(new PoolGate(this, pool));
    if (this.gates.shared) this.gates.add(this.gates.shared);
    this.gates.setQuotas(settings.quotas);
    this.#setPace();
  }

  /** Handlers running. */
  get inFlight(): number {
    return this.#running.size + this.#runningInKeys;
  }

  get memory(): LaneMemory {
    return (this.#memory ??= new LaneMemory(this));
  }

  get serviceMs(): number {
    return this.stats.serviceMs;
  }

  get oldestStartedAt(): number | undefined {
    return this.#running.first?.startedAt;
  }

  /** A slot, or nothing; after nothing, `feeder.wake` is called when there may be one. */
  reserve(now: number = this.clock.now(), ticket: Ticket = TICKETS.work): Slot | undefined {
    return this.#reserve(this.limit, ticket, now);
  }

  /** For work already fetched, while draining: a contracted target must not stretch the drain. */
  reserveToDrain(now: number = this.clock.now(), cost?: Cost): Slot | undefined {
    if (!this.#enforcing) return this.reserve(now, { purpose: 'work', cost });
    return this.#reserve(Math.max(this.limit, this.bounds.lifted), { purpose: 'drain', cost }, now);
  }

  /** For a long poll of an idle queue. Such slots are few, and a refusal brings no wake. */
  reserveStandby(now: number = this.clock.now()): Slot | undefined {
    return this.held < this.limit ? this.#reserve(this.limit, TICKETS.standby, now) : undefined;
  }

  /** The short way to release a slot and reserve it again, for a full lane that no gate holds back. */
  passOn(slot: Slot, now: number, ticket: Ticket = TICKETS.work): boolean {
    const { gates } = this;
    const isFree = this.held === this.limit && !slot.running && slot.gates === gates.all && gates.mayPassOn;
    if (!isFree || ticket.cost?.memoryBytes || this.#mustYield(now)) return false;
    gates.shut = undefined;
    slot.renew();
    slot.ticket = ticket;
    return true;
  }

  /** False if a refusal was only to let the event loop turn, and `ahead` more calls would then get slots too. */
  shortOfSlots(ahead: number): boolean {
    return !this.#host.governor.isDeferred(this) || this.held + ahead >= this.limit;
  }

  /** The feeder no longer wants the slot that it was refused: no timer or place in line is kept for it. */
  withdraw(): void {
    this.gates.withdraw();
    runWakes();
  }

  /** Has the feeder start what it can: at once, or after the wake under way. */
  wake(now?: number): void {
    wake(this, now);
  }

  runWake(now: number = this.clock.now()): void {
    const { feeder } = this;
    if (this.#context === undefined) feeder.wake(now);
    else this.#context.runInAsyncScope(() => feeder.wake(now));
    this.gates.afterWake();
  }

  pause(): void {
    this.gates.add(PAUSE_GATE);
  }

  resume(): void {
    this.gates.remove(PAUSE_GATE);
  }

  update(changes: LaneChanges): void {
    if (this.#membership === undefined) throw new FlyballError('FLYBALL_CLOSED', `Lane "${this.name}" is closed.`);
    const before = this.settings;
    const { concurrency, min, max } = (this.settings = this.#membership.update(changes));
    const hasNewStart = changes.concurrency !== undefined;
    // A law is told its range only when it is made.
    if (hasNewStart || min !== before.min || max !== before.max) {
      this.#host.governor.admit(this.mode, hasNewStart ? concurrency : min);
      const start = this.#enforcing && !hasNewStart ? this.bounds.wanted : concurrency;
      this.law?.restart(start, 'Its settings were updated, so it learns afresh from here.');
    }
    if (!this.#enforcing) this.limit = this.bounds.fixed;
    if (changes.quotas) this.gates.setQuotas(this.settings.quotas);
    this.follow();
    this.wake();
  }

  countShed(reason: ShedReason, calls: number): void {
    this.stats.addShed(reason, calls, this.clock.now());
    this.events.emit('shed', { lane: this.name, reason, calls });
    this.#parent?.countShed(reason, calls);
  }

  /** Forgets what the law has learned, as when a consumer's partitions change. */
  reset(reason: string): void {
    this.law?.restart(this.settings.concurrency, reason);
    this.follow();
    this.wake();
  }

  /** Warns of a wedged handler or a stall. A `fixed` lane has no timer, so its feeder calls this when it can. */
  watch(now: number): void {
    this.watchdog.check(now);
  }

  /** Aborts the signal of every running task. */
  abortRunning(reason: unknown): void {
    for (const slot of this.#running.toArray()) slot.abort(reason);
  }

  /** Leaves the controller and the pool. Slots still out keep their part of each budget until they are released. */
  close(): void {
    this.withdraw();
    this.#membership?.leave();
    this.#membership = undefined;
    this.gates.shared?.close();
  }

  snapshot(): LaneSnapshot {
    const now = this.clock.now();
    this.watch(now);
    return { ...snapshotLane(this, now), ...(this.gates.shared && { shared: this.gates.shared.snapshot() }) };
  }

  oldestMs(now: number): number {
    return now - (this.oldestStartedAt ?? now);
  }

  runningSince(time: number): number {
    let running = 0;
    for (let slot = this.#running.first; slot !== undefined && slot.startedAt <= time; slot = slot.next) running++;
    return running;
  }

  heldBy(now: number): HeldBy {
    if (this.feeder.waiting() === 0) return this.feeder.behindKeys?.() ? 'ordering' : 'demand';
    const isCapped = this.#enforcing && this.limit < (this.law?.target ?? 0);
    return this.gates.heldBy(now) ?? (isCapped ? 'other' : 'limit');
  }

  reportAnomaly(): void {
    this.#host.reportAnomaly(this.name);
  }

  reportFault(part: keyof typeof FAULT_CODES, fault: string): void {
    const message = `The ${part} of "${this.name}" failed and was passed over: ${fault}`;
    this.events.warnSparingly({ code: FAULT_CODES[part], lane: this.name, message });
  }

  // Called by the governor.

  get share(): number {
    return this.bounds.share;
  }

  claim(): Claim {
    const backlog = this.held + this.feeder.waiting();
    return { wants: Math.min(this.bounds.wanted, backlog, this.gates.usableSlots(this.held)), backlog };
  }

  setShare(share: number): void {
    if (share === this.bounds.share) return;
    const before = this.limit;
    this.bounds.share = share;
    if (this.bounds.adaptive !== this.#told.limit) this.#decide(this.bounds.explainAdaptive());
    if (this.limit > before) this.wake();
  }

  pulse(now: number): void {
    const { limit } = this;
    if (this.inFlight > 0 || this.feeder.waiting() > 0) {
      this.watch(now);
      if (this.law?.pulse(now)) this.follow();
      if (this.limit > limit) this.wake();
    }
    const explanation = explainLane(this, now, true);
    if (explanation.boundBy !== this.#told.boundBy) this.#decide(explanation);
  }

  // Called by slots. These run for every task, and `for…of` would make them too long for V8 to inline.

  started(slot: Slot, now: number): void {
    for (let i = 0; i < slot.gates.length; i++) slot.gates[i]!.started?.(slot.ticket, now);
    if (slot.ticket === TICKETS.standby) slot.ticket = TICKETS.work;
    this.law?.starting(slot, now);
    slot.serial = ++this.starts;
    this.#running.push(slot);
    if (this.#parent !== undefined) this.#parent.#runningInKeys++;
    this.watchdog.progressAt = now;
    if (this.law !== undefined) this.#host.governor.stir(now);
  }

  answered(slot: Slot, result: Result, verdict: FullVerdict, now: number): void {
    const { outcome, retryAfterMs = 0 } = verdict;
    this.#countTask(outcome, now - slot.startedAt, now - slot.submittedAt, now);
    for (let i = 0; i < slot.gates.length; i++) slot.gates[i]!.answered?.(slot, verdict, now);
    if (this.#enforcing) this.gates.hearQuotas(slot, verdict, now);
    if (outcome === 'ignore') return;
    if (outcome === 'success' || outcome === 'failure') this.outage = undefined;
    else {
      (this.outage ??= new Outage(now, this.stats.outcomes.success > 0)).add(result, verdict, now);
      this.watchdog.checkOutage(now);
    }
    const isAdvised = !verdict.unrelatedToLoad && this.law?.record(slot, outcome, retryAfterMs, now);
    if (retryAfterMs > 0 && (this.#enforcing || this.feeder.retries)) this.gates.honour(verdict, now);
    if (isAdvised) this.follow();
  }

  ended(slot: Slot, now: number): void {
    this.law?.ending(now);
    this.#running.remove(slot);
    if (this.#parent !== undefined) this.#parent.#runningInKeys--;
  }

  released(slot: Slot, now: number): void {
    if (this.held > 0) this.held--;
    else this.reportAnomaly();
    for (let i = 0; i < slot.gates.length; i++) slot.gates[i]!.giveBack?.(slot.ticket, slot.used, now);
    if (!this.feeder.fetches) slot.recycle();
    wake(this, now);
  }

  #countTask(outcome: Outcome, serviceMs: number, residenceMs: number, now: number): void {
    this.stats.add(outcome, serviceMs, residenceMs, now);
    this.watchdog.progressAt = now;
    if (this.events.listeners.task.length > 0) {
      this.events.emit('task', { lane: this.name, outcome, serviceMs, residenceMs });
    }
    if (this.#parent !== undefined) this.#parent.#countTask(outcome, serviceMs, residenceMs, now);
  }

  #reserve(limit: number, ticket: Ticket, now: number): Slot | undefined {
    const { gates } = this;
    if (this.held >= limit) return (gates.shut = undefined);
    if (this.#mustYield(now) && ticket !== TICKETS.standby) {
      this.#host.governor.defer(this);
      return undefined;
    }
    if (!gates.tryTake(ticket, now)) return undefined;
    this.held++;
    const slot = Slot.for(this);
    slot.ticket = ticket;
    slot.gates = gates.all;
    return slot;
  }

  /** Handlers that never wait would keep the governor's timer from reading the process. */
  #mustYield(now: number): boolean {
    return this.#enforcing && now > this.#host.governor.lateAt;
  }

  #setPace(): void {
    this.gates.setRates(this.settings.rate, (this.#enforcing ? this.law?.advice.perSecond : undefined) ?? Infinity);
  }

  /** Takes up the law's latest advice. */
  follow(): void {
    this.#setPace();
    if (this.law === undefined) return;
    const moved = this.bounds.adaptive !== this.#told.limit;
    const explanation = moved ? this.bounds.explainAdaptive() : explainLane(this, this.clock.now(), true);
    if (moved || explanation.reason !== this.#told.reason) this.#decide(explanation);
  }

  #decide(explanation: Explanation): void {
    const [from, to] = [this.limit, this.bounds.adaptive];
    if (this.#enforcing) this.limit = to;
    const settled = Math.min(this.bounds.settled, this.bounds.share);
    const isPaced = this.law?.advice.perSecond !== undefined;
    const told = this.#told;
    const routine = settled === told.settled && isPaced === told.isPaced && explanation.boundBy === told.boundBy;
    this.#told = { limit: to, settled, isPaced, boundBy: explanation.boundBy, reason: explanation.reason };
    const at = this.clock.wall();
    this.events.emit('decision', { lane: this.name, from, to, ...explanation, applied: this.#enforcing, routine, at });
  }
}
