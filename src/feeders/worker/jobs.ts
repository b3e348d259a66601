import {
  type CloseReport,
  type Lane,
  mayUseSlot,
  priceOf,
  reserveFor,
  type Result,
  type Slot,
  type Verdict,
} from '../../core/index.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import { LinkedList } from '../../support/linked-list.ts';
import { Failures } from './failures.ts';
import { HeldJob } from './held-job.ts';
import { keepLease } from './lease.ts';
import { Returns } from './returns.ts';
import type { SafeSource } from './safe-source.ts';

/** Only fresh jobs can show that an outage is none, so polls go on beside this many that wait here to run again. */
const MOST_EXCUSED = 1000;
/** The part of its deadline for which a job may wait for a slot: longer where a hand-back uses up an attempt. */
const WAIT_PART = { free: 0.1, costly: 0.5 };

/** Holds the jobs that a worker has claimed, and starts them as slots allow. */
export class Jobs<Job, Value> {
  isPaused = false;
  readonly returns: Returns<Job, Value>;
  /** Jobs that came with no slot. Nothing is polled while there are any, so they are at most the polls under way. */
  readonly unstarted = new LinkedList<HeldJob<Job, Value>>();
  /** Excused jobs whose delay is over. */
  readonly reruns = new LinkedList<HeldJob<Job, Value>>();
  readonly #all = new Set<HeldJob<Job, Value>>();
  readonly #queue: SafeSource<Job, Value>;
  readonly #lane: Lane;
  readonly #onGone: (hadSlot: boolean) => void;
  readonly #failures: Failures<Job, Value>;
  readonly #returnsFree: boolean;

  /** `onGone` is called for each job that it no longer holds, before any slot of that job is freed. */
  constructor(queue: SafeSource<Job, Value>, onGone: (hadSlot: boolean) => void) {
    this.#queue = queue;
    this.#lane = queue.lane;
    this.#onGone = onGone;
    this.#returnsFree = queue.source.handBack !== undefined && !queue.source.handBackCosts;
    this.returns = new Returns(queue, (held) => this.#finish(held));
    this.#failures = new Failures(queue, this.returns, (held) => {
      this.#wait(held, this.reruns);
      this.#lane.wake();
    });
  }

  get size(): number {
    return this.#all.size;
  }

  get waiting(): number {
    return this.isHolding ? 0 : this.unstarted.size + this.reruns.size;
  }

  get hasUnstarted(): boolean {
    return this.unstarted.size > 0 && !this.isHolding;
  }

  get isFull(): boolean {
    return this.#failures.resting.size + this.reruns.size >= MOST_EXCUSED;
  }

  /** True while jobs wait out a pause here, because their queue would count a hand-back as an attempt. */
  get isHolding(): boolean {
    return this.isPaused && this.#queue.source.handBackCosts === true;
  }

  /** True if reports keep failing, or one is being tried again, or has had no answer since `time`. */
  cannotReportSince(time: number): boolean {
    const { failedReports } = this.returns;
    // One refusal may concern only its own job.
    if (failedReports > 1 && (this.#all.size > 0 || this.#lane.stats.recent.isCurrent(time))) return true;
    const since = failedReports > 0 ? Infinity : time;
    return [...this.#all].some(({ reportedAt }) => reportedAt !== undefined && reportedAt <= since);
  }

  /** Takes what a poll brought, with the slots that were reserved for it. Returns those that it did not use. */
  accept(jobs: readonly Job[], slots: readonly Slot[]): Slot[] {
    const lane = this.#lane;
    let used = 0;
    for (const [index, job] of jobs.entries()) {
      const now = lane.clock.now();
      const held = new HeldJob<Job, Value>(job, priceOf(lane, this.#queue.settings, job), now);
      held.lease = keepLease(this.#queue, job, (error) => this.lose([job], error));
      this.#all.add(held);
      const slot = slots[used];
      const isUnwanted = this.#returnsFree && (this.#failures.isClosing || this.isPaused);
      if (this.returns.gaveUp || isUnwanted) this.#handBack(held);
      else if (held.price.cost !== undefined || this.isHolding) this.#wait(held, this.unstarted);
      else if (slot !== undefined && lane.inFlight < lane.limit && mayUseSlot(lane, now)) {
        used++;
        this.#start(held, slot, now);
      }
      // A job that had a slot reserved waits, since handing it back would only fetch it again.
      else if (index < slots.length || !this.#returnsFree) this.#wait(held, this.unstarted);
      else {
        const spare = lane.reserve(now);
        if (spare === undefined) this.#handBack(held);
        else this.#start(held, spare, now);
      }
    }
    return slots.slice(used);
  }

  /** Starts what it can of `unstarted` or `reruns`. */
  startFrom(line: LinkedList<HeldJob<Job, Value>>): void {
    for (let held = line.first; held !== undefined && !this.isHolding; held = line.first) {
      const now = this.#lane.clock.now();
      // A busy event loop has made its timer late, and a wake follows that.
      if (held.timer !== undefined && held.timer.dueAt <= now) return;
      const slot = reserveFor(this.#lane, held.price, now, this.#failures.isClosing);
      if (slot === undefined) return;
      this.#stopWaiting(held);
      this.#start(held, slot, now);
    }
  }

  pause(): void {
    this.isPaused = true;
    if (!this.#returnsFree) return;
    for (const held of this.unstarted.toArray()) if (this.#stopWaiting(held)) this.#handBack(held);
  }

  drain(): void {
    this.#failures.isClosing = true;
    this.isPaused = false;
    for (const held of this.#all) {
      const runsHere = held.line === this.unstarted && !this.#returnsFree;
      if (!runsHere && this.#stopWaiting(held)) this.#handBack(held);
    }
  }

  lose(jobs: readonly Job[], cause: unknown): void {
    const lost = new Set(jobs);
    for (const held of this.#all) {
      // A renewal can cross the report that ends the lease.
      if (!lost.has(held.job) || held.reportedAt !== undefined) continue;
      const message = `A job of "${this.#lane.name}" lost its lease, so it may run elsewhere: ${messageOf(cause)}`;
      this.#lane.warn('FLYBALL_LEASE_LOST', message);
      held.slot?.abort(new FlyballError('FLYBALL_LEASE_LOST', message, { cause }));
      if (this.#stopWaiting(held)) this.#finish(held);
    }
    this.#lane.wake();
  }

  /** Ends a drain that is out of time. Leases lapse, so the queue delivers again whatever is left. */
  giveUp(): CloseReport {
    this.returns.gaveUp = true;
    const all = [...this.#all];
    const running = all.filter(({ slot }) => slot !== undefined).length;
    const error = new FlyballError('FLYBALL_CLOSED', `Worker "${this.#lane.name}" was closed, and its time ran out.`);
    for (const held of all.filter((one) => this.#stopWaiting(one))) this.#handBack(held);
    for (const held of all) {
      held.lease?.clear();
      held.timer?.clear();
      if (held.reportedAt === undefined) held.slot?.abort(error);
      else this.returns.giveUpReport(held, held.result!, error);
    }
    return { running, waiting: all.length - running };
  }

  /** A job that could not start in good time before its deadline goes back, and one that is past it is dropped. */
  #wait(held: HeldJob<Job, Value>, line: LinkedList<HeldJob<Job, Value>>, mayGoBack = true): void {
    const { source, lane } = this.#queue;
    held.line = line;
    line.push(held);
    const deadlineMs = source.deadlineMs && this.#queue.ask('deadlineMs', () => source.deadlineMs?.(held.job));
    if (!(typeof deadlineMs === 'number' && deadlineMs > 0 && deadlineMs < Infinity)) return;
    const goesBack = mayGoBack && source.handBack !== undefined;
    const part = goesBack ? WAIT_PART[this.#returnsFree ? 'free' : 'costly'] : 1;
    held.wait(lane.clock, held.arrivedAt + part * deadlineMs - lane.clock.now(), () => {
      if (!goesBack) return this.lose([held.job], new Error('it waited for a slot until its deadline'));
      this.#stopWaiting(held);
      this.#handBack(held);
      lane.wake();
    });
  }

  /** False if it was not waiting for a slot or a delay. */
  #stopWaiting(held: HeldJob<Job, Value>): boolean {
    if (held.line === undefined) return this.#failures.resting.delete(held);
    held.line.remove(held);
    held.line = undefined;
    held.timer?.clear();
    return true;
  }

  #start(held: HeldJob<Job, Value>, slot: Slot, now: number): void {
    const { job } = held;
    const { refusal, size } = held.price;
    const { source } = this.#queue;
    const handler = refusal ? () => Promise.reject(refusal.error) : this.#queue.settings.handler;
    const queuedAt = source.queuedAt && this.#queue.ask('queuedAt', () => source.queuedAt?.(job));
    const ageMs = typeof queuedAt === 'number' && queuedAt > 0 ? this.#lane.clock.wall() - queuedAt : 0;
    const answer = (result: Result<Value>, verdict: Verdict, _: Slot, endedAt: number): void => {
      held.result = result;
      // After a close that timed out, an error is the abort's doing and no fault of the job.
      if (this.returns.gaveUp && !result.ok && source.handBack) this.returns.handBack(held, () => {}, result);
      else this.#failures.judge(held, result, verdict, slot, endedAt);
    };
    held.slot = slot;
    held.result = undefined;
    slot.size = size;
    slot.run((task) => handler(job, task), { answer }, now, Math.min(held.arrivedAt, now - ageMs));
  }

  /** If that fails, a job that has not run yet runs here. */
  #handBack(held: HeldJob<Job, Value>): void {
    if (held.result !== undefined) return this.#failures.handBack(held, held.result);
    this.returns.handBack(held, () => {
      this.#wait(held, this.unstarted, false);
      this.#lane.wake();
    });
  }

  #finish(held: HeldJob<Job, Value>): void {
    if (!this.#all.delete(held)) return;
    held.isGone = true;
    held.lease?.clear();
    held.timer?.clear();
    this.#onGone(held.slot !== undefined);
    held.slot?.release();
  }
}
