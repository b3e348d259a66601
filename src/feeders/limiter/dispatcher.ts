import { AsyncResource } from 'node:async_hooks';
import {
  checkCost,
  type CloseOptions,
  type CloseReport,
  type Cost,
  type Feeder,
  type Lane,
  type Rank,
  type Result,
  type ShedReason,
  type Slot,
  type Verdict,
  WaitQueue,
} from '../../core/index.ts';
import { onBeforeExit } from '../../support/before-exit.ts';
import { systemClock } from '../../support/clock.ts';
import { FlyballError } from '../../support/errors.ts';
import { Timetable } from '../../support/timetable.ts';
import { within } from '../../support/within.ts';
import { unwatchSignal, watchSignal } from './abort-watch.ts';
import type { Call, CallOwner } from './call.ts';
import type { CallPolicy, RunOptions } from './options.ts';
import { OutageGuard } from './outage-guard.ts';
import { dropLastResult, planRetry, type RetryPolicy } from './retry.ts';
import { Unsettled } from './unsettled.ts';
import { leastWaitMs, shedError } from './wait-estimate.ts';

/** The defaults, spelt out because Node reads its own default object slowly. */
const CONTEXT_OPTIONS = { triggerAsyncId: undefined, requireManualDestroy: false };

function start(call: Call, slot: Slot, now: number): void {
  const { tracking } = call;
  if (tracking !== undefined) {
    tracking.slot = slot;
    slot.size = tracking.size;
    if (tracking.attempts !== undefined) dropLastResult(tracking.attempts);
  }
  slot.run(call.handler, call, now, call.submittedAt);
}

/** Where a dispatcher's lane comes from. */
export interface DispatcherHost {
  openLane(feeder: Feeder): Lane;
  /** `change` is 1 for a call that is accepted, and -1 for one that has settled. */
  count?(submittedAt: number, change: number): void;
}

/** Feeds a lane with calls. An accepted call is in the queue, running or in a retry delay, until it is settled once. */
export class Dispatcher implements Feeder, CallOwner {
  readonly fetches = false;
  readonly retries: boolean;
  readonly lane: Lane;
  readonly outageGuard: OutageGuard | undefined;
  readonly #host: DispatcherHost;
  readonly #retry: RetryPolicy | undefined;
  readonly #maxWaiting: number;
  readonly #maxWaitMs: number;
  /** Bounded by `maxWaiting`, if given: each entry is a promise that its caller chose to make. */
  readonly #queue = new WaitQueue<Call>();
  readonly #unsettled = new Unsettled();
  #deadlines: Timetable<Call> | undefined = undefined;
  #retryDelays: Timetable<Call> | undefined = undefined;
  #places = 0;
  /** Calls in the queue that may not be shed. */
  #exempt = 0;
  #backlogSince = 0;
  /** A trial call that waits for its turn at something shared. */
  #trial: Call | undefined = undefined;
  #closing: Promise<CloseReport> | undefined = undefined;
  #isOutOfTime = false;
  #endDrain: (() => void) | undefined = undefined;
  #stopWatchingExit: (() => void) | undefined = undefined;

  constructor({ retry, maxWaiting, maxWaitMs, giveUpAfterMs }: CallPolicy, host: DispatcherHost) {
    this.#host = host;
    this.#retry = retry;
    this.retries = this.#retry !== undefined;
    this.#maxWaiting = maxWaiting;
    this.#maxWaitMs = maxWaitMs;
    this.lane = host.openLane(this);
    this.outageGuard =
      giveUpAfterMs < Infinity ? new OutageGuard(this.lane, giveUpAfterMs, (now) => this.#giveUp(now)) : undefined;
  }

  get isClosed(): boolean {
    return this.#closing !== undefined;
  }

  waiting(): number {
    return this.#queue.size;
  }

  retrying(): number {
    return this.#retryDelays?.size ?? 0;
  }

  submit(call: Call, options: RunOptions): void {
    const { signal, maxWaitMs = this.#maxWaitMs } = options;
    if (this.#closing !== undefined) return call.settle({ ok: false, error: this.#closedError() });
    if (signal?.aborted) return call.settle({ ok: false, error: signal.reason });
    const costError = options.cost === undefined ? undefined : this.#price(call, options.cost);
    if (costError) return call.settle({ ok: false, error: costError });

    const { lane } = this;
    const now = call.submittedAt;
    const guard = this.outageGuard;
    guard?.noteCall(now, this.#unsettled.count === 0);
    const isTrial = guard?.hasGivenUp(now) === true;
    const mayStart = this.#queue.size === 0 && (!isTrial || guard.isTrialDue(now));
    const slot = mayStart ? lane.reserve(now, call.tracking?.ticket) : undefined;
    if (slot === undefined) {
      // What other lanes keep full would otherwise never let a trial through, and the outage would never end.
      const mayWait = !isTrial || (mayStart && lane.gates.shut?.isInLine === true);
      const error = mayWait ? this.#findRoom(call, options, maxWaitMs) : this.#shed('outage', guard.error(now));
      if (error !== undefined) {
        if (this.#queue.size === 0) lane.withdraw();
        return call.settle({ ok: false, error });
      }
      if (isTrial) this.#trial = call;
    }
    if (isTrial) guard.noteTrial(now);

    this.#unsettled.add(now, 1);
    this.#host.count?.(now, 1);
    if (options.size !== undefined) call.track().size = options.size;
    if (signal !== undefined) watchSignal((call.track().signal = signal), call);
    if (this.retries) {
      const rank = { priority: options.priority, tenant: options.tenant };
      call.track().attempts = { rank, place: this.#places++, maxWaitMs, count: 0, endAt: Infinity, last: undefined };
    }
    if (slot === undefined || this.retries) call.context = new AsyncResource('flyball', CONTEXT_OPTIONS);
    const caller = lane.capGate?.beginCall();
    if (caller !== undefined) call.track().caller = caller;
    if (slot !== undefined) return start(call, slot, now);
    this.#enqueue(call, options, undefined, this.#deadline(maxWaitMs, now), now);
    if (caller !== undefined) lane.capGate?.wakeIfStalled();
  }

  wake(now: number): void {
    if (this.#queue.size === 0 || this.#isOutOfTime) return;
    const { lane } = this;
    for (let time = now; ; time = lane.clock.now()) {
      this.#deadlines?.serveOverdue(time);
      const call = this.#queue.first;
      if (call === undefined) return;
      const slot = lane.reserve(time, call.tracking?.ticket);
      if (slot === undefined) {
        // The quota may have been lowered since the call came.
        const error = lane.gates.quotas?.errorFor(call.tracking?.ticket?.cost);
        if (error === undefined) return;
        this.#end(call, { ok: false, error });
        continue;
      }
      this.#dequeue(call, true);
      call.context?.runInAsyncScope(start, undefined, call, slot, time);
      // The handler's first part has just run, and may have taken long, so another start needs a new reading.
      if (this.#queue.size === 0 || lane.held >= lane.limit) return;
    }
  }

  answered(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): void {
    if (call.tracking !== undefined) call.tracking.slot = undefined;
    if (!this.retries || !this.#tryAgain(call, result, verdict, slot.startedAt, now)) this.#settle(call, result);
    this.outageGuard?.review(now, this.#queue.size + this.retrying() > 0);
    this.#deadlines?.serveOverdue(now);
    const next = this.#queue.first;
    if (next === undefined || this.#isOutOfTime || !this.lane.passOn(slot, now, next.tracking?.ticket))
      return slot.release(now);
    this.#dequeue(next, true);
    next.context?.runInAsyncScope(start, undefined, next, slot, now);
  }

  /** Rejects a call that waits; a running one has its signal aborted, and settles as its handler does. */
  abort(call: Call, reason: unknown): void {
    const tracking = call.track();
    tracking.aborted = true;
    if (call.line !== undefined || tracking.timer !== undefined) this.#end(call, { ok: false, error: reason });
    else tracking.slot?.abort(reason);
  }

  pause(): void {
    if (this.#closing === undefined) this.lane.pause();
  }

  idle(): Promise<void> {
    return this.#unsettled.settledBy(Infinity) ?? Promise.resolve();
  }

  /** Only a close flushes, and a pause must not make it wait for ever. */
  flush(): Promise<void> | undefined {
    this.lane.resume();
    return this.#unsettled.settledBy(this.lane.clock.now());
  }

  close({ timeoutMs }: CloseOptions): Promise<CloseReport> {
    this.#closing ??= this.#drain();
    const closing = this.#closing;
    // A later close may have less patience than the first.
    void within(this.lane.clock, timeoutMs, closing).then((inTime) => {
      this.#isOutOfTime ||= !inTime;
      this.#endDrain?.();
    });
    return closing;
  }

  async #drain(): Promise<CloseReport> {
    const { lane } = this;
    await new Promise<void>((resolve) => {
      this.#endDrain = resolve;
      void Promise.resolve(this.flush()).then(resolve);
    });
    const report = { running: lane.inFlight, waiting: this.#queue.size + this.retrying() };
    const error = this.#closedError();
    this.#rejectWaiting(error);
    lane.abortRunning(error);
    lane.close();
    return report;
  }

  /** Gives the call its ticket, or returns the error for a cost that is bad or can never fit. */
  #price(call: Call, given: Cost): unknown {
    try {
      const cost = checkCost('cost', given);
      call.track().ticket = { purpose: 'work', cost };
      return this.lane.gates.quotas?.errorFor(cost);
    } catch (error) {
      return error;
    }
  }

  /** Returns the error for a call that may not wait. A full queue may shed another call in its place. */
  #findRoom(call: Call, rank: Rank, maxWaitMs: number): FlyballError | undefined {
    const { lane } = this;
    const queue = this.#queue;
    const now = call.submittedAt;
    if (maxWaitMs < Infinity) {
      const ahead = queue.leastAhead(rank);
      const isLimitSettled = lane.mode !== 'enforce' || (queue.size > 0 && now - this.#backlogSince >= maxWaitMs);
      const mustWait = maxWaitMs === 0 && lane.shortOfSlots(ahead);
      if (mustWait || leastWaitMs(lane, ahead, isLimitSettled, now) > maxWaitMs) return this.#waitTooLong(now);
    }
    const most = this.#maxWaiting;
    if (queue.size < most || !call.mayBeShed || !lane.shortOfSlots(queue.size - most)) return undefined;
    const displaced = queue.displacedBy(rank);
    if (displaced?.mayBeShed === false && queue.size - this.#exempt < most) return undefined;
    const message = `already has ${most} waiting. Submit more slowly, or raise maxWaiting.`;
    const error = shedError(lane, 'FLYBALL_QUEUE_FULL', message, now);
    if (!displaced?.mayBeShed) return this.#shed('queueFull', error);
    this.#dequeue(displaced, false);
    this.#settle(displaced, { ok: false, error: this.#shed('queueFull', error) });
    return undefined;
  }

  /** With a `maxWaitMs` of 0, a call is queued only to let the event loop turn. */
  #deadline(maxWaitMs: number, now: number): number {
    return maxWaitMs === 0 ? Infinity : now + maxWaitMs;
  }

  #waitTooLong(now: number): FlyballError {
    const message = `cannot start this call within its maxWaitMs: ${this.#queue.size} wait at a limit of ${this.lane.limit}.`;
    return this.#shed('waitTooLong', shedError(this.lane, 'FLYBALL_WAIT_TOO_LONG', message, now));
  }

  #shed(reason: ShedReason, error: FlyballError, calls = 1): FlyballError {
    this.lane.countShed(reason, calls);
    return error;
  }

  #enqueue(call: Call, rank: Rank, place: number | undefined, deadline: number, now: number): void {
    const isFirst = this.#queue.size === 0;
    this.#queue.add(call, rank, place);
    if (!call.mayBeShed) this.#exempt++;
    if (isFirst) this.#backlogSince = now;
    else if (this.lane.gates.quotas !== undefined && this.#queue.first === call) this.lane.gates.quotas.recheck();
    if (deadline < Infinity) {
      this.#deadlines ??= new Timetable(this.lane.clock, (late, at) => this.#expire(late, at));
      call.track().timer = this.#deadlines.add(call, deadline, now);
    }
    this.#stopWatchingExit ??= onBeforeExit(() => this.#rejectDeadlocked());
    this.lane.watchdog.queued(now, isFirst);
    this.outageGuard?.review(now, true);
  }

  /** Takes a call out of the queue or its retry delay. */
  #dequeue(call: Call, served: boolean): void {
    const { tracking } = call;
    if (tracking?.timer !== undefined) {
      (call.line === undefined ? this.#retryDelays : this.#deadlines)?.remove(tracking.timer);
      tracking.timer = undefined;
    }
    if (call === this.#trial) this.#trial = undefined;
    if (call.line !== undefined && !call.mayBeShed) this.#exempt--;
    this.#queue.remove(call, served);
    if (!served && tracking?.ticket !== undefined) this.lane.gates.quotas?.recheck();
  }

  #expire(call: Call, now: number): void {
    const { attempts, timer } = call.track();
    const last = timer?.key === attempts?.endAt ? attempts?.last : undefined;
    this.#dequeue(call, false);
    this.#end(call, last ?? { ok: false, error: this.#waitTooLong(now) });
  }

  #tryAgain(call: Call, result: Result, verdict: Verdict, startedAt: number, now: number): boolean {
    const { tracking } = call;
    const policy = this.#retry;
    if (!policy || !tracking?.attempts || tracking.aborted || !call.mayRepeat) return false;
    if (this.#isOutOfTime || this.outageGuard?.hasGivenUp(now)) return false;
    const { clock, random } = this.lane;
    const dueAt = planRetry(policy, tracking.attempts, result, verdict, { startedAt, now }, random);
    if (dueAt === undefined) return false;
    this.#retryDelays ??= new Timetable(clock, (due, at) => this.#requeue(due, at));
    tracking.timer = this.#retryDelays.add(call, dueAt, now);
    return true;
  }

  #requeue(call: Call, now: number): void {
    const { rank, place, maxWaitMs, endAt } = call.track().attempts!;
    this.#dequeue(call, false);
    this.#enqueue(call, rank, place, Math.min(endAt, this.#deadline(maxWaitMs, now)), now);
    this.lane.wake();
    if (maxWaitMs === 0 && call.line !== undefined && this.lane.shortOfSlots(this.#queue.size - 1))
      this.#end(call, { ok: false, error: this.#waitTooLong(now) });
  }

  #giveUp(now: number): void {
    if (this.#trial !== undefined) return;
    const waiting = this.#queue.size + this.retrying();
    if (waiting > 0) this.#rejectWaiting(this.#shed('outage', this.outageGuard!.error(now), waiting));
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
    const next = (): Call | undefined => this.#queue.first ?? this.#retryDelays?.first;
    for (let call = next(); call !== undefined; call = next()) this.#end(call, result);
  }

  /** Settles a call that is not running. */
  #end(call: Call, result: Result): void {
    this.#dequeue(call, false);
    this.#settle(call, result);
    if (this.#queue.size === 0) this.lane.withdraw();
  }

  #settle(call: Call, result: Result): void {
    const { tracking } = call;
    if (tracking?.signal !== undefined) unwatchSignal(tracking.signal, call);
    if (tracking?.caller !== undefined) this.lane.capGate?.endCall(tracking.caller);
    if (tracking?.attempts !== undefined && tracking.attempts.last !== result) dropLastResult(tracking.attempts);
    call.settle(result);
    this.#unsettled.add(call.submittedAt, -1);
    this.#host.count?.(call.submittedAt, -1);
    if (this.#unsettled.count > 0 || this.#stopWatchingExit === undefined) return;
    this.#stopWatchingExit();
    this.#stopWatchingExit = undefined;
  }

  #closedError(): FlyballError {
    return new FlyballError('FLYBALL_CLOSED', `Lane "${this.lane.name}" is closed.`);
  }
}
