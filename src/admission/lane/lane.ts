import { AsyncResource } from 'node:async_hooks';
import type { BoundBy, HeldBy } from '../../control/law.ts';
import type { Claim } from '../../control/shares.ts';
import type { Clock } from '../../resources/clock.ts';
import { LinkedList } from '../../support/linked-list.ts';
import type { Events, Explanation } from '../events.ts';
import type { Feeder } from '../feeder.ts';
import { EventLoopGate } from '../gates/event-loop-gate.ts';
import { type Gate, type GateOwner, TICKETS, type Ticket } from '../gates/gate.ts';
import { GateList } from '../gates/gate-list.ts';
import { PaceGate } from '../gates/pace-gate.ts';
import { PoolGate } from '../gates/pool-gate.ts';
import { ProcessGate } from '../gates/process-gate.ts';
import type { Mode } from '../mode.ts';
import type { Result, Verdict } from '../outcomes/classify.ts';
import { Judge } from '../outcomes/judge.ts';
import type { Governed, Governor } from '../process/governor.ts';
import type { LaneSnapshot } from '../snapshot.ts';
import { runWakes, wake } from '../wakes.ts';
import { type LawOwner, LawRunner } from './law-runner.ts';
import { Limit } from './limit.ts';
import type { LaneSettings } from './options.ts';
import { Outage } from './outage.ts';
import { Slot, type SlotOwner } from './slot.ts';
import { LaneStats } from './stats.ts';
import { Watchdog } from './watchdog.ts';

/** What a controller lends each of its lanes. */
export interface LaneHost {
  readonly clock: Clock;
  readonly events: Events;
  readonly random: () => number;
  readonly governor: Governor;
  reportAnomaly(lane: string): void;
}

const NO_DEMAND: Explanation = { boundBy: 'demand', reason: 'No work is waiting.', evidence: {} };

const BEHIND_KEYS: Explanation = {
  boundBy: 'ordering',
  reason: 'Work is waiting, but behind keys that are busy; a higher limit would not help.',
  evidence: {},
};

const FAULT_CODES = { law: 'FLYBALL_LAW_FAILED', classifier: 'FLYBALL_CLASSIFY_FAILED' } as const;

/** Gives out slots while its limit and all its gates allow, and passes their outcomes to its law. */
export class Lane implements SlotOwner, GateOwner, LawOwner, Governed {
  readonly name: string;
  readonly mode: Mode;
  readonly settings: LaneSettings;
  readonly feeder: Feeder;
  readonly clock: Clock;
  readonly events: Events;
  readonly random: () => number;
  readonly timeoutMs: number | undefined;
  readonly judge: Judge;
  /** The limit in force. */
  limit: number;
  /** Slots out: reserved, running or reporting. */
  held = 0;
  /** Set while every task that ends is refused or overloaded. */
  outage: Outage | undefined = undefined;
  wakeIsDue = false;

  readonly #host: LaneHost;
  readonly #enforcing: boolean;
  readonly #running = new LinkedList<Slot>();
  /** A limiter forgets each slot that it releases, so those are used again; there are never more than were once out. */
  readonly #spare: Slot[] = [];
  readonly #stats = new LaneStats();
  readonly #law: LawRunner | undefined;
  readonly #limit: Limit;
  readonly #watchdog: Watchdog;
  /** Fetched work has no caller, so it runs in the async context in which its lane was made. */
  readonly #context: AsyncResource | undefined;
  #gates = GateList.EMPTY;
  /** The gate that last refused a slot; nothing if the limit did, or if none has since the last slot was given. */
  #shutGate: Gate | undefined = undefined;
  /** Made when something first spaces starts. */
  #pace: PaceGate | undefined = undefined;
  #onClose: (() => void) | undefined;
  #told: { limit: number; boundBy?: BoundBy; reason?: string };

  constructor(name: string, settings: LaneSettings, feeder: Feeder, host: LaneHost, onClose: () => void) {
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
    this.#onClose = onClose;
    this.#enforcing = mode === 'enforce';
    this.#context = feeder.fetches ? new AsyncResource('flyball') : undefined;
    this.judge = new Judge(settings.classify, clock, (message) => this.reportFault('classifier', message));
    this.#law = mode === 'fixed' ? undefined : new LawRunner(this);
    this.#watchdog = new Watchdog(name, clock.now(), (warning) => events.warn(warning));

    const shares = governor.sharesFor(mode);
    this.#limit = new Limit(settings, this.#law, shares);
    if (shares) this.#limit.share = shares.openShare(feeder.fetches);
    this.limit = this.#enforcing ? this.#limit.adaptive : this.#limit.fixed;
    this.#told = { limit: this.limit };

    if (this.#enforcing) this.addGate(new EventLoopGate(this, governor));
    if (shares) this.addGate(new ProcessGate(this, governor, shares));
    if (pool) this.addGate(new PoolGate(this, pool));
    this.#setPace();
  }

  /** Handlers running. */
  get inFlight(): number {
    return this.#running.size;
  }

  get serviceMs(): number {
    return this.#stats.serviceMs;
  }

  /** It applies to the slots reserved from now on. */
  addGate(gate: Gate): void {
    this.#gates = this.#gates.with(gate);
  }

  removeGate(gate: Gate): void {
    this.#gates = this.#gates.without(gate);
    if (this.#shutGate === gate) this.#shutGate = undefined;
    gate.withdraw?.();
    this.wake();
  }

  /** A slot, or nothing; after nothing, `feeder.wake` is called when there may be one. */
  reserve(now: number = this.clock.now(), ticket: Ticket = TICKETS.work): Slot | undefined {
    return this.#reserve(this.limit, ticket, now);
  }

  /** For work already fetched, while draining: a contracted target must not stretch the drain. */
  reserveToDrain(now: number = this.clock.now()): Slot | undefined {
    if (!this.#enforcing) return this.reserve(now);
    return this.#reserve(Math.max(this.limit, this.#limit.lifted), TICKETS.drain, now);
  }

  /** For a long poll of an idle queue. Such slots are few, and a refusal brings no wake. */
  reserveStandby(now: number = this.clock.now()): Slot | undefined {
    const isOpen = this.held < this.limit && this.#gates.tryTake(TICKETS.standby, now) === undefined;
    return isOpen ? this.#giveSlot(TICKETS.standby) : undefined;
  }

  /** False if a refusal was only to let the event loop turn, and `ahead` more calls would then get slots too. */
  shortOfSlots(ahead: number): boolean {
    return !this.#host.governor.isDeferred(this) || this.held + ahead >= this.limit;
  }

  /** The feeder no longer wants the slot that it was refused: no timer or place in line is kept for it. */
  withdraw(): void {
    for (const gate of this.#gates.all) gate.withdraw?.();
    this.#shutGate = undefined;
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
    this.#gates.afterWake();
  }

  /** Tells the lane that a caller has to wait; `first` if no other does. */
  queued(now: number, first: boolean): void {
    if (first) this.#watchdog.progressAt = now;
    else if (this.#watchdog.isOverdue(now)) this.watch(now);
  }

  /** Forgets what the law has learned, as when a consumer's partitions change. */
  reset(reason: string): void {
    this.#law?.restart(this.settings.concurrency, reason);
    this.#follow();
    this.wake();
  }

  /** Warns of a wedged handler or a stall. A `fixed` lane has no timer, so its feeder calls this when it can. */
  watch(now: number, certain = false): void {
    const blocked = !this.feeder.fetches && this.#shutGate?.kind !== 'time';
    const vitals = {
      now,
      serviceMs: this.serviceMs,
      oldestStartedAt: this.#running.first?.startedAt,
      blockedCallers: blocked ? this.feeder.waiting() : 0,
      onPool: this.#shutGate instanceof PoolGate,
    };
    this.#watchdog.check(vitals, certain);
  }

  /** Aborts the signal of every running task. */
  abortRunning(reason: unknown): void {
    for (const slot of this.#running.toArray()) slot.abort(reason);
  }

  /** Leaves the controller and the pool. Slots still out keep their part of each budget until they are released. */
  close(): void {
    this.withdraw();
    this.#onClose?.();
    this.#onClose = undefined;
  }

  snapshot(): LaneSnapshot {
    const now = this.clock.now();
    this.watch(now);
    const { serviceMs, residenceMs, outcomes } = this.#stats;
    const observing = this.mode === 'observe';
    return {
      name: this.name,
      mode: this.mode,
      limit: this.limit,
      ...this.#explain(now, this.#enforcing),
      advice: observing ? { limit: this.#limit.adaptive, ...this.#explain(now, true) } : undefined,
      inFlight: this.inFlight,
      reserved: this.held - this.inFlight,
      waiting: this.feeder.waiting(),
      serviceMs,
      residenceMs,
      oldestSlotAgeMs: this.oldestMs(now),
      outcomes: { ...outcomes },
      polls: this.feeder.polls?.(),
      pool: this.settings.pool?.snapshot(),
    };
  }

  oldestMs(now: number): number {
    return now - (this.#running.first?.startedAt ?? now);
  }

  heldBy(now: number): HeldBy {
    if (this.feeder.waiting() === 0) return this.feeder.behindKeys?.() ? 'ordering' : 'demand';
    if (this.#shutGate !== undefined) return this.#shutGate.heldBy?.(now) ?? 'other';
    return this.#enforcing && this.limit < (this.#law?.target ?? 0) ? 'other' : 'limit';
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
    return this.#limit.share;
  }

  claim(): Claim {
    const backlog = this.held + this.feeder.waiting();
    // More of the process's slots are no use to a lane that waits on something else.
    const usable = (this.#shutGate?.kind ?? 'process') === 'process' ? backlog : this.held + 1;
    return { wants: Math.min(this.#limit.wanted, backlog, usable), backlog };
  }

  setShare(share: number): void {
    if (share === this.#limit.share) return;
    const before = this.limit;
    this.#limit.share = share;
    if (this.#limit.adaptive !== this.#told.limit) this.#decide(this.#limit.explainAdaptive());
    if (this.limit > before) this.wake();
  }

  pulse(now: number): void {
    const { limit } = this;
    if (this.inFlight > 0 || this.feeder.waiting() > 0) {
      this.watch(now);
      if (this.#law?.pulse(now)) this.#follow();
      if (this.limit > limit) this.wake();
    }
    const explanation = this.#explain(now, true);
    if (explanation.boundBy !== this.#told.boundBy) this.#decide(explanation);
  }

  // Called by slots.

  started(slot: Slot, now: number): void {
    for (const gate of slot.gates.all) gate.started?.(slot.ticket, now);
    if (slot.ticket === TICKETS.standby) slot.ticket = TICKETS.work;
    this.#law?.starting(slot, now);
    this.#running.push(slot);
    this.#watchdog.progressAt = now;
    if (this.#law !== undefined) this.#host.governor.stir(now);
  }

  answered(slot: Slot, result: Result, verdict: Verdict, now: number): void {
    const { outcome, retryAfterMs = 0 } = verdict;
    const serviceMs = now - slot.startedAt;
    const residenceMs = now - slot.submittedAt;
    this.#stats.add(outcome, serviceMs, residenceMs);
    this.#watchdog.progressAt = now;
    if (this.events.listeners.task.length > 0) {
      this.events.emit('task', { lane: this.name, outcome, serviceMs, residenceMs });
    }
    for (const gate of slot.gates.all) gate.answered?.(slot.ticket, verdict, now);
    if (outcome === 'ignore') return;
    if (outcome === 'success' || outcome === 'failure') this.outage = undefined;
    else (this.outage ??= new Outage(now)).add(result, verdict, now);
    const isAdvised = !verdict.unrelatedToLoad && this.#law?.record(slot, outcome, retryAfterMs, now);
    if (retryAfterMs > 0 && this.#enforcing) this.#paceGate().honour(verdict, now);
    if (isAdvised) this.#follow();
  }

  ended(slot: Slot, now: number): void {
    this.#law?.ending(now);
    this.#running.remove(slot);
  }

  released(slot: Slot, now: number): void {
    for (const gate of slot.gates.all) gate.giveBack?.(slot.ticket, slot.used, now);
    if (this.held > 0) this.held--;
    else this.reportAnomaly();
    if (!this.feeder.fetches) this.#spare.push(slot);
    wake(this, now);
  }

  #reserve(limit: number, ticket: Ticket, now: number): Slot | undefined {
    if (this.held >= limit) {
      this.#shutGate = undefined;
      return undefined;
    }
    const shut = this.#gates.tryTake(ticket, now);
    if (shut?.kind !== 'loop') this.#shutGate = shut;
    return shut === undefined ? this.#giveSlot(ticket) : undefined;
  }

  #giveSlot(ticket: Ticket): Slot {
    this.held++;
    const slot = this.#spare.pop()?.renew() ?? new Slot(this);
    slot.ticket = ticket;
    slot.gates = this.#gates;
    return slot;
  }

  #paceGate(): PaceGate {
    if (this.#pace === undefined) this.addGate((this.#pace = new PaceGate(this)));
    return this.#pace;
  }

  #setPace(): void {
    const { rate } = this.settings;
    const advised = (this.#enforcing ? this.#law?.advice.perSecond : undefined) ?? Infinity;
    if (this.#pace !== undefined || Math.min(rate, advised) < Infinity) this.#paceGate().setRates(rate, advised);
  }

  /** What keeps the next task from starting, which need not be what sets the limit. */
  #explain(now: number, adaptive: boolean): Explanation {
    const limit = this.#limit;
    const fullMemory = adaptive ? limit.explainFullMemory() : undefined;
    if (fullMemory) return fullMemory;
    if (this.feeder.waiting() === 0) return this.feeder.behindKeys?.() ? BEHIND_KEYS : NO_DEMAND;
    const byGate = this.#shutGate?.explain(now) ?? this.#pace?.explainHold(now);
    return byGate ?? (adaptive ? limit.explainAdaptive() : limit.explainFixed());
  }

  /** Takes up the law's latest advice. */
  #follow(): void {
    if (this.#law === undefined) return;
    this.#setPace();
    const moved = this.#limit.adaptive !== this.#told.limit;
    const explanation = moved ? this.#limit.explainAdaptive() : this.#explain(this.clock.now(), true);
    if (moved || explanation.reason !== this.#told.reason) this.#decide(explanation);
  }

  #decide(explanation: Explanation): void {
    const [from, to] = [this.limit, this.#limit.adaptive];
    if (this.#enforcing) this.limit = to;
    this.#told = { limit: to, boundBy: explanation.boundBy, reason: explanation.reason };
    const at = this.clock.wall();
    this.events.emit('decision', { lane: this.name, from, to, ...explanation, applied: this.#enforcing, at });
  }
}
