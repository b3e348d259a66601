import {
  Attempts,
  type Drain,
  type Lane,
  type Rank,
  type Result,
  type Slot,
  type Verdict,
  WaitQueue,
} from '../../core/index.ts';
import { onBeforeExit } from '../../support/before-exit.ts';
import { systemClock } from '../../support/clock.ts';
import { FlyballError } from '../../support/errors.ts';
import { Timetable } from '../../support/timetable.ts';
import type { Call } from './call.ts';
import type { CallPolicy, RunOptions } from './options.ts';
import type { OutageGuard } from './outage-guard.ts';
import { planRetry } from './retry.ts';
import { SetAside } from './set-aside.ts';
import { queueFull, waitTooLong, wouldWaitTooLong } from './shedding.ts';

/** The dispatcher, as its waiting calls see it. */
interface Owner {
  readonly lane: Lane;
  readonly policy: CallPolicy;
  readonly outageGuard: OutageGuard | undefined;
  readonly accepted: { readonly drain: Drain };
  settle(call: Call, result: Result): void;
}

/** A dispatcher's calls that are not running: in the queue, set aside for a route's quota, or between two attempts. */
export class WaitingCalls {
  /** Bounded by `maxWaiting`, if given: each entry is a promise that its caller chose to make. */
  readonly queue = new WaitQueue<Call>();
  /** A trial call that waits for its turn at something shared. */
  trial: Call | undefined = undefined;
  readonly #owner: Owner;
  readonly #lane: Lane;
  #aside: SetAside | undefined = undefined;
  #deadlines: Timetable<Call> | undefined = undefined;
  #attempts: Attempts<Call> | undefined = undefined;
  /** Calls in the queue that may not be shed. */
  #exempt = 0;
  #backlogSince = 0;
  #stopWatchingExit: (() => void) | undefined = undefined;

  constructor(owner: Owner) {
    this.#owner = owner;
    this.#lane = owner.lane;
  }

  /** Those that wait for a slot. */
  get size(): number {
    return this.queue.size + (this.#aside?.size ?? 0);
  }

  get retrying(): number {
    return this.#attempts?.size ?? 0;
  }

  has(call: Call): boolean {
    return call.line !== undefined || this.#attempts?.has(call) === true;
  }

  /** The error for a call that may not wait. A full queue may shed another call in its place. */
  refusal(call: Call, options: RunOptions): FlyballError | undefined {
    const { queue } = this;
    const lane = this.#lane;
    const now = call.submittedAt;
    const { policy } = this.#owner;
    const { maxWaitMs = policy.maxWaitMs } = options;
    if (maxWaitMs < Infinity) {
      const backlogMs = queue.size > 0 ? now - this.#backlogSince : -1;
      if (wouldWaitTooLong(lane, queue.leastAhead(options), maxWaitMs, backlogMs, now)) return waitTooLong(lane, now);
    }
    const room = policy.maxWaiting - (this.#aside?.size ?? 0);
    if (queue.size < room || !call.mayBeShed || !lane.shortOfSlots(queue.size - room)) return undefined;
    const displaced = queue.displacedBy(options);
    if (displaced?.mayBeShed === false && queue.size - this.#exempt < room) return undefined;
    const error = queueFull(lane, policy.maxWaiting, now);
    if (!displaced?.mayBeShed) return error;
    this.#remove(displaced, false);
    this.#owner.settle(displaced, { ok: false, error });
    return undefined;
  }

  add(call: Call, options: RunOptions, now: number): void {
    this.#enqueue(call, options, undefined, this.#deadline(options.maxWaitMs, now), now);
  }

  /** Starts as many as the lane gives slots for. */
  serve(now: number): void {
    if (this.#aside !== undefined) for (const queue of this.#aside.queues.values()) this.#serve(queue, now);
    this.#serve(this.queue, now);
  }

  /** Starts the first call in a slot that has just finished, if the lane allows that. */
  takeOver(slot: Slot, now: number): boolean {
    this.#deadlines?.serveOverdue(now);
    const next = this.queue.first;
    if (
      next === undefined ||
      this.#owner.accepted.drain.isOutOfTime ||
      !this.#lane.passOn(slot, now, next.tracking?.ticket)
    )
      return false;
    this.#start(next, slot, now);
    return true;
  }

  /** Keeps a call for another attempt, if `retry` allows one. */
  tryAgain(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): boolean {
    const { retry } = this.#owner.policy;
    const { tries } = call.track();
    const dueAt = retry && tries && planRetry(retry, tries, result, verdict, slot, now, this.#lane.random);
    if (dueAt === undefined) return false;
    this.#attempts ??= new Attempts(this.#lane.clock, (due, at) => this.#requeue(due, at));
    this.#attempts.add(call, dueAt, now, slot);
    // A handler that has timed out may never end, and its caller must hear all the same.
    if (slot.running) this.#setDeadline(call, Math.min(tries!.endAt, dueAt + retry!.maxMs), now);
    return true;
  }

  /** Settles one of them. */
  end(call: Call, result: Result): void {
    this.#remove(call, false);
    this.#owner.settle(call, result);
    if (this.#lane.feeder.waiting() === 0) this.#lane.withdraw();
  }

  /** One at a time and with one error, so that memory falls as it goes. */
  rejectAll(error: FlyballError): void {
    const result = { ok: false, error } as const;
    for (const call of this.#attempts?.items() ?? []) this.end(call, result);
    for (const call of this.#aside?.calls() ?? []) this.end(call, result);
    while (this.queue.first !== undefined) this.end(this.queue.first, result);
  }

  /** None is left. */
  close(): void {
    this.#stopWatchingExit?.();
  }

  #serve(queue: WaitQueue<Call>, now: number): void {
    if (queue.size === 0 || this.#owner.accepted.drain.isOutOfTime) return;
    const lane = this.#lane;
    for (let time = now; ; time = lane.roughNow()) {
      this.#deadlines?.serveOverdue(time);
      const call = queue.first;
      if (call === undefined) return;
      const slot = lane.reserve(time, call.tracking?.ticket);
      if (slot === undefined) {
        if (this.#setAside(call, queue, time)) continue;
        // The quota may have been lowered since the call came.
        const error = lane.gates.quotas?.errorFor(call.tracking?.ticket?.cost);
        if (error === undefined) return;
        this.end(call, { ok: false, error });
        continue;
      }
      this.#start(call, slot, time);
      // The handler's first part has just run, and may have taken long, so another start needs a new reading.
      if (queue.size === 0 || lane.held >= lane.limit) return;
    }
  }

  #start(call: Call, slot: Slot, now: number): void {
    this.#remove(call, true);
    // oxlint-disable-next-line typescript/unbound-method -- it is called on the call
    call.context?.runInAsyncScope(call.start, call, slot, now);
  }

  /** Moves a call that was just refused out of the way, if that was for its own route's quota. */
  #setAside(call: Call, from: WaitQueue<Call>, now: number): boolean {
    const { shut, routeQuotas } = this.#lane.gates;
    const quota = shut === routeQuotas ? routeQuotas?.refuserOf(call.tracking?.ticket) : undefined;
    if (quota === undefined || this.#aside?.queues.get(quota) === from) return false;
    if (now + quota.leastWaitMs(0, now) > (call.tracking?.deadline?.key ?? Infinity)) this.#expire(call, now);
    else (this.#aside ??= new SetAside()).add(call, quota, this.queue);
    return true;
  }

  /** With a `maxWaitMs` of 0, a call is queued only to let the event loop turn. */
  #deadline(given: number | undefined, now: number): number {
    return now + ((given ?? this.#owner.policy.maxWaitMs) || Infinity);
  }

  #setDeadline(call: Call, deadline: number, now: number): void {
    this.#deadlines ??= new Timetable(this.#lane.clock, (late, at) => this.#expire(late, at));
    call.track().deadline = this.#deadlines.add(call, deadline, now);
  }

  #enqueue(call: Call, rank: Rank, place: number | undefined, deadline: number, now: number): void {
    const { gates, watchdog } = this.#lane;
    const isFirst = this.queue.size === 0;
    this.queue.add(call, rank, place);
    if (!call.mayBeShed) this.#exempt++;
    if (isFirst) this.#backlogSince = now;
    else if (gates.quotas !== undefined && this.queue.first === call) gates.quotas.recheck();
    if (deadline < Infinity) this.#setDeadline(call, deadline, now);
    this.#stopWatchingExit ??= onBeforeExit(() => this.#rejectDeadlocked());
    watchdog.queued(now, isFirst);
    this.#owner.outageGuard?.review(now);
  }

  #remove(call: Call, served: boolean): void {
    const { tracking } = call;
    if (call === this.trial) this.trial = undefined;
    if (this.#exempt > 0 && call.line !== undefined && !call.mayBeShed) this.#exempt--;
    if (!this.#aside?.remove(call, served)) this.queue.remove(call, served);
    if (tracking === undefined) return;
    if (tracking.deadline !== undefined) this.#deadlines?.remove(tracking.deadline);
    tracking.deadline = undefined;
    if (served) return;
    this.#attempts?.delete(call);
    if (tracking.ticket !== undefined) this.#lane.gates.quotas?.recheck();
  }

  #expire(call: Call, now: number): void {
    const { tries, deadline } = call.track();
    const last = call.line === undefined || deadline?.key === tries?.endAt ? tries?.last : undefined;
    this.#remove(call, false);
    this.end(call, last ?? { ok: false, error: waitTooLong(this.#lane, now) });
  }

  #requeue(call: Call, now: number): void {
    const lane = this.#lane;
    const { rank, place, maxWaitMs = this.#owner.policy.maxWaitMs, endAt } = call.track().tries!;
    this.#remove(call, false);
    this.#enqueue(call, rank, place, Math.min(endAt, this.#deadline(maxWaitMs, now)), now);
    lane.wake();
    if (maxWaitMs === 0 && call.line !== undefined && lane.shortOfSlots(this.queue.size - 1))
      this.end(call, { ok: false, error: waitTooLong(lane, now) });
  }

  /** The event loop has run dry, so nothing is left that could start these calls. */
  #rejectDeadlocked(): void {
    const { gates, clock, watchdog } = this.#lane;
    // An injected clock may have timers that the event loop knows nothing of.
    if (this.queue.size === 0 || gates.isPaused || clock !== systemClock) return;
    this.rejectAll(new FlyballError('FLYBALL_STALLED', watchdog.warnOfStall(clock.now())));
    // What the program does next may deadlock too, and Node tells of that only after another turn of the loop.
    clock.after(0, () => {});
  }
}
