import type { BoundBy, HeldBy } from '../../control/law.ts';
import type { Claim } from '../../control/shares.ts';
import type { Clock } from '../../resources/clock.ts';
import { Bounds } from './bounds.ts';
import type { Verdict } from '../outcomes/classify.ts';
import { MeanInFlight } from './mean-in-flight.ts';
import type { ErrorCode } from '../../support/errors.ts';
import type { Events, Explanation } from '../events.ts';
import type { Feeder } from '../feeder.ts';
import type { Governed, Governor } from '../process/governor.ts';
import { Holdup, type Refusal } from './holdup.ts';
import { Judge } from '../outcomes/judge.ts';
import type { LaneSettings, Mode } from './options.ts';
import { LaneStats } from './stats.ts';
import { LinkedList } from '../../support/linked-list.ts';
import { Pace } from './pace.ts';
import { Slot, type SlotOwner } from './slot.ts';
import type { LaneSnapshot } from '../snapshot.ts';
import { LawRunner } from './law-runner.ts';
import { Supply } from './supply.ts';
import { Watchdog } from './watchdog.ts';

/** What a controller lends each of its lanes. */
export interface LaneHost {
  readonly clock: Clock;
  readonly events: Events;
  readonly random: () => number;
  readonly governor: Governor;
  reportAnomaly(lane: string): void;
}

/** A named gate with a limit. Feeders reserve slots from it; it alone counts them. */
export class Lane implements SlotOwner, Governed {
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

  readonly #host: LaneHost;
  readonly #enforcing: boolean;
  readonly #running = new LinkedList<Slot>();
  /** A limiter forgets each slot that it releases, so those are used again; there are never more than were once out. */
  readonly #spare: Slot[] = [];
  readonly #stats = new LaneStats();
  readonly #steering: LawRunner | undefined;
  readonly #company: MeanInFlight | undefined;
  readonly #bounds: Bounds;
  readonly #pace: Pace;
  readonly #holdup: Holdup;
  readonly #supply: Supply | undefined;
  readonly #watchdog: Watchdog;
  #onClose: (() => void) | undefined;
  #told: { limit: number; boundBy?: BoundBy; reason?: string };

  constructor(name: string, settings: LaneSettings, feeder: Feeder, host: LaneHost, onClose: () => void) {
    const { clock, events, random, governor } = host;
    const { mode, concurrency: start, min, max, pool } = settings;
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

    const wall = (): number => clock.wall();
    const wake = (): void => this.wake();
    const fault = (code: ErrorCode, what: string) => (message: string) =>
      events.warnSparingly({
        code,
        lane: name,
        message: `The ${what} of "${name}" failed and was passed over: ${message}`,
      });
    const lawSettings = { start, min, max, observing: mode === 'observe', wall, random };
    this.judge = new Judge(settings.classify, clock, fault('FLYBALL_CLASSIFY_FAILED', 'classifier'));
    this.#steering =
      mode === 'fixed' ? undefined : new LawRunner(settings.law, lawSettings, fault('FLYBALL_LAW_FAILED', 'law'));
    this.#company = this.#steering && feeder.fetches ? new MeanInFlight() : undefined;
    const allotment = governor.sharesFor(mode);
    this.#bounds = new Bounds(settings, this.#steering, allotment);
    this.#pace = new Pace(settings.rate, clock, wake);
    this.#holdup = new Holdup(feeder, this.#bounds, this.#pace);
    this.#supply = allotment || pool ? new Supply(allotment?.budget, pool, wake) : undefined;
    this.#watchdog = new Watchdog(name, clock.now(), (warning) => events.warn(warning));
    if (allotment) this.#bounds.share = allotment.openShare(feeder.fetches);
    this.limit = this.#enforcing ? this.#bounds.adaptive : this.#bounds.fixed;
    this.#told = { limit: this.limit };
  }

  /** Handlers running. */
  get inFlight(): number {
    return this.#running.size;
  }

  get serviceMs(): number {
    return this.#stats.serviceMs;
  }

  /** A slot, or nothing; after nothing, `feeder.wake` is called when there may be one. */
  reserve(now: number = this.clock.now()): Slot | undefined {
    // A caller's first slot never waits on the process, since the tasks that fill the process may be waiting on it.
    return this.#reserve(this.limit, this.held === 0 && !this.feeder.fetches, now);
  }

  /** For work already fetched, while draining: a contracted target must not stretch the drain. */
  reserveToDrain(now: number = this.clock.now()): Slot | undefined {
    return this.#enforcing ? this.#reserve(Math.max(this.limit, this.#bounds.lifted), true, now) : this.reserve(now);
  }

  /** For a long poll of an idle queue. Such slots are few, and a refusal brings no wake. */
  reserveStandby(now: number = this.clock.now()): Slot | undefined {
    if (this.held >= this.limit || now < this.#pace.dueAt || this.#supply?.takeStandby() === false) return undefined;
    this.#pace.take(now);
    this.held++;
    const slot = new Slot(this);
    slot.standby = true;
    return slot;
  }

  /** The short way to release a slot and reserve it again, for a full lane that nothing else holds back. */
  passOn(slot: Slot, now: number): boolean {
    if (this.held !== this.limit || this.#pace.active || slot.running) return false;
    if (this.#enforcing && now > this.#host.governor.lateAt) return false;
    if (this.#supply !== undefined && this.#supply.isContended()) return false;
    this.#holdup.refusal = 'limit';
    slot.renew();
    return true;
  }

  /** False if a refusal was only to let the event loop turn, and `ahead` more calls would then get slots too. */
  shortOfSlots(ahead: number): boolean {
    return !this.#host.governor.isDeferred(this) || this.held + ahead >= this.limit;
  }

  /** The feeder no longer wants the slot that it was refused: no timer or place in line is kept for it. */
  withdraw(): void {
    this.#pace.stopWaiting();
    this.#pace.rest();
    this.#supply?.leave();
    this.#holdup.refusal = 'limit';
  }

  /** Tells the lane that a caller has to wait; `first` if no other does. */
  queued(now: number, first: boolean): void {
    if (first) this.#watchdog.progressAt = now;
    else if (this.#watchdog.isOverdue(now)) this.watch(now);
  }

  /** Forgets what the law has learned, as when a consumer's partitions change. */
  reset(reason: string): void {
    this.#steering?.reset(reason);
    this.#follow();
    this.wake();
  }

  /** Warns of a wedged handler or a stall. A `fixed` lane has no timer, so its feeder calls this when it can. */
  watch(now: number, certain = false): void {
    const blocked = !this.feeder.fetches && this.#holdup.refusal !== 'pace';
    const vitals = {
      now,
      serviceMs: this.serviceMs,
      oldestStartedAt: this.#running.first?.startedAt,
      blockedCallers: blocked ? this.feeder.waiting() : 0,
      onPool: this.#holdup.refusal === 'pool',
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
      ...this.#holdup.explain(now, this.#enforcing),
      advice: observing ? { limit: this.#bounds.adaptive, ...this.#holdup.explain(now, true) } : undefined,
      inFlight: this.inFlight,
      reserved: this.held - this.inFlight,
      waiting: this.feeder.waiting(),
      serviceMs,
      residenceMs,
      oldestSlotAgeMs: this.#oldestMs(now),
      outcomes: { ...outcomes },
      polls: this.feeder.polls?.(),
      pool: this.settings.pool?.snapshot(),
    };
  }

  // Called by the governor.

  get share(): number {
    return this.#bounds.share;
  }

  claim(): Claim {
    const backlog = this.held + this.feeder.waiting();
    // More slots are no use to a lane that waits on its pace or its pool.
    const usable = this.#holdup.refusal === 'pace' || this.#holdup.refusal === 'pool' ? this.held + 1 : backlog;
    return { wants: Math.min(this.#bounds.wanted, backlog, usable), backlog };
  }

  setShare(share: number): void {
    if (share === this.#bounds.share) return;
    const before = this.limit;
    this.#bounds.share = share;
    if (this.#bounds.adaptive !== this.#told.limit) this.#decide(this.#bounds.explainAdaptive());
    if (this.limit > before) this.wake();
  }

  pulse(now: number): void {
    const { inFlight, limit } = this;
    if (inFlight > 0 || this.feeder.waiting() > 0) {
      this.watch(now);
      const pulse = { now, inFlight, limit, heldBy: this.#heldBy(now), oldestMs: this.#oldestMs(now) };
      if (this.#steering?.pulse(pulse)) this.#follow();
      if (this.limit > limit) this.wake();
    }
    const explanation = this.#holdup.explain(now, true);
    if (explanation.boundBy !== this.#told.boundBy) this.#decide(explanation);
  }

  wake(now: number = this.clock.now()): void {
    this.feeder.wake(now);
    if (this.#pace.active && this.feeder.waiting() === 0) this.#pace.rest();
  }

  // Called by slots.

  started(slot: Slot, now: number): void {
    if (slot.standby) {
      this.#endStandby(slot);
      this.#pace.startedLate(now);
    }
    if (this.#company !== undefined) slot.areaAtStartMs = this.#company.advance(this.inFlight, now);
    this.#running.push(slot);
    this.#watchdog.progressAt = now;
    if (this.#steering !== undefined) this.#host.governor.stir(now);
  }

  answered(slot: Slot, verdict: Verdict, now: number): void {
    const { outcome, retryAfterMs = 0 } = verdict;
    const latencyMs = now - slot.startedAt;
    const residenceMs = now - slot.submittedAt;
    this.#stats.add(outcome, latencyMs, residenceMs);
    this.#watchdog.progressAt = now;
    if (this.events.listeners.task.length > 0) {
      this.events.emit('task', { lane: this.name, outcome, serviceMs: latencyMs, residenceMs });
    }
    const steering = this.#steering;
    if (steering === undefined || outcome === 'ignore') return;
    const { limit } = this;
    const inFlight = this.#company?.during(slot, this.inFlight, now) ?? this.inFlight;
    const heldBy = this.#heldBy(now);
    if (retryAfterMs > 0 && this.#enforcing) this.#pace.honour(verdict, now);
    if (steering.record({ now, inFlight, limit, heldBy, latencyMs, outcome, retryAfterMs })) this.#follow();
  }

  ended(slot: Slot, now: number): void {
    this.#company?.advance(this.inFlight, now);
    this.#running.remove(slot);
  }

  released(slot: Slot, now: number): void {
    if (slot.standby) this.#endStandby(slot);
    if (!slot.used) this.#pace.refund();
    const supply = this.#supply;
    const budgetsAgree = supply === undefined || supply.give();
    if (this.held === 0 || !budgetsAgree) this.#host.reportAnomaly(this.name);
    if (this.held > 0) this.held--;
    if (!this.feeder.fetches) this.#spare.push(slot);
    // Another lane's turn may run handlers, and so take time.
    if (supply?.serve()) this.wake();
    else this.wake(now);
  }

  #reserve(limit: number, mayOverdraw: boolean, now: number): Slot | undefined {
    if (this.held >= limit) return this.#refuse('limit');
    const { governor } = this.#host;
    if (this.#enforcing && now > governor.lateAt) {
      governor.defer(this);
      return undefined;
    }
    const pace = this.#pace;
    if (pace.active && !pace.allows(now)) {
      pace.wait(now);
      return this.#refuse('pace');
    }
    const short = this.#supply?.take(mayOverdraw);
    if (short !== undefined) {
      if (short === 'share') governor.stir(now);
      return this.#refuse(short);
    }
    if (pace.active) pace.take(now);
    this.#holdup.refusal = 'limit';
    this.held++;
    return this.#spare.pop()?.renew() ?? new Slot(this);
  }

  #refuse(refusal: Refusal): undefined {
    this.#holdup.refusal = refusal;
    return undefined;
  }

  #endStandby(slot: Slot): void {
    slot.standby = false;
    this.#supply?.endStandby();
  }

  #oldestMs(now: number): number {
    return now - (this.#running.first?.startedAt ?? now);
  }

  #heldBy(now: number): HeldBy {
    return this.#holdup.heldBy(now, this.#enforcing && this.limit < (this.#steering?.target ?? 0));
  }

  /** Takes up the law's latest advice. */
  #follow(): void {
    const steering = this.#steering;
    if (steering === undefined) return;
    if (this.#enforcing) this.#pace.follow(steering.advice);
    const moved = this.#bounds.adaptive !== this.#told.limit;
    const explanation = moved ? this.#bounds.explainAdaptive() : this.#holdup.explain(this.clock.now(), true);
    if (moved || explanation.reason !== this.#told.reason) this.#decide(explanation);
  }

  #decide(explanation: Explanation): void {
    const [from, to] = [this.limit, this.#bounds.adaptive];
    if (this.#enforcing) this.limit = to;
    this.#told = { limit: to, boundBy: explanation.boundBy, reason: explanation.reason };
    const at = this.clock.wall();
    this.events.emit('decision', { lane: this.name, from, to, ...explanation, applied: this.#enforcing, at });
  }
}
