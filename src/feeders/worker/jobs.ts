import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  checkCost,
  type CloseReport,
  type Cost,
  type Lane,
  OutageGrace,
  type Result,
  type Slot,
  type Verdict,
} from '../../core/index.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import { LinkedList } from '../../support/linked-list.ts';
import { atOnce } from '../../support/option-checks.ts';
import { backoffMs } from '../../support/backoff.ts';
import { keepLease } from './lease.ts';
import type { Link } from './link.ts';
import type { FailedReport, WorkerOptions } from './options.ts';

const REPORT_BACKOFF = { baseMs: 200, maxMs: 5000 };
/** Polls go on beside this many jobs that wait to run again, since only other jobs can show that an outage is none. */
const MOST_RESTING = 100;

/** A job from its arrival until it is reported or handed back. */
interface Claim<Job, Value> {
  previous: Claim<Job, Value> | undefined;
  next: Claim<Job, Value> | undefined;
  readonly job: Job;
  readonly arrivedAt: number;
  /** An error stands for a cost that is bad or can never fit. The job fails with it, and its handler never runs. */
  price: { readonly cost: Cost } | { readonly cost?: undefined; readonly error: unknown } | undefined;
  slot: Slot | undefined;
  /** Set while it is being reported. */
  result: Result<Value> | undefined;
  /** When its report was first sent. */
  reportedAt: number | undefined;
  endLease: (() => void) | undefined;
  cancelRetry: (() => void) | undefined;
}

export interface JobsListener {
  /** A job that ran is about to free its slot. */
  jobEnded(): void;
  /** There is one job fewer. */
  jobGone(): void;
}

/** Runs the jobs that a worker has claimed, and sees each one back to its queue. */
export class Jobs<Job, Value> {
  /** Jobs that came with no slot. Nothing is polled while there are any, so they are at most the polls under way. */
  readonly #unstarted = new LinkedList<Claim<Job, Value>>();
  readonly #claims = new Set<Claim<Job, Value>>();
  /** Jobs that failed in an outage, and wait here with no slot to run again. */
  readonly #resting = new Set<Claim<Job, Value>>();
  readonly #returning = new Set<Promise<void>>();
  readonly #link: Link<Job, Value>;
  readonly #lane: Lane;
  readonly #options: WorkerOptions<Job, Value>;
  readonly #listener: JobsListener;
  readonly #grace: OutageGrace;
  readonly #returnsFree: boolean;
  #draining = false;
  #gaveUp = false;

  constructor(link: Link<Job, Value>, options: WorkerOptions<Job, Value>, listener: JobsListener) {
    this.#link = link;
    this.#lane = link.lane;
    this.#options = options;
    this.#listener = listener;
    this.#grace = new OutageGrace(link.settings.outageGraceMs);
    this.#returnsFree = link.source.handBack !== undefined && !link.source.handBackCosts;
  }

  get size(): number {
    return this.#claims.size;
  }

  get unstarted(): number {
    return this.#unstarted.size;
  }

  get isFull(): boolean {
    return this.#resting.size >= MOST_RESTING;
  }

  hasReportFrom(time: number): boolean {
    return [...this.#claims].some(({ reportedAt = Infinity }) => reportedAt <= time);
  }

  /** Takes what a poll brought, with the slots that were reserved for it. Returns those that it did not use. */
  accept(jobs: readonly Job[], slots: readonly Slot[]): Slot[] {
    const lane = this.#lane;
    let used = 0;
    for (const [index, job] of jobs.entries()) {
      const now = lane.clock.now();
      const claim = this.#claim(job, now);
      const slot = slots[used];
      if (this.#gaveUp || (this.#draining && this.#returnsFree)) this.#handBack(claim);
      // Its slot was reserved before its cost was known, so it takes another.
      else if (claim.price?.cost !== undefined) this.#unstarted.push(claim);
      else if (slot !== undefined && lane.inFlight < lane.limit && lane.gates.shared?.mayStart(now) !== false) {
        used++;
        this.#start(claim, slot, now);
      }
      // A job that had a slot reserved waits, since handing it back would only fetch it again.
      else if (index < slots.length || !this.#returnsFree) this.#unstarted.push(claim);
      else {
        const spare = lane.reserve(now);
        if (spare === undefined) this.#handBack(claim);
        else this.#start(claim, spare, now);
      }
    }
    return slots.slice(used);
  }

  startUnstarted(): void {
    const lane = this.#lane;
    for (let claim = this.#unstarted.first; claim !== undefined; claim = this.#unstarted.first) {
      const now = lane.clock.now();
      // The quota may have been lowered since the job came.
      const error = lane.gates.quotas?.errorFor(claim.price?.cost);
      if (error !== undefined) claim.price = { error };
      const cost = claim.price && (claim.price.cost ?? {});
      const slot = this.#draining ? lane.reserveToDrain(now, cost) : lane.reserve(now, { purpose: 'work', cost });
      if (slot === undefined) return;
      this.#unstarted.remove(claim);
      this.#start(claim, slot, now);
    }
  }

  drain(): void {
    this.#draining = true;
    for (const claim of this.#resting) {
      this.#endRest(claim);
      this.#handBack(claim);
    }
    if (!this.#returnsFree) return;
    for (const claim of this.#takeUnstarted()) this.#handBack(claim);
  }

  lose(jobs: readonly Job[], cause: unknown): void {
    const lost = new Set(jobs);
    for (const claim of this.#claims) if (lost.has(claim.job)) this.#leaseLost(claim, cause);
    this.#lane.wake();
  }

  /** Ends a drain that is out of time. Leases lapse, so the queue delivers again whatever is left. */
  giveUp(): CloseReport {
    this.#gaveUp = true;
    const claims = [...this.#claims];
    const running = claims.filter(({ slot }) => slot !== undefined).length;
    const error = new FlyballError('FLYBALL_CLOSED', `Worker "${this.#lane.name}" was closed, and its time ran out.`);
    for (const claim of this.#takeUnstarted()) this.#handBack(claim);
    for (const claim of claims) {
      claim.endLease?.();
      if (claim.result === undefined) claim.slot?.abort(error);
      else this.#surface(claim, claim.result, error);
    }
    return { running, waiting: claims.length - running };
  }

  /** After `giveUp`: waits for the jobs whose handlers heed the abort within one turn of the event loop. */
  async handedBack(): Promise<void> {
    await nextTurn();
    await Promise.all(this.#returning);
  }

  #takeUnstarted(): Claim<Job, Value>[] {
    const claims = this.#unstarted.toArray();
    for (const claim of claims) this.#unstarted.remove(claim);
    return claims;
  }

  #claim(job: Job, arrivedAt: number): Claim<Job, Value> {
    const claim: Claim<Job, Value> = {
      previous: undefined,
      next: undefined,
      job,
      arrivedAt,
      price: this.#priceOf(job),
      slot: undefined,
      result: undefined,
      reportedAt: undefined,
      endLease: keepLease(this.#link, job, (error) => this.lose([job], error)),
      cancelRetry: undefined,
    };
    this.#claims.add(claim);
    return claim;
  }

  #priceOf(job: Job): Claim<Job, Value>['price'] {
    const { quotas } = this.#lane.gates;
    if (this.#options.cost === undefined || (quotas === undefined && this.#lane.mode !== 'enforce')) return undefined;
    try {
      const cost = checkCost("The cost function's result", atOnce('cost', this.#options.cost(job)));
      const error = quotas?.errorFor(cost);
      return error === undefined ? { cost } : { error };
    } catch (error) {
      return { error };
    }
  }

  #leaseLost(claim: Claim<Job, Value>, cause: unknown): void {
    // A renewal can cross the report that ends the lease.
    if (claim.result !== undefined) return;
    const message = `A job of "${this.#lane.name}" lost its lease, so it may run elsewhere: ${messageOf(cause)}`;
    this.#link.warn('FLYBALL_LEASE_LOST', message);
    claim.slot?.abort(new FlyballError('FLYBALL_LEASE_LOST', message, { cause }));
    if (this.#unstarted.has(claim)) this.#unstarted.remove(claim);
    else if (!this.#resting.delete(claim)) return;
    this.#finish(claim);
  }

  #start(claim: Claim<Job, Value>, slot: Slot, now: number): void {
    const { job, price } = claim;
    const { source } = this.#link;
    const handler = price && 'error' in price ? () => Promise.reject(price.error) : this.#options.handler;
    const queuedAt = source.queuedAt && this.#link.ask('queuedAt', () => source.queuedAt?.(job));
    const ageMs = typeof queuedAt === 'number' && queuedAt > 0 ? this.#lane.clock.wall() - queuedAt : 0;
    const answer = (result: Result<Value>, verdict: Verdict): void => {
      // After a close that timed out, an error is the abort's doing and no fault of the job.
      if (this.#gaveUp && !result.ok && source.handBack) this.#handBack(claim);
      else if (source.postpone && this.#isExcused(verdict)) void this.#postpone(claim, result, verdict);
      else if (this.#mayRerun(job, result, verdict)) this.#rest(claim, result, verdict);
      else this.#report(claim, result, this.#lane.clock.now(), 1);
    };
    claim.slot = slot;
    slot.run((task) => handler(job, task), { answer }, now, Math.min(claim.arrivedAt, now - ageMs));
  }

  #isExcused({ outcome }: Verdict): boolean {
    const { outage, clock } = this.#lane;
    return outcome !== 'ignore' && this.#grace.excuses(outage, clock.now());
  }

  #mayRerun(job: Job, result: Result<Value>, verdict: Verdict): boolean {
    const { source } = this.#link;
    if (!source.mayRerun || !source.handBack || source.postpone || !this.#isExcused(verdict)) return false;
    return this.#link.ask('mayRerun', () => source.mayRerun?.(job, result)) === true;
  }

  #rest(claim: Claim<Job, Value>, result: Result<Value>, { retryAfterMs = 0 }: Verdict): void {
    const lane = this.#lane;
    // It has had its run, so if the queue will not take it back, that run counts.
    if (this.#draining) return this.#handBack(claim, () => this.#report(claim, result, lane.clock.now(), 1));
    const { slot } = claim;
    const rerun = (): void => {
      this.#endRest(claim);
      this.#unstarted.push(claim);
      lane.wake();
    };
    claim.slot = undefined;
    claim.cancelRetry = lane.clock.after(Math.max(retryAfterMs, this.#grace.delayMs(lane.random)), rerun, true);
    this.#resting.add(claim);
    this.#warnOfOutage('wait here to run again', result);
    slot?.release();
  }

  #endRest(claim: Claim<Job, Value>): void {
    this.#resting.delete(claim);
    claim.cancelRetry?.();
  }

  #warnOfOutage(remedy: string, result: Result<Value>): void {
    const cause = result.ok ? '' : ` The last error: ${messageOf(result.error)}`;
    const message = `Every job of "${this.#lane.name}" meets overload, so they ${remedy} with no attempt used.${cause}`;
    this.#link.warn('FLYBALL_JOB_POSTPONED', message);
  }

  async #postpone(claim: Claim<Job, Value>, result: Result<Value>, { retryAfterMs = 0 }: Verdict): Promise<void> {
    const link = this.#link;
    const { clock, random } = this.#lane;
    const delayMs = Math.max(retryAfterMs, this.#grace.delayMs(random));
    let taken = false;
    claim.result = result;
    claim.reportedAt = clock.now();
    await link.attempt(
      'postpone',
      async () => (taken = (await link.source.postpone?.(claim.job, delayMs, result)) !== false),
    );
    if (!this.#claims.has(claim)) return;
    if (!taken) return this.#report(claim, result, clock.now(), 1);
    this.#warnOfOutage('go back to the queue', result);
    this.#finish(claim);
  }

  /** The slot is held meanwhile: a server that takes no results is asked for no more jobs. */
  #report(claim: Claim<Job, Value>, result: Result<Value>, firstAt: number, tries: number): void {
    const link = this.#link;
    const { clock, random } = this.#lane;
    claim.result = result;
    claim.reportedAt = firstAt;
    const failed = (error: unknown): void => {
      if (!this.#claims.has(claim)) return;
      const leftMs = firstAt + link.settings.reportRetryMs - clock.now();
      if (this.#gaveUp || leftMs <= 0 || link.isFinal(error)) return this.#surface(claim, result, error);
      const message = `A report of "${this.#lane.name}" failed and will be tried again: ${messageOf(error)}`;
      const waitMs = Math.min(leftMs, backoffMs(tries, REPORT_BACKOFF, random));
      claim.cancelRetry = clock.after(waitMs, () => this.#report(claim, result, firstAt, tries + 1));
      link.warn('FLYBALL_REPORT_RETRIED', message);
    };
    link.request(() => link.source.report(claim.job, result)).then(() => this.#finish(claim), failed);
  }

  #surface(claim: Claim<Job, Value>, result: Result<Value>, error: unknown): void {
    const { name, events } = this.#lane;
    const failure: FailedReport<Job, Value> = { job: claim.job, result, error };
    const message = `A job of "${name}" ${result.ok ? 'succeeded' : 'failed'}, but its report was given up: ${messageOf(error)}`;
    events.warn({ code: 'FLYBALL_REPORT_FAILED', lane: name, message, ...failure });
    new Promise((resolve) => resolve(this.#options.onReportFailed?.(failure))).catch((thrown: unknown) =>
      this.#link.warn('FLYBALL_LISTENER_FAILED', `The onReportFailed of "${name}" threw: ${messageOf(thrown)}`),
    );
    this.#finish(claim);
  }

  /** If that fails, the job runs here, unless there is something to do `instead`. */
  #handBack(claim: Claim<Job, Value>, instead?: () => void): void {
    const returning = this.#tryHandBack(claim, instead).finally(() => this.#returning.delete(returning));
    this.#returning.add(returning);
  }

  async #tryHandBack(claim: Claim<Job, Value>, instead?: () => void): Promise<void> {
    const { source } = this.#link;
    const { name, events } = this.#lane;
    if (source.handBack && (await this.#link.attempt('handBack', () => source.handBack?.(claim.job)))) {
      return this.#finish(claim);
    }
    if (!this.#gaveUp) {
      if (instead) return instead();
      this.#unstarted.push(claim);
      return this.#lane.wake();
    }
    const message = `Worker "${name}" closed with a job that it could neither finish nor hand back. The queue has to deliver it again.`;
    const warning = { code: 'FLYBALL_JOB_LEFT', lane: name, message, job: claim.job } as const;
    events.warn(warning);
    this.#finish(claim);
  }

  #finish(claim: Claim<Job, Value>): void {
    if (!this.#claims.delete(claim)) return;
    claim.endLease?.();
    claim.cancelRetry?.();
    if (claim.slot !== undefined) this.#listener.jobEnded();
    claim.slot?.release();
    this.#listener.jobGone();
  }
}
