import { AsyncResource } from 'node:async_hooks';
import {
  checkCost,
  type CloseOptions,
  type CloseReport,
  type Feeder,
  type Lane,
  type Result,
  type Slot,
  type Verdict,
} from '../../core/index.ts';
import type { FlyballError } from '../../support/errors.ts';
import { watchSignal } from './abort-watch.ts';
import type { AcceptedCalls } from './accepted-calls.ts';
import type { Call, CallOwner, Handler } from './call.ts';
import { type CallPolicy, NO_OPTIONS, type RunOptions } from './options.ts';
import { OutageGuard } from './outage-guard.ts';
import { WaitingCalls } from './waiting-calls.ts';

/** The defaults, spelt out because Node reads its own default object slowly. */
const CONTEXT_OPTIONS = { triggerAsyncId: undefined, requireManualDestroy: false };

/** The limiter, or the one key of a limiter, that a dispatcher works for. */
export interface DispatcherHost {
  openLane(feeder: Feeder): Lane;
  /** The last call has settled. */
  emptied?(): void;
}

/** Feeds a lane with calls. It accepts each one, has it run or wait, and settles it once. */
export class Dispatcher implements Feeder, CallOwner {
  readonly fetches = false;
  readonly lane: Lane;
  readonly policy: CallPolicy;
  readonly accepted: AcceptedCalls;
  readonly outageGuard: OutageGuard | undefined;
  /** Calls that have not settled. */
  calls = 0;
  readonly #host: DispatcherHost;
  /** Set from the first wait until the last call has settled, so that an idle key holds no queue. */
  #waiting: WaitingCalls | undefined = undefined;
  #places = 0;

  constructor(host: DispatcherHost, policy: CallPolicy, accepted: AcceptedCalls) {
    this.#host = host;
    this.policy = policy;
    this.accepted = accepted;
    this.lane = host.openLane(this);
    this.outageGuard = policy.giveUpAfterMs < Infinity ? new OutageGuard(this, policy.giveUpAfterMs) : undefined;
  }

  get retries(): boolean {
    return this.policy.retry !== undefined;
  }

  get sliceMs(): number | undefined {
    return this.policy.sliceMs;
  }

  waiting(): number {
    return this.#waiting?.size ?? 0;
  }

  retrying(): number {
    return this.#waiting?.retrying ?? 0;
  }

  /** The `submittedAt` of a call. A deadline needs the exact time. */
  now(options: RunOptions): number {
    return (options.maxWaitMs ?? this.policy.maxWaitMs) < Infinity ? this.lane.clock.now() : this.lane.roughNow();
  }

  /** A call with nothing to track that can start at once needs no record, and no promise but its handler's. */
  runAtOnce(handler: Handler<unknown>, now: number): Promise<unknown> | undefined {
    const { lane } = this;
    if (this.retries || this.#hasQueue() || this.accepted.drain.hasBegun) return undefined;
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
    if (this.accepted.drain.hasBegun) return call.settle({ ok: false, error: this.accepted.closedError() });
    const failure = options === NO_OPTIONS ? undefined : this.#read(call, options);
    if (failure !== undefined) return call.settle(failure);

    const { lane, outageGuard: guard } = this;
    const now = call.submittedAt;
    const isTrial = guard?.takesOnlyTrials(now) === true;
    const mayStart = !this.#hasQueue() && (!isTrial || guard.isTrialDue(now));
    const slot = mayStart ? lane.reserve(now, call.tracking?.ticket) : undefined;
    const mayBeRefused = isTrial || options !== NO_OPTIONS || this.policy.sheds;
    const error = slot === undefined && mayBeRefused ? this.#refusal(call, options, isTrial, mayStart) : undefined;
    if (error !== undefined) {
      if (this.waiting() === 0) lane.withdraw();
      return call.settle({ ok: false, error });
    }
    if (isTrial) guard.noteTrial(now);

    this.calls++;
    this.accepted.add(now, 1);
    if (options !== NO_OPTIONS || this.retries || lane.capGate !== undefined) this.#track(call, options);
    if (slot !== undefined) return call.start(slot, now);
    call.context ??= new AsyncResource('flyball', CONTEXT_OPTIONS);
    if (isTrial) this.#waitingCalls().trial = call;
    this.#waitingCalls().add(call, options, now);
    if (call.tracking?.endInnerCall !== undefined) lane.capGate?.wakeIfStalled();
    if (mayStart && lane.gates.routeQuotas !== undefined) lane.wake();
  }

  wake(now: number): void {
    this.#waiting?.serve(now);
  }

  answered(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): void {
    if (call.tracking !== undefined) call.tracking.slot = undefined;
    if (!this.retries || !this.#tryAgain(call, result, verdict, slot, now)) this.settle(call, result);
    this.#startNextIn(slot, now);
  }

  settle(call: Call, result: Result): void {
    if (call.tracking !== undefined) call.untrack(call.tracking, result);
    call.settle(result);
    this.#countSettled(call.submittedAt);
  }

  /** Rejects a call that waits; a running one has its signal aborted, and settles as its handler does. */
  abort(call: Call, reason: unknown): void {
    const tracking = call.track();
    tracking.aborted = true;
    if (this.#waiting?.has(call)) this.#waiting.end(call, { ok: false, error: reason });
    else tracking.slot?.abort(reason);
  }

  abortAll(error: FlyballError): CloseReport {
    const report = { running: this.lane.inFlight, waiting: this.waiting() + this.retrying() };
    this.#waiting?.rejectAll(error);
    this.lane.abortRunning(error);
    return report;
  }

  /** The outage has lasted too long for the calls that wait. */
  giveUp(error: (calls: number) => FlyballError): void {
    const waiting = this.waiting() + this.retrying();
    if (waiting > 0 && this.#waiting?.trial === undefined) this.#waiting?.rejectAll(error(waiting));
  }

  flush(): Promise<void> | undefined {
    return this.accepted.flush();
  }

  close(options: CloseOptions): Promise<CloseReport> {
    return this.accepted.drain.close(options);
  }

  #hasQueue(): boolean {
    return this.#waiting !== undefined && this.#waiting.queue.size > 0;
  }

  #waitingCalls(): WaitingCalls {
    return (this.#waiting ??= new WaitingCalls(this));
  }

  /** Gives the call its ticket, or returns the failure of one that is aborted, or whose cost is bad or can never fit. */
  #read(call: Call, { signal, cost: given }: RunOptions): Result | undefined {
    if (signal?.aborted) return { ok: false, error: signal.reason };
    if (given === undefined) return undefined;
    try {
      const cost = checkCost('cost', given);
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

  /** The error for a call that got no slot and may not wait. */
  #refusal(call: Call, options: RunOptions, isTrial: boolean, hasAsked: boolean): FlyballError | undefined {
    // What other lanes keep full would otherwise never let a trial through, and the outage would never end.
    if (isTrial && !(hasAsked && this.lane.gates.shut?.isInLine)) return this.outageGuard?.shed(1, call.submittedAt);
    return this.#waitingCalls().refusal(call, options);
  }

  #tryAgain(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): boolean {
    if (verdict.outcome === 'success' || call.tracking?.aborted || !call.mayRepeat) return false;
    if (this.accepted.drain.isOutOfTime || this.outageGuard?.hasGivenUp(now)) return false;
    return this.#waitingCalls().tryAgain(call, result, verdict, slot, now);
  }

  #startNextIn(slot: Slot, now: number): void {
    this.outageGuard?.review(now);
    if (!this.#waiting?.takeOver(slot, now)) slot.release(now);
  }

  #countSettled(submittedAt: number): void {
    this.accepted.add(submittedAt, -1);
    if (--this.calls > 0) return;
    this.#waiting?.close();
    this.#waiting = undefined;
    this.#host.emptied?.();
  }
}
