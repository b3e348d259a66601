import { AsyncResource } from 'node:async_hooks';
import {
  Attempts,
  checkCost,
  type CloseOptions,
  type CloseReport,
  type Cost,
  type Feeder,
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
import { watchSignal } from './abort-watch.ts';
import type { AcceptedCalls } from './accepted-calls.ts';
import type { Call, CallOwner, Handler } from './call.ts';
import { type CallPolicy, NO_OPTIONS, type RunOptions } from './options.ts';
import { OutageGuard } from './outage-guard.ts';
import { planRetry } from './retry.ts';
import { SetAside } from './set-aside.ts';
import { queueFull, waitTooLong, wouldWaitTooLong } from './shedding.ts';
import { start, untrack } from './tracking.ts';

/** The defaults, spelt out because Node reads its own default object slowly. */
const CONTEXT_OPTIONS = { triggerAsyncId: undefined, requireManualDestroy: false };

/** Stands in until a call has to wait, so that an idle key holds no queue. */
const NO_QUEUE = new WaitQueue<Call>();

/** The limiter, or the one key of a limiter, that a dispatcher works for. */
export interface DispatcherHost {
  readonly policy: CallPolicy;
  readonly accepted: AcceptedCalls;
  openLane(feeder: Feeder): Lane;
  /** The last call has settled. */
  emptied?(): void;
}

/** Feeds a lane with calls. An accepted call is in the queue, running or between attempts, until it is settled once. */
export class Dispatcher implements Feeder, CallOwner {
  readonly fetches = false;
  readonly lane: Lane;
  readonly accepted: AcceptedCalls;
  readonly outageGuard: OutageGuard | undefined;
  /** Calls that have not settled. */
  calls = 0;
  readonly #host: DispatcherHost;
  readonly #policy: CallPolicy;
  /** Bounded by `maxWaiting`, if given: each entry is a promise that its caller chose to make. */
  #queue = NO_QUEUE;
  #aside: SetAside | undefined = undefined;
  #deadlines: Timetable<Call> | undefined = undefined;
  #attempts: Attempts<Call> | undefined = undefined;
  #places = 0;
  /** Calls in the queue that may not be shed. */
  #exempt = 0;
  #backlogSince = 0;
  /** A trial call that waits for its turn at something shared. */
  #trial: Call | undefined = undefined;
  #stopWatchingExit: (() => void) | undefined = undefined;

  constructor(host: DispatcherHost) {
    this.#host = host;
    this.#policy = host.policy;
    this.accepted = host.accepted;
    this.lane = host.openLane(this);
    this.outageGuard = host.policy.giveUpAfterMs < Infinity ? new OutageGuard(this, host.policy) : undefined;
  }

  get retries(): boolean {
    return this.#policy.retry !== undefined;
  }

  get sliceMs(): number | undefined {
    return this.#policy.sliceMs;
  }

  get isClosed(): boolean {
    return this.accepted.drain.hasBegun;
  }

  waiting(): number {
    return this.#queue.size + (this.#aside?.size ?? 0);
  }

  retrying(): number {
    return this.#attempts?.size ?? 0;
  }

  /** The `submittedAt` of a call. A deadline needs the exact time. */
  now(options: RunOptions): number {
    return (options.maxWaitMs ?? this.#policy.maxWaitMs) < Infinity ? this.lane.clock.now() : this.lane.roughNow();
  }

  /** A call with nothing to track that can start at once needs no record, and no promise but its handler's. */
  runAtOnce(handler: Handler<unknown>, now: number): Promise<unknown> | undefined {
    const { lane } = this;
    if (this.retries || this.#queue.size > 0 || this.isClosed) return undefined;
    if (lane.capGate !== undefined || lane.outage !== undefined || lane.settings.timeoutMs !== undefined)
      return undefined;
    const slot = lane.reserve(now);
    if (slot === undefined) return undefined;
    this.calls++;
    this.accepted.add(now, 1);
    return slot.runAwaited(handler, this, now);
  }

  /** Hears of the calls of `runAtOnce`. */
  answer(_result: Result, _verdict: Verdict, slot: Slot, now: number): void {
    this.#countSettled(slot.submittedAt);
    this.#startNextIn(slot, now);
  }

  submit(call: Call, options: RunOptions): void {
    if (this.isClosed) return call.settle({ ok: false, error: this.accepted.closedError() });
    const failure = options === NO_OPTIONS ? undefined : this.#read(call, options);
    if (failure !== undefined) return call.settle(failure);

    const { lane, outageGuard: guard } = this;
    const now = call.submittedAt;
    const isTrial = guard?.takesOnlyTrials(now) === true;
    const mayStart = this.#queue.size === 0 && (!isTrial || guard.isTrialDue(now));
    const slot = mayStart ? lane.reserve(now, call.tracking?.ticket) : undefined;
    const mayBeRefused = isTrial || options !== NO_OPTIONS || this.#policy.sheds;
    const error = slot === undefined && mayBeRefused ? this.#refusal(call, options, isTrial, mayStart) : undefined;
    if (error !== undefined) {
      if (this.waiting() === 0) lane.withdraw();
      return call.settle({ ok: false, error });
    }
    if (isTrial) guard.noteTrial(now);

    this.calls++;
    this.accepted.add(now, 1);
    if (options !== NO_OPTIONS || this.retries || lane.capGate !== undefined) this.#track(call, options);
    if (slot !== undefined) return start(call, slot, now);
    call.context ??= new AsyncResource('flyball', CONTEXT_OPTIONS);
    this.#enqueue(call, options, undefined, this.#deadline(options.maxWaitMs, now), now);
    if (call.tracking?.endInnerCall !== undefined) lane.capGate?.wakeIfStalled();
    if (mayStart && lane.gates.routeQuotas !== undefined) lane.wake();
  }

  wake(now: number): void {
    if (this.#aside !== undefined) for (const queue of this.#aside.queues.values()) this.#serve(queue, now);
    this.#serve(this.#queue, now);
  }

  #serve(queue: WaitQueue<Call>, now: number): void {
    if (queue.size === 0 || this.accepted.drain.isOutOfTime) return;
    const { lane } = this;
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
        this.#end(call, { ok: false, error });
        continue;
      }
      this.#dequeue(call, true);
      call.context?.runInAsyncScope(start, undefined, call, slot, time);
      // The handler's first part has just run, and may have taken long, so another start needs a new reading.
      if (queue.size === 0 || lane.held >= lane.limit) return;
    }
  }

  /** Moves a call that was just refused out of the way, if that was for its own route's quota. */
  #setAside(call: Call, from: WaitQueue<Call>, now: number): boolean {
    const { shut, routeQuotas } = this.lane.gates;
    const quota = shut === routeQuotas ? routeQuotas?.refuserOf(call.tracking?.ticket) : undefined;
    if (quota === undefined || this.#aside?.queues.get(quota) === from) return false;
    if (now + quota.leastWaitMs(0, now) > (call.tracking?.deadline?.key ?? Infinity)) this.#expire(call, now);
    else (this.#aside ??= new SetAside()).add(call, quota, this.#queue);
    return true;
  }

  answered(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): void {
    if (call.tracking !== undefined) call.tracking.slot = undefined;
    if (!this.retries || !this.#tryAgain(call, result, verdict, slot, now)) this.#settle(call, result);
    this.#startNextIn(slot, now);
  }

  #startNextIn(slot: Slot, now: number): void {
    this.outageGuard?.review(now);
    this.#deadlines?.serveOverdue(now);
    const next = this.#queue.first;
    if (next === undefined || this.accepted.drain.isOutOfTime || !this.lane.passOn(slot, now, next.tracking?.ticket))
      return slot.release(now);
    this.#dequeue(next, true);
    next.context?.runInAsyncScope(start, undefined, next, slot, now);
  }

  /** Rejects a call that waits; a running one has its signal aborted, and settles as its handler does. */
  abort(call: Call, reason: unknown): void {
    const tracking = call.track();
    tracking.aborted = true;
    if (call.line !== undefined || this.#attempts?.has(call)) this.#end(call, { ok: false, error: reason });
    else tracking.slot?.abort(reason);
  }

  abortAll(error: FlyballError): CloseReport {
    const report = { running: this.lane.inFlight, waiting: this.waiting() + this.retrying() };
    this.#rejectWaiting(error);
    this.lane.abortRunning(error);
    return report;
  }

  /** The outage has lasted too long for the calls that wait. */
  giveUp(error: (calls: number) => FlyballError): void {
    const waiting = this.waiting() + this.retrying();
    if (waiting > 0 && this.#trial === undefined) this.#rejectWaiting(error(waiting));
  }

  flush(): Promise<void> | undefined {
    return this.accepted.flush();
  }

  close(options: CloseOptions): Promise<CloseReport> {
    return this.accepted.drain.close(options);
  }

  /** Gives the call its ticket, or returns the failure of one that is aborted, or whose cost is bad or can never fit. */
  #read(call: Call, { signal, cost: given }: RunOptions): Result | undefined {
    if (signal?.aborted) return { ok: false, error: signal.reason };
    if (given === undefined) return undefined;
    try {
      const cost: Cost = checkCost('cost', given);
      call.track().ticket = { ...call.tracking?.ticket, purpose: 'work', cost };
      const error = this.lane.gates.quotas?.errorFor(cost);
      return error && { ok: false, error };
    } catch (error) {
      return { ok: false, error };
    }
  }

  #track(call: Call, { signal, size, priority, tenant, maxWaitMs }: RunOptions): void {
    if (size !== undefined) call.track().size = size;
    if (signal !== undefined) watchSignal((call.track().signal = signal), call);
    const endInnerCall = this.lane.capGate?.beginCall();
    if (endInnerCall !== undefined) call.track().endInnerCall = endInnerCall;
    if (!this.retries) return;
    const rank = { priority, tenant };
    call.track().tries = { rank, place: this.#places++, maxWaitMs, count: 0, endAt: Infinity, last: undefined };
    call.context = new AsyncResource('flyball', CONTEXT_OPTIONS);
  }

  /** The error for a call that got no slot and may not wait. A full queue may shed another call in its place. */
  #refusal(call: Call, options: RunOptions, isTrial: boolean, hasAsked: boolean): FlyballError | undefined {
    const { lane } = this;
    const queue = this.#queue;
    const now = call.submittedAt;
    const { maxWaiting } = this.#policy;
    const room = maxWaiting - (this.#aside?.size ?? 0);
    const { maxWaitMs = this.#policy.maxWaitMs } = options;
    // What other lanes keep full would otherwise never let a trial through, and the outage would never end.
    if (isTrial && !(hasAsked && lane.gates.shut?.isInLine)) return this.outageGuard?.shed(1, now);
    if (maxWaitMs < Infinity) {
      const backlogMs = queue.size > 0 ? now - this.#backlogSince : -1;
      if (wouldWaitTooLong(lane, queue.leastAhead(options), maxWaitMs, backlogMs, now)) return waitTooLong(lane, now);
    }
    if (queue.size >= room && call.mayBeShed && lane.shortOfSlots(queue.size - room)) {
      const displaced = queue.displacedBy(options);
      if (displaced?.mayBeShed) {
        const error = queueFull(lane, maxWaiting, now);
        this.#dequeue(displaced, false);
        this.#settle(displaced, { ok: false, error });
      } else if (displaced === undefined || queue.size - this.#exempt >= room) {
        return queueFull(lane, maxWaiting, now);
      }
    }
    if (isTrial) this.#trial = call;
    return undefined;
  }

  /** With a `maxWaitMs` of 0, a call is queued only to let the event loop turn. */
  #deadline(given: number | undefined, now: number): number {
    return now + ((given ?? this.#policy.maxWaitMs) || Infinity);
  }

  #setDeadline(call: Call, deadline: number, now: number): void {
    this.#deadlines ??= new Timetable(this.lane.clock, (late, at) => this.#expire(late, at));
    call.track().deadline = this.#deadlines.add(call, deadline, now);
  }

  #enqueue(call: Call, rank: Rank, place: number | undefined, deadline: number, now: number): void {
    const isFirst = this.#queue.size === 0;
    if (this.#queue === NO_QUEUE) this.#queue = new WaitQueue();
    this.#queue.add(call, rank, place);
    if (!call.mayBeShed) this.#exempt++;
    if (isFirst) this.#backlogSince = now;
    else if (this.lane.gates.quotas !== undefined && this.#queue.first === call) this.lane.gates.quotas.recheck();
    if (deadline < Infinity) this.#setDeadline(call, deadline, now);
    this.#stopWatchingExit ??= onBeforeExit(() => this.#rejectDeadlocked());
    this.lane.watchdog.queued(now, isFirst);
    this.outageGuard?.review(now);
  }

  /** Takes a call out of the queue, or from between its attempts. */
  #dequeue(call: Call, served: boolean): void {
    const { tracking } = call;
    if (call === this.#trial) this.#trial = undefined;
    if (this.#exempt > 0 && call.line !== undefined && !call.mayBeShed) this.#exempt--;
    if (!this.#aside?.remove(call, served)) this.#queue.remove(call, served);
    if (tracking === undefined) return;
    if (tracking.deadline !== undefined) this.#deadlines?.remove(tracking.deadline);
    tracking.deadline = undefined;
    if (served) return;
    this.#attempts?.delete(call);
    if (tracking.ticket !== undefined) this.lane.gates.quotas?.recheck();
  }

  #expire(call: Call, now: number): void {
    const { tries, deadline } = call.track();
    const last = call.line === undefined || deadline?.key === tries?.endAt ? tries?.last : undefined;
    this.#dequeue(call, false);
    this.#end(call, last ?? { ok: false, error: waitTooLong(this.lane, now) });
  }

  #tryAgain(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): boolean {
    const { tracking } = call;
    const { retry } = this.#policy;
    if (!retry || !tracking?.tries || tracking.aborted || !call.mayRepeat) return false;
    if (this.accepted.drain.isOutOfTime || this.outageGuard?.hasGivenUp(now)) return false;
    const dueAt = planRetry(retry, tracking.tries, result, verdict, slot, now, this.lane.random);
    if (dueAt === undefined) return false;
    this.#attempts ??= new Attempts(this.lane.clock, (due, at) => this.#requeue(due, at));
    this.#attempts.add(call, dueAt, now, slot);
    // A handler that has timed out may never end, and its caller must hear all the same.
    if (slot.running) this.#setDeadline(call, Math.min(tracking.tries.endAt, dueAt + retry.maxMs), now);
    return true;
  }

  #requeue(call: Call, now: number): void {
    const { rank, place, maxWaitMs = this.#policy.maxWaitMs, endAt } = call.track().tries!;
    this.#dequeue(call, false);
    this.#enqueue(call, rank, place, Math.min(endAt, this.#deadline(maxWaitMs, now)), now);
    this.lane.wake();
    if (maxWaitMs === 0 && call.line !== undefined && this.lane.shortOfSlots(this.#queue.size - 1))
      this.#end(call, { ok: false, error: waitTooLong(this.lane, now) });
  }

  /** The event loop has run dry, so nothing is left that could start these calls. */
  #rejectDeadlocked(): void {
    const { lane } = this;
    // An injected clock may have timers that the event loop knows nothing of.
    if (this.#queue.size === 0 || lane.gates.isPaused || lane.clock !== systemClock) return;
    this.#rejectWaiting(new FlyballError('FLYBALL_STALLED', lane.watchdog.warnOfStall(lane.clock.now())));
    // What the program does next may deadlock too, and Node tells of that only after another turn of the loop.
    lane.clock.after(0, () => {});
  }

  /** One at a time and with one error, so that memory falls as it goes. */
  #rejectWaiting(error: FlyballError): void {
    const result = { ok: false, error } as const;
    for (const call of this.#attempts?.items() ?? []) this.#end(call, result);
    for (const call of this.#aside?.calls() ?? []) this.#end(call, result);
    while (this.#queue.first !== undefined) this.#end(this.#queue.first, result);
  }

  /** Settles a call that is not running. */
  #end(call: Call, result: Result): void {
    this.#dequeue(call, false);
    this.#settle(call, result);
    if (this.waiting() === 0) this.lane.withdraw();
  }

  #settle(call: Call, result: Result): void {
    if (call.tracking !== undefined) untrack(call, call.tracking, result);
    call.settle(result);
    this.#countSettled(call.submittedAt);
  }

  #countSettled(submittedAt: number): void {
    this.accepted.add(submittedAt, -1);
    if (--this.calls > 0) return;
    this.#stopWatchingExit?.();
    this.#stopWatchingExit = this.#deadlines = this.#attempts = this.#aside = undefined;
    this.#queue = NO_QUEUE;
    this.#host.emptied?.();
  }
}
