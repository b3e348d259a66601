import { Job, QueueGetters, type Worker } from 'bullmq';
import type { Result } from '../../core/index.ts';
import { inBackground, within } from '../../support/within.ts';
import { FlyballError } from '../../support/errors.ts';
import { systemClock } from '../../support/clock.ts';
import type { Inbox, PollRequest, QueueServer, Source } from '../../feeders/worker/index.ts';
import { BullAttempt } from './attempt.ts';
import { isRetryable } from './classify.ts';
import { isRateLimited, msUntilDue, prepareCutOff } from './internals.ts';

/** Each worker blocks on a connection of its own, so only the lanes' budgets bound the long polls. */
const REDIS: QueueServer = { maxStandby: Number.MAX_SAFE_INTEGER };
/** The longest that a success waits for a poll to carry it. */
const PARK_MS = 2;
/** How long results may take to reach Redis once the lane has drained. Jobs left active are recovered as stalled. */
const LAST_RESULTS_MS = 10_000;

/** BullMQ 6 lends the worker's connection; BullMQ 5 takes one of its own. Neither writes the queue's settings. */
function countsOf(worker: Worker): QueueGetters {
  const { connection, prefix } = worker.opts;
  const options = { connection, ...(prefix === undefined ? {} : { prefix }), skipVersionCheck: true };
  const counts =
    typeof worker.getBackend === 'function'
      ? new QueueGetters(worker.name, options, () => worker.getBackend())
      : new QueueGetters(worker.name, options);
  // The worker reports the same connection errors.
  return counts.on('error', () => {});
}

/** Claims a BullMQ queue's jobs through a Worker whose own loop never runs. */
export class BullSource implements Source<BullAttempt> {
  readonly server = REDIS;
  /** A poll ends with its last job, so several small ones keep Redis and this process busy at the same time. */
  readonly maxBatch = 8;
  /** Under a global concurrency, Redis answers as if the queue were empty. */
  readonly holdsBack = true;
  readonly renewEveryMs: () => number | undefined;
  readonly deadlineMs: () => number | undefined;
  readonly handBack?: (attempt: BullAttempt) => Promise<unknown>;
  /** False while paused or closing: a long poll that wakes then must claim nothing. */
  mayClaim = true;
  closing = false;
  readonly #worker: Worker;
  readonly #counts: QueueGetters;
  readonly #disconnect: () => Promise<unknown>;
  /** Gives BullMQ a job without running its processor. */
  readonly #startUnrun: (attempt: BullAttempt) => Promise<unknown>;
  /** Claims and results on their way through Redis. */
  readonly #underWay = new Set<Promise<unknown>>();
  /** Successes whose slots have just been freed. The poll that follows records each and claims the next in one command. */
  #parked: [BullAttempt, Result][] = [];
  #flushDue = false;
  /** The tokens of the claims that polls have asked for, and whether each has been sent to Redis. */
  readonly #tokens = new Map<string, boolean>();
  #inbox: Inbox<BullAttempt> | undefined = undefined;
  #endWait: (() => void) | undefined = undefined;
  #disconnected: Promise<unknown> | undefined = undefined;
  #cutOff: (() => void) | undefined = undefined;
  #serial = 0;

  constructor(
    worker: Worker,
    disconnect: () => Promise<unknown>,
    startUnrun: (attempt: BullAttempt) => Promise<unknown>,
  ) {
    this.#startUnrun = startUnrun;
    const { skipLockRenewal, lockRenewTime, lockDuration } = worker.opts;
    this.#worker = worker;
    this.#counts = countsOf(worker);
    this.#disconnect = disconnect;
    this.renewEveryMs = () => (skipLockRenewal ? undefined : lockRenewTime);
    this.deadlineMs = () => (skipLockRenewal ? lockDuration : undefined);
    if ('moveToWait' in Job.prototype) this.handBack = (attempt) => this.#track(attempt.handBack());
  }

  get busy(): boolean {
    return this.#underWay.size > 0 || [...this.#tokens.values()].includes(true);
  }

  attachInbox(inbox: Inbox<BullAttempt>): void {
    this.#inbox = inbox;
  }

  async poll({ count, waitMs }: PollRequest): Promise<BullAttempt[]> {
    if (waitMs > 0) this.#flush();
    const claims = this.#parked.splice(0, count).map(([attempt, result]) => attempt.finish(result, true));
    while (claims.length < count)
      claims.push(waitMs > 0 ? this.#waitForJob(waitMs) : this.#next(this.#newToken(), false));
    const all = Promise.allSettled(claims);
    const answers = await (waitMs > 0 ? all : this.#track(all));
    const jobs = answers.flatMap((answer) => (answer.status === 'fulfilled' && answer.value ? [answer.value] : []));
    const failure = answers.find((answer) => answer.status === 'rejected');
    if (failure && jobs.length === 0) throw failure.reason;
    const dueMs = jobs.length < count ? msUntilDue(this.#worker) : undefined;
    if (dueMs !== undefined) this.#inbox?.pollIn(dueMs);
    return jobs.map((job) => this.#attemptOf(job));
  }

  async report(attempt: BullAttempt, result: Result): Promise<unknown> {
    // A job that failed for its cost never reached BullMQ, which has to be the one to record that.
    if (!attempt.isStarted) await this.#startUnrun(attempt);
    if (!result.ok || !this.mayClaim) return this.#track(attempt.finish(result, false));
    this.#parked.push([attempt, result]);
    if (this.#flushDue) return undefined;
    this.#flushDue = true;
    setTimeout(() => {
      this.#flushDue = false;
      this.#flush();
    }, PARK_MS);
    return undefined;
  }

  hasRetries({ job }: BullAttempt, result: Result): boolean {
    return (job.opts.attempts ?? 0) > 1 && isRetryable(result);
  }

  async postpone(attempt: BullAttempt, delayMs: number, result: Result): Promise<unknown> {
    // BullMQ 5's `job.discard()` forbids a retry too.
    return isRetryable(result) && !Reflect.get(attempt.job, 'discarded') && this.#track(attempt.postpone(delayMs));
  }

  async backlog(): Promise<number> {
    const { waiting = 0, prioritized = 0 } = await this.#counts.getJobCounts('waiting', 'prioritized');
    return waiting + prioritized;
  }

  async renew({ job, token }: BullAttempt): Promise<void> {
    if (await job.extendLock(token, this.#worker.opts.lockDuration ?? 30_000)) return;
    this.#worker.emit('lockRenewalFailed', [String(job.id)]);
    throw new FlyballError('FLYBALL_LEASE_LOST', `the lock of job ${job.id} is gone`);
  }

  isFinal(error: unknown): boolean {
    return error instanceof FlyballError && error.code === 'FLYBALL_LEASE_LOST';
  }

  queuedAt({ job }: BullAttempt): number | undefined {
    // A later attempt's timestamp is still that of the first.
    return job.attemptsMade === 0 ? job.timestamp + (job.opts.delay ?? 0) : undefined;
  }

  stopWaiting(reason: 'pause' | 'close'): void {
    this.mayClaim = false;
    this.closing ||= reason === 'close';
    this.#flush();
    // After a pause the wait is left to end by itself, since it may claim again on resuming.
    if (this.closing) this.#endWait?.();
  }

  async afterClose(): Promise<void> {
    await within(inBackground(systemClock), LAST_RESULTS_MS, Promise.allSettled(this.#underWay));
    await this.#close();
  }

  cutOff(): void {
    this.#close().catch(() => {});
    this.#cutOff?.();
  }

  /** Every claim that is not part of a completion passes here. Some releases make one unasked, after a job has moved. */
  async guard(token: string, claim: () => Promise<Job>): Promise<Job | undefined> {
    if (!this.mayClaim || !this.#tokens.has(token)) return undefined;
    this.#tokens.set(token, true);
    return claim();
  }

  #close(): Promise<unknown> {
    this.#cutOff ??= prepareCutOff(this.#worker, this.#counts);
    return (this.#disconnected ??= this.#disconnect().then(() => this.#counts.close()));
  }

  #attemptOf(job: Job): BullAttempt {
    return new BullAttempt(job, (unasked) => this.#inbox?.deliver([this.#attemptOf(unasked)]));
  }

  #track<Value>(work: Promise<Value>): Promise<Value> {
    const forget = (): boolean => this.#underWay.delete(work);
    this.#underWay.add(work);
    work.then(forget, forget);
    return work;
  }

  #flush(): void {
    for (const [attempt, result] of this.#parked.splice(0)) void this.#track(attempt.finish(result, false));
  }

  #newToken(): string {
    return `${this.#worker.id}:${this.#serial++}`;
  }

  async #next(token: string, block: boolean): Promise<Job | undefined> {
    this.#tokens.set(token, false);
    try {
      return await this.#worker.getNextJob(token, { block });
    } finally {
      this.#tokens.delete(token);
    }
  }

  /** BullMQ's wait also ends, with no job, whenever a delayed one is added or another poll takes the new one. */
  async #waitForJob(waitMs: number): Promise<Job | undefined> {
    // Its timeout is a little coarse, and a second whole wait must not begin.
    const deadline = performance.now() + 0.9 * waitMs;
    while (this.mayClaim && performance.now() < deadline) {
      const token = this.#newToken();
      const job = await new Promise<Job | undefined>((resolve, reject) => {
        // A claim that has been sent may bring a job, so it is waited for.
        this.#endWait = () => this.#tokens.get(token) || resolve(undefined);
        this.#next(token, true).then(resolve, reject);
      });
      // A rate-limited worker answers at once, however long it is asked to block.
      if (job || isRateLimited(this.#worker)) return job;
    }
    return undefined;
  }
}
