import { AsyncResource } from 'node:async_hooks';
import type { ErrorCode } from '../../support/error-codes.ts';
import type { CapacityCap } from '../../capacity/capacity-cap.ts';
import type { Governed } from '../../capacity/governor.ts';
import type { SlotsWanted } from '../../capacity/shares.ts';
import type { Explanation, HeldBy } from '../../laws/law.ts';
import type { Clock } from '../../support/clock.ts';
import { FlyballError } from '../../support/errors.ts';
import { LinkedList } from '../../support/linked-list.ts';
import type { Mode } from '../../support/mode.ts';
import { runWakes, wake } from '../../support/wakes.ts';
import { type CompareOptions, type CompareResult, LaneComparison } from '../compare.ts';
import type { Events, ShedReason } from '../events.ts';
import type { Feeder } from '../feeder.ts';
import type { CapGate } from '../gates/cap-gate.ts';
import { type LaneView, TICKETS, type Ticket } from '../gates/gate.ts';
import { PAUSE_GATE } from '../gates/pause-gate.ts';
import { PoolGate } from '../gates/pool-gate.ts';
import { type FullVerdict, type Result, VERDICTS } from '../outcomes/classify.ts';
import { Judge } from '../outcomes/judge.ts';
import type { Cost } from '../quotas/quotas.ts';
import type { LaneSnapshot } from '../snapshot.ts';
import { hearAnswer } from './answers.ts';
import type { LaneHost, Membership } from './host.ts';
import { LaneGates } from './lane-gates.ts';
import type { LawRunner } from './law-runner.ts';
import { isUsersLaw } from './laws.ts';
import { Learning } from './learning.ts';
import { LimitBounds } from './limit-bounds.ts';
import { LimitControl } from './limit-control.ts';
import { LoopYield, SLICE_MS } from './loop-yield.ts';
import type { LaneChanges } from './changes.ts';
import type { LaneSettings } from './options.ts';
import type { Outage } from './outage.ts';
import { snapshotLane } from './report.ts';
import { Slot, type SlotOwner } from './slot.ts';
import { LaneStats } from './stats.ts';
import { TaskTiming } from './task-timing.ts';
import { Watchdog } from './watchdog.ts';

const FAULT_CODES = { law: 'FLYBALL_LAW_FAILED', classifier: 'FLYBALL_CLASSIFY_FAILED' } as const;

/** Gives out slots while its limit and all its gates allow, and counts them. */
export class Lane implements SlotOwner, LaneView, Governed {
  readonly name: string;
  settings: LaneSettings;
  readonly feeder: Feeder;
  readonly host: LaneHost;
  readonly clock: Clock;
  /** Set for the lane of one key. The parent answers to the process for all its keys, and counts their tasks. */
  readonly parent: Lane | undefined;
  readonly judge: Judge;
  readonly gates: LaneGates = new LaneGates(this);
  readonly bounds: LimitBounds = new LimitBounds(this);
  readonly stats = new LaneStats();
  readonly timing: TaskTiming;
  readonly watchdog: Watchdog;
  // The next four are set by `#control`.
  /** The limit in force. */
  limit = 0;
  isEnforcing = false;
  law: LawRunner | undefined = undefined;
  /** Set for an `enforce` lane under a `maxCapacity`. */
  capGate: CapGate | undefined = undefined;
  /** Slots out: reserved, running or reporting. */
  held = 0;
  /** Handlers started so far. */
  starts = 0;
  /** Set while every task that ends is refused or overloaded. */
  outage: Outage | undefined = undefined;
  comparing: LaneComparison | undefined = undefined;
  lastComparison: CompareResult | undefined = undefined;
  wakeIsDue = false;

  readonly #control: LimitControl;
  readonly #loop: LoopYield;
  readonly #running = new LinkedList<Slot>();
  #runningInKeys = 0;
  /** Fetched work has no caller, so it runs in the async context in which its lane was made. */
  readonly #context: AsyncResource | undefined;
  /** Nothing once it is closed. */
  #membership: Membership | undefined;
  #learning: Learning | undefined = undefined;

  constructor(name: string, membership: Membership, feeder: Feeder, host: LaneHost, parent?: Lane) {
    const { settings } = membership;
    const { clock } = host;
    this.name = name;
    this.settings = settings;
    this.feeder = feeder;
    this.host = host;
    this.clock = clock;
    this.parent = parent;
    this.timing = parent?.timing ?? new TaskTiming(this);
    // A user's law is promised every call. A timeout, or a place under a `maxCapacity`, costs far more than timing does.
    this.timing.timesAll ||= isUsersLaw(settings.law) || (settings.timeoutMs ?? host.governor.cap) !== undefined;
    this.#loop = parent ? parent.#loop : new LoopYield(clock, feeder.sliceMs ?? SLICE_MS);
    this.#membership = membership;
    this.#context = feeder.fetches ? new AsyncResource('flyball') : undefined;
    this.judge = new Judge(settings.classify, this);
    this.watchdog = new Watchdog(this, clock.now());
    this.gates.shared = settings.shared?.limit.join(this, settings.shared.name);
    this.#control = new LimitControl(this);
    if (settings.pool) this.gates.add(new PoolGate(this, settings.pool));
    if (this.gates.shared) this.gates.add(this.gates.shared);
    this.gates.setQuotas(settings.quotas);
    this.#control.setCeilings();
  }

  get mode(): Mode {
    return this.settings.mode;
  }

  get events(): Events {
    return this.host.events;
  }

  get random(): () => number {
    return this.host.random;
  }

  get cap(): CapacityCap | undefined {
    return this.capGate && this.host.governor.cap;
  }

  /** Handlers running. */
  get inFlight(): number {
    return this.#running.size + this.#runningInKeys;
  }

  get learning(): Learning {
    return (this.#learning ??= new Learning(this));
  }

  get oldestStartedAt(): number | undefined {
    return this.#running.first?.startedAt;
  }

  /** True while most tasks go untimed. */
  get isSparse(): boolean {
    return this.timing.isSparse && !this.gates.needTime && this.starts > 0;
  }

  /** The time for a call that has no deadline. */
  roughNow(): number {
    return this.isSparse ? this.timing.at : this.clock.now();
  }

  /** A slot, or nothing; after nothing, `feeder.wake` is called when there may be one. */
  reserve(now: number = this.clock.now(), ticket: Ticket = TICKETS.work): Slot | undefined {
    return this.#reserve(this.limit, ticket, now);
  }

  /** For work already fetched, while draining: a contracted target must not stretch the drain. */
  reserveToDrain(now: number = this.clock.now(), cost?: Cost): Slot | undefined {
    if (!this.isEnforcing) return this.reserve(now, { purpose: 'work', cost });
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
    return !this.#loop.isDeferred(this) || this.held + ahead >= this.limit;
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

  runWake(now: number = this.roughNow()): void {
    const { feeder } = this;
    this.gates.beforeWake();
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

  /** Throws if `update` would, and otherwise holds the new seat at the pool until what it returns is called. */
  rehearse(changes: LaneChanges): () => void {
    return this.#member().update(changes);
  }

  update(changes: LaneChanges): void {
    const membership = this.#member();
    membership.update(changes);
    this.comparing?.end('the lane was updated');
    this.#control.change(membership.settings, changes);
  }

  get comparable(): LaneSettings {
    return this.settings;
  }

  compare(options: CompareOptions): Promise<CompareResult> {
    this.#member();
    return new LaneComparison(this, options).done;
  }

  tryLimit(concurrency: number | undefined): void {
    if (concurrency === this.bounds.tried) return;
    this.bounds.tried = concurrency;
    this.refit();
  }

  refit(why?: Explanation): void {
    this.#control.refit(why);
  }

  countShed(reason: ShedReason, calls: number): void {
    this.stats.addShed(reason, calls, this.clock.now());
    this.events.emit('shed', { lane: this.name, reason, calls });
    this.parent?.countShed(reason, calls);
  }

  /** Forgets what the law has learned, as when a consumer's partitions change. */
  reset(reason: string): void {
    this.law?.restart(this.settings.concurrency, reason);
    this.follow();
    this.wake();
  }

  /** Takes up the law's latest advice. */
  follow(): void {
    this.#control.follow();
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
    this.comparing?.end('the lane was closed');
    for (const ceiling of this.gates.ceilings) ceiling.close();
    this.withdraw();
    this.#membership?.leave();
    this.#membership = undefined;
    this.gates.shared?.close();
    if (this.parent === undefined) this.#loop.close();
  }

  snapshot(): LaneSnapshot {
    const now = this.clock.now();
    this.watch(now);
    return snapshotLane(this, now);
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
    const isCapped = this.isEnforcing && this.limit < (this.law?.target ?? 0);
    return this.gates.heldBy(now) ?? (isCapped ? 'other' : 'limit');
  }

  reportAnomaly(): void {
    this.host.reportAnomaly(this.name);
  }

  reportFault(part: keyof typeof FAULT_CODES, fault: string): void {
    this.warn(FAULT_CODES[part], `The ${part} of "${this.name}" failed and was passed over: ${fault}`);
  }

  /** Once a minute at most for each code. */
  warn(code: ErrorCode, message: string): void {
    this.events.warnSparingly({ code, lane: this.name, message });
  }

  // Called by the governor.

  get share(): number {
    return this.bounds.share;
  }

  slotsWanted(): SlotsWanted {
    const backlog = this.held + this.feeder.waiting();
    return { wants: Math.min(this.bounds.wanted, backlog, this.gates.usableSlots(this.held)), backlog };
  }

  setShare(share: number): void {
    this.#control.setShare(share);
  }

  pulse(now: number): void {
    this.#control.pulse(now);
  }

  // Called by slots. These run for every task, and `for…of` would make them too long for V8 to inline.

  started(slot: Slot, now: number): void {
    for (let i = 0; i < slot.gates.length; i++) slot.gates[i]!.started?.(slot.ticket, now);
    if (slot.ticket === TICKETS.standby) slot.ticket = TICKETS.work;
    this.law?.starting(slot, now);
    slot.serial = ++this.starts;
    this.#running.push(slot);
    if (this.parent !== undefined) this.parent.#runningInKeys++;
    if (!slot.isTimed) return;
    this.watchdog.progressAt = now;
    if (this.law !== undefined) this.host.governor.started(now);
  }

  answered(slot: Slot, result: Result, verdict: FullVerdict, now: number): void {
    hearAnswer(this, slot, result, verdict, now);
  }

  ended(slot: Slot, now: number): void {
    this.law?.ending(now);
    this.#running.remove(slot);
    if (this.parent !== undefined) this.parent.#runningInKeys--;
  }

  endedUntimed(slot: Slot, now: number): void {
    this.stats.addUntimed();
    this.parent?.stats.addUntimed();
    for (let i = 0; i < slot.gates.length; i++) slot.gates[i]!.answered?.(slot, VERDICTS.success, now);
    this.outage = undefined;
    this.ended(slot, now);
  }

  released(slot: Slot, now: number): void {
    if (this.held > 0) this.held--;
    else this.reportAnomaly();
    for (let i = 0; i < slot.gates.length; i++) slot.gates[i]!.giveBack?.(slot.ticket, slot.used, now);
    if (!this.feeder.fetches) slot.recycle();
    if (this.feeder.fetches || this.feeder.waiting() > 0) wake(this, now);
    else runWakes();
  }

  #reserve(limit: number, ticket: Ticket, now: number): Slot | undefined {
    const { gates } = this;
    if (this.held >= limit) return (gates.shut = undefined);
    if (this.#mustYield(now) && ticket !== TICKETS.standby) {
      this.#loop.defer(this);
      return undefined;
    }
    if (!gates.tryTake(ticket, now)) return undefined;
    this.held++;
    const slot = Slot.for(this);
    slot.ticket = ticket;
    slot.gates = gates.all;
    return slot;
  }

  /** Under `enforce`, the governor's timer must get to read the process. */
  #mustYield(now: number): boolean {
    return (this.isEnforcing || this.feeder.sliceMs !== undefined) && this.#loop.isDue(now);
  }

  #member(): Membership {
    if (this.#membership === undefined) throw new FlyballError('FLYBALL_CLOSED', `Lane "${this.name}" is closed.`);
    return this.#membership;
  }
}
