import type { Message } from '@aws-sdk/client-sqs';
import type { Result } from '../../core/index.ts';
import { atOnce } from '../../support/option-checks.ts';
import { inBackground, within } from '../../support/within.ts';
import type { Inbox, PollRequest, Source } from '../../feeders/worker/index.ts';
import { Deletes } from './deletes.ts';
import { handlerError, HandlerTimeout, isBarred, isRefusal, isStale, SQSError } from './errors.ts';
import { type Job, jobOf, jobsOf, type Surroundings } from './job.ts';
import {
  isFifo,
  LONGEST_LEASE_SECONDS,
  LONGEST_WAIT_SECONDS,
  MOST_IN_BATCH,
  type SqsConsumerOptions,
} from './options.ts';
import { setByProgram } from './own-visibility.ts';
import type { SqsQueue } from './queue.ts';

/** Two extensions in a row may be lost before the lease is. */
const RENEWALS_PER_LEASE = 3;
/** A delete waits for company for this part of its handler's time, which bounds what batching costs in throughput. */
const DELETE_WAIT = { part: 0.04, mostMs: 250 };
/** After a failure, a FIFO queue is read one message at a time for this long beyond the visibility timeout. */
const CAREFUL_MS = 60_000;
/** The first receive needs the queue's attributes too, and shares a reading that is younger than this. */
const READING_MS = 5000;
/** While the visibility timeout is unknown, it is asked for again this often. */
const UNKNOWN_LEASE_MS = 500;
const AUTHENTICATION_WAIT_MS = 10_000;

/** The consumer, as its source sees it. */
export interface SourceOwner extends Surroundings {
  closing(): void;
}

export class SqsSource implements Source<Job> {
  readonly alwaysWaits = true;
  readonly handBackCosts = true;
  readonly backlogEveryMs = 60_000;
  readonly holdsBack: boolean;
  readonly #queue: SqsQueue;
  readonly #options: SqsConsumerOptions;
  readonly #owner: SourceOwner;
  readonly #deletes: Deletes;
  #inbox: Inbox<Job> | undefined = undefined;
  #leaseSeconds: number | undefined;
  #reading: { readonly at: number; readonly depth: Promise<number> } | undefined = undefined;
  #mostReceives = Infinity;
  #mayDescribe = true;
  #carefulUntil = -Infinity;
  #isFirstReceive = true;
  #closing = false;

  constructor(queue: SqsQueue, options: SqsConsumerOptions, owner: SourceOwner) {
    this.#queue = queue;
    this.#options = options;
    this.#owner = owner;
    this.#deletes = new Deletes(queue, owner.clock);
    this.#leaseSeconds = options.visibilityTimeout;
    this.holdsBack = isFifo(options);
  }

  /** Messages that come behind one that fails use up a receive each time, and would follow it to the dead letters. */
  get maxBatch(): number {
    const options = this.#options;
    if (options.handleMessageBatch || this.#owner.clock.now() < this.#carefulUntil) return 1;
    return options.batchSize ?? (isFifo(options) ? 1 : MOST_IN_BATCH);
  }

  attachInbox(inbox: Inbox<Job>): void {
    this.#inbox = inbox;
  }

  async poll(request: PollRequest): Promise<Job[]> {
    const options = this.#options;
    const { announce, clock } = this.#owner;
    let waitMs = options.pollingWaitTimeMs ?? 0;
    try {
      const messages = await this.#receive(request);
      if (messages.length > 0) return jobsOf(messages, options, clock.now());
      announce('empty');
      return [];
    } catch (cause) {
      const error = cause instanceof SQSError ? cause : new SQSError('SQS receive message failed', cause, options);
      if (this.#closing && error.code === 'AbortError') return [];
      if (isBarred(error)) waitMs = options.authenticationErrorTimeout ?? AUTHENTICATION_WAIT_MS;
      announce('error', error, undefined);
      throw error;
    } finally {
      if (waitMs > 0) this.#inbox?.pollAfter(waitMs);
    }
  }

  backlog(): Promise<number> {
    const at = this.#owner.clock.now();
    if (this.#reading && at - this.#reading.at < READING_MS) return this.#reading.depth;
    this.#reading = { at, depth: this.#mayDescribe ? this.#describe() : Promise.resolve(0) };
    this.#reading.depth.catch(() => this.#mayDescribe && (this.#reading = undefined));
    return this.#reading.depth;
  }

  renewEveryMs(): number | undefined {
    if (this.#leaseSeconds === undefined && this.#mayDescribe) return UNKNOWN_LEASE_MS;
    if (!this.#leaseSeconds) return undefined;
    return 1000 * Math.min(this.#leaseSeconds / RENEWALS_PER_LEASE, this.#options.heartbeatInterval || Infinity);
  }

  deadlineMs(): number {
    return 1000 * (LONGEST_LEASE_SECONDS - LONGEST_WAIT_SECONDS);
  }

  async renew(job: Job): Promise<void> {
    const { clock, announce } = this.#owner;
    // The worker warns of a failed reading.
    if (this.#leaseSeconds === undefined) await this.backlog().catch(() => {});
    const [now, leaseSeconds] = [clock.now(), this.#leaseSeconds];
    // A job that came while the timeout was unknown is brought here more often than it needs.
    if (!leaseSeconds || now - job.hiddenAt < this.renewEveryMs()! / 2) return;
    // AWS refuses an extension that would pass its bound, rather than shorten it.
    const seconds = Math.min(leaseSeconds, Math.floor((job.receipt.at + this.deadlineMs() - now) / 1000));
    const lose = (): void => this.#inbox?.lose([job], new Error('SQS hides no message for more than 12 hours'));
    if (seconds < leaseSeconds) clock.after(1000 * Math.max(0, seconds), lose, true);
    job.released.push(...job.messages.filter(({ ReceiptHandle }) => setByProgram.delete(ReceiptHandle)));
    const messages = [...job.messages, ...job.behind].filter((message) => !job.released.includes(message));
    if (job.returned || seconds <= 0 || messages.length === 0) return;
    try {
      const errors = await this.#queue.tryHiding(seconds, messages);
      // A batch's handler may delete its messages as it goes, and the rest are still ours.
      const stale = this.#options.handleMessageBatch ? messages.filter((_, index) => isStale(errors[index])) : [];
      const isPartly = stale.length > 0 && stale.length < messages.length;
      const error = errors.find((one) => one && !(isPartly && isStale(one)));
      if (error) throw error;
      job.released.push(...stale);
      job.hiddenAt = now;
    } catch (error) {
      // It crossed the delete.
      if (job.returned || job.ranMs > 0) return;
      announce('error', error as Error, this.#subjectOf(job));
      // A refusal for any other reason, such as a missing permission, must not abort the handler.
      throw isStale(error) ? error : new Error((error as Error).message, { cause: error });
    }
  }

  async report(job: Job, result: Result): Promise<void> {
    if (!result.ok)
      return job.overrun ? void this.#outlast(job, job.overrun, result.error) : this.#fail(job, result.error);
    const { shouldDeleteMessages = true } = this.#options;
    const isPassed = job.acknowledged.length > 0 || !shouldDeleteMessages;
    const waitMs = Math.min(DELETE_WAIT.mostMs, DELETE_WAIT.part * job.ranMs);
    const remove = async (message: Message): Promise<void> => {
      if (shouldDeleteMessages) await this.#deletes.add(message, waitMs);
      job.acknowledged = job.acknowledged.filter((other) => other !== message);
      this.#owner.announce('message_processed', message);
    };
    const errors = (await Promise.allSettled(job.acknowledged.map(remove))).flatMap((outcome) =>
      outcome.status === 'rejected' ? [outcome.reason as unknown] : [],
    );
    if (errors.length > 0) throw errors.find((error) => !isRefusal(error)) ?? errors[0];
    await (isPassed ? this.#passOn(job) : this.#stopGroup(job));
  }

  async reportFailed(job: Job, error: unknown): Promise<void> {
    this.#owner.announce('error', error as Error, this.#subjectOf(job));
    await this.#stopGroup(job);
  }

  async handBack(job: Job): Promise<void> {
    job.returned = true;
    await this.#queue.hideFor(0, [...job.messages, ...job.behind]);
  }

  hasRetries(): boolean {
    return this.#mostReceives > 1;
  }

  /** SQS keeps a failed message by itself, until its last receive. A handler that has timed out may still be running. */
  mayRerun({ messages }: Job, result: Result): boolean {
    if (result.ok || result.error instanceof HandlerTimeout) return false;
    return messages.some(({ Attributes }) => Number(Attributes?.ApproximateReceiveCount) >= this.#mostReceives);
  }

  isFinal(error: unknown): boolean {
    return isRefusal(error);
  }

  queuedAt({ messages }: Job): number {
    return Number(messages[0]?.Attributes?.SentTimestamp);
  }

  stopWaiting(reason: 'pause' | 'close'): void {
    if (reason === 'pause') return;
    this.#closing = true;
    this.#owner.closing();
  }

  /** Having it gives the last requests a moment before they are cut off. */
  async afterClose(): Promise<void> {}

  cutOff(): void {
    this.#queue.cutOff();
  }

  async #receive({ count, waitMs }: PollRequest): Promise<Message[]> {
    const options = this.#options;
    const { handleMessageBatch, batchSize = 1, waitTimeSeconds = LONGEST_WAIT_SECONDS } = options;
    // The worker warns of a failed reading, and messages flow without it.
    if (this.#isFirstReceive) await this.backlog().catch(() => {});
    this.#isFirstReceive = false;
    await options.preReceiveMessageCallback?.();
    if (this.#closing) return [];
    // A receive that does not wait asks only some of SQS's servers.
    const waitSeconds = Math.min(waitTimeSeconds, Math.max(1, Math.round(waitMs / 1000)));
    const messages = await this.#queue.receive(handleMessageBatch ? batchSize : count, waitSeconds);
    try {
      await options.postReceiveMessageCallback?.();
    } catch (error) {
      this.#owner.announce('error', new SQSError('postReceiveMessageCallback failed', error, options), undefined);
    }
    return messages;
  }

  async #describe(): Promise<number> {
    try {
      const { waiting, leaseSeconds, mostReceives } = await this.#queue.describe();
      this.#mostReceives = mostReceives;
      this.#leaseSeconds = this.#options.visibilityTimeout ?? leaseSeconds;
      return waiting;
    } catch (error) {
      if (!(error instanceof SQSError && error.code?.startsWith('AccessDenied'))) throw error;
      this.#mayDescribe = false;
      const lost =
        this.#leaseSeconds === undefined ? ', and visibility is not extended unless you set visibilityTimeout' : '';
      throw new Error(`sqs:GetQueueAttributes is not allowed, so the backlog is unknown${lost}.`, { cause: error });
    }
  }

  /** Its slot is free meanwhile, as in sqs-consumer, but neither its message nor its group may start beside the handler. */
  async #outlast(job: Job, overrun: Promise<unknown>, thrown: unknown): Promise<void> {
    const clock = inBackground(this.#owner.clock);
    // Its receive is over, as far as `response_processed` goes.
    this.#done(job, job.messages.length + job.behind.length);
    job.receipt = { ...job.receipt, left: Infinity };
    // A failed extension has been announced.
    do await this.renew(job).catch(() => {});
    while (!(await within(clock, this.renewEveryMs(), overrun)) && !this.#closing);
    if (!this.#closing) await this.#fail(job, thrown);
  }

  async #fail(job: Job, thrown: unknown): Promise<void> {
    const { announce } = this.#owner;
    const { handleMessageBatch, terminateVisibilityTimeout: terminate = false } = this.#options;
    const error = handlerError(thrown, job.messages, handleMessageBatch !== undefined);
    job.returned = true;
    if (handleMessageBatch) announce('error', error, job.messages);
    else if (!(thrown instanceof HandlerTimeout)) announce('processing_error', error, job.messages[0]!);
    try {
      const seconds =
        typeof terminate === 'function' ? atOnce('terminateVisibilityTimeout', terminate(job.messages)) : terminate;
      // Those behind it go first, or the group would stay blocked by them.
      await this.#stopGroup(job);
      if (seconds !== false) await this.#queue.hideFor(seconds === true ? 0 : seconds, job.messages);
    } catch (failure) {
      announce('error', failure as Error, this.#subjectOf(job));
    }
  }

  /** Makes the next message of the group a job. */
  async #passOn(job: Job): Promise<void> {
    const [message, ...behind] = job.behind.splice(0);
    this.#done(job, job.messages.length);
    if (message === undefined) return;
    job.returned = true;
    const next = jobOf([message], behind, job.receipt, job.hiddenAt);
    // Each job's extensions are timed from its own start, so a run of short ones would get none.
    const isDue = this.#owner.clock.now() - job.hiddenAt > (this.renewEveryMs() ?? Infinity);
    const isLost = isDue && (await this.renew(next).then(() => false, isStale));
    if (isLost) this.#done(job, 1 + behind.length);
    else this.#inbox?.deliver([next]);
  }

  /** The job's message stays in the queue, so those behind it must not run yet. */
  async #stopGroup(job: Job): Promise<void> {
    const behind = job.behind.splice(0);
    job.returned = true;
    if (this.holdsBack) this.#carefulUntil = this.#owner.clock.now() + CAREFUL_MS + 1000 * (this.#leaseSeconds || 0);
    if (behind.length > 0) {
      await this.#queue.hideFor(0, behind).catch((error: Error) => this.#owner.announce('error', error, behind));
    }
    this.#done(job, job.messages.length + behind.length);
  }

  #done({ receipt }: Job, messages: number): void {
    receipt.left -= messages;
    if (receipt.left === 0) this.#owner.announce('response_processed');
  }

  #subjectOf({ messages }: Job): Message | Message[] | undefined {
    return this.#options.handleMessageBatch ? messages : messages[0];
  }
}
