import { AsyncResource } from 'node:async_hooks';
import type { Result, Verdict } from '../admission/outcomes/classify.ts';
import { hubOf } from '../admission/controller/create.ts';
import { within } from '../support/within.ts';
import { FlyballError } from '../support/errors.ts';
import type { CloseOptions, CloseReport, Feeder } from '../admission/feeder.ts';
import type { Lane } from '../admission/lane/lane.ts';
import type { LaneOptions } from '../admission/lane/options.ts';
import { LinkedList } from '../support/linked-list.ts';
import type { Slot } from '../admission/lane/slot.ts';
import { onBeforeExit } from '../resources/before-exit.ts';
import { AbortWatch } from './abort-watch.ts';
import type { Call, CallOwner } from './call.ts';
import { discard, type RetryPolicy, retryDelayMs } from './retry.ts';

/** Counts down the calls that were submitted by a given time. */
interface Barrier {
  readonly at: number;
  left: number;
  readonly resolve: () => void;
}

/** The defaults, spelt out because Node reads its own default object slowly. */
const CONTEXT_OPTIONS = { triggerAsyncId: undefined, requireManualDestroy: false };

function start(call: Call, slot: Slot, now: number): void {
  if (call.tracking !== undefined) call.tracking.slot = slot;
  slot.run(call.handler, call, now, call.submittedAt);
}

/** Feeds a lane with calls, first in, first out. */
export class Dispatcher implements Feeder, CallOwner {
  readonly fetches = false;
  readonly lane: Lane;
  readonly retry: RetryPolicy | undefined;
  /** Bounded by `maxWaiting`, if given: each entry is a promise that its caller chose to make. */
  readonly #queue = new LinkedList<Call>();
  readonly #backingOff = new Set<Call>();
  readonly #aborts = new AbortWatch<Call>((call, reason) => this.abort(call, reason));
  #unsettled = 0;
  #barriers: Barrier[] = [];
  #closing: Promise<CloseReport> | undefined = undefined;
  #gaveUp = false;
  #onDrained: (() => void) | undefined = undefined;
  #stopWatchingExit: (() => void) | undefined = undefined;

  constructor(options: LaneOptions, retry: RetryPolicy | undefined) {
    this.retry = retry;
    this.lane = hubOf(options.controller).openLane('limiter', options, this);
  }

  waiting(): number {
    return this.#queue.size;
  }

  submit(call: Call, maxWaiting: number): void {
    if (this.#closing !== undefined) return call.settle({ ok: false, error: this.#closedError() });
    const signal = call.tracking?.signal;
    if (signal?.aborted) return call.settle({ ok: false, error: signal.reason });

    const now = call.submittedAt;
    const slot = this.#queue.size === 0 ? this.lane.reserve(now) : undefined;
    if (slot === undefined && this.#queue.size >= maxWaiting && this.lane.shortOfSlots(this.#queue.size - maxWaiting)) {
      const message = `Lane "${this.lane.name}" already has ${maxWaiting} waiting. Submit more slowly, or raise maxWaiting.`;
      if (this.#queue.size === 0) this.lane.withdraw();
      return call.settle({ ok: false, error: new FlyballError('FLYBALL_QUEUE_FULL', message) });
    }
    this.#unsettled++;
    if (this.#barriers.length > 0) this.#count(call, 1);
    if (signal !== undefined) this.#aborts.add(signal, call);
    if (slot === undefined || this.retry !== undefined) call.context = new AsyncResource('flyball', CONTEXT_OPTIONS);
    if (slot === undefined) this.#enqueue(call, now);
    else start(call, slot, now);
  }

  wake(now: number): void {
    const { lane } = this;
    for (let call = this.#queue.first, time = now; call !== undefined; call = this.#queue.first) {
      const slot = lane.reserve(time);
      if (slot === undefined) break;
      this.#queue.remove(call);
      call.context?.runInAsyncScope(start, undefined, call, slot, time);
      // The handler's first part has just run, and may have taken long.
      if (lane.held < lane.limit) time = lane.clock.now();
    }
  }

  answered(call: Call, result: Result, verdict: Verdict, slot: Slot, now: number): void {
    if (call.tracking !== undefined) call.tracking.slot = undefined;
    if (this.retry === undefined || !this.#tryAgain(call, result, verdict, this.retry)) this.#settle(call, result);
    slot.release(now);
  }

  /** Rejects a call that waits; a running one has its signal aborted, and settles as its handler does. */
  abort(call: Call, reason: unknown): void {
    const { tracking } = call;
    if (tracking !== undefined) tracking.aborted = true;
    if (this.#queue.has(call)) {
      this.#queue.remove(call);
      this.#settle(call, { ok: false, error: reason });
      if (this.#queue.size === 0) this.lane.withdraw();
    } else if (this.#backingOff.delete(call)) {
      tracking?.cancelRetry?.();
      this.#settle(call, { ok: false, error: reason });
    } else {
      tracking?.slot?.abort(reason);
    }
  }

  flush(): Promise<void> | undefined {
    if (this.#unsettled === 0) return undefined;
    return new Promise((resolve) => this.#barriers.push({ at: this.lane.clock.now(), left: this.#unsettled, resolve }));
  }

  close({ timeoutMs }: CloseOptions): Promise<CloseReport> {
    this.#closing ??= this.#drain();
    const closing = this.#closing;
    // A later close may have less patience than the first.
    void within(this.lane.clock, timeoutMs, closing).then((inTime) => inTime || this.#giveUp());
    return closing;
  }

  async #drain(): Promise<CloseReport> {
    const { lane } = this;
    await new Promise<void>((resolve) => {
      this.#onDrained = resolve;
      void Promise.resolve(this.flush()).then(resolve);
    });
    const left = [...this.#queue.toArray(), ...this.#backingOff];
    const report = { running: lane.inFlight, waiting: left.length };
    const error = this.#closedError();
    for (const call of left) this.abort(call, error);
    lane.abortRunning(error);
    lane.close();
    return report;
  }

  #giveUp(): void {
    this.#gaveUp = true;
    this.#onDrained?.();
  }

  #enqueue(call: Call, now: number): void {
    this.#queue.push(call);
    this.lane.queued(now, this.#queue.size === 1);
    // If the event loop runs dry while calls wait, they are deadlocked, and the program would exit without a word.
    this.#stopWatchingExit ??= onBeforeExit(() => this.lane.watch(this.lane.clock.now(), true));
  }

  #tryAgain(call: Call, result: Result, verdict: Verdict, policy: RetryPolicy): boolean {
    const { tracking } = call;
    if (tracking === undefined || tracking.aborted || this.#gaveUp) return false;
    const { clock, random } = this.lane;
    const delayMs = retryDelayMs(policy, ++tracking.attempts, verdict, random);
    if (delayMs === undefined) return false;
    discard(result);
    this.#backingOff.add(call);
    tracking.cancelRetry = clock.after(delayMs, () => {
      const now = clock.now();
      this.#backingOff.delete(call);
      this.#enqueue(call, now);
      this.lane.wake(now);
    });
    return true;
  }

  #settle(call: Call, result: Result): void {
    const signal = call.tracking?.signal;
    if (signal !== undefined) this.#aborts.delete(signal, call);
    if (--this.#unsettled === 0 && this.#stopWatchingExit !== undefined) {
      this.#stopWatchingExit();
      this.#stopWatchingExit = undefined;
    }
    call.settle(result);
    if (this.#barriers.length > 0) this.#count(call, -1);
  }

  #count(call: Call, change: number): void {
    for (const barrier of this.#barriers) {
      if (call.submittedAt <= barrier.at && (barrier.left += change) === 0) barrier.resolve();
    }
    this.#barriers = this.#barriers.filter(({ left }) => left > 0);
  }

  #closedError(): FlyballError {
    return new FlyballError('FLYBALL_CLOSED', `Lane "${this.lane.name}" is closed.`);
  }
}
