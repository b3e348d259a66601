import type { Channel, ConsumeMessage } from 'amqplib';
import type { Lane, Result } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import type { ErrorCode } from '../../support/error-codes.ts';
import { messageOf } from '../../support/errors.ts';
import { atOnce } from '../../support/option-checks.ts';
import type { Inbox, PollRequest, Source } from '../../feeders/worker/index.ts';
import { Arrivals } from './arrivals.ts';
import type { Broker } from './broker.ts';
import { Job } from './job.ts';
import { MOST_PREFETCH, type RabbitOptions } from './options.ts';
import { type Delivery, Session } from './session.ts';
import { offsetOf, StreamPlace } from './stream-place.ts';

/** A broker tells its `consumer_max_per_channel` only once a channel passes it, by closing the connection with this code. */
const NOT_ALLOWED = 530;
const ASSUMED_MAX_PER_CHANNEL = 10;
/** Readings in a row at which added consumers got nothing from a queue with a backlog, before that is worth a warning. */
const STARVED_READINGS = 3;
/** RabbitMQ's own `consumer_timeout`. A broker tells of another only once a delivery has passed it. */
const USUAL_TIMEOUT_MS = 1_800_000;
/** After this many refusals in a row a consumer may be the one at fault, and leaves the others this long to take over. */
const STEP_ASIDE = { refusals: 5, ms: 100 };
/** A stream takes nothing back, so a message that fails runs here again after this long. */
const STREAM_RETRY_MS = 1000;

const jobsOf = (deliveries: Delivery[]): Job[] => deliveries.flatMap(({ message }) => Job.of(message) ?? []);

/** A poll gives the broker room for its count, and waits for what comes. Room that a poll leaves brings jobs unasked. */
export class RabbitSource implements Source<Job> {
  readonly handBackCosts = true;
  readonly #broker: Broker;
  readonly #queue: string;
  readonly #options: RabbitOptions;
  readonly #clock: Clock;
  readonly #lane: () => Lane;
  readonly #arrivals: Arrivals<Job>;
  /** Jobs whose requeue is delayed. Each holds a slot. */
  readonly #delayed = new Set<Job>();
  #inbox: Inbox<Job> | undefined = undefined;
  #session: Session | undefined = undefined;
  #opening: Promise<Session> | undefined = undefined;
  /** A reading that fails closes its channel, so readings have their own. */
  #spare: Promise<Channel> | undefined = undefined;
  /** Unknown until the first message. Each consumer of a stream would get every message. */
  #isStream: boolean | undefined = undefined;
  #mostConsumers = ASSUMED_MAX_PER_CHANNEL - 1;
  #firstLimit: number | undefined = undefined;
  /** Lowered whenever messages have waited here until their timeout. */
  #mostPrefetch = MOST_PREFETCH;
  #timeoutMs: number;
  #mayCancel: Promise<boolean> | undefined = undefined;
  /** At the last reading: whether the queue had other consumers, and whether it was empty. */
  #seen = { others: false, empty: false };
  readonly #place = new StreamPlace();
  #starved = 0;
  #paused = false;
  #closing = false;

  constructor(broker: Broker, queue: string, options: RabbitOptions, clock: Clock, lane: () => Lane) {
    this.#broker = broker;
    this.#queue = queue;
    this.#options = options;
    this.#clock = clock;
    this.#lane = lane;
    this.#timeoutMs = Number(options.arguments?.['x-consumer-timeout'] ?? USUAL_TIMEOUT_MS);
    this.#arrivals = new Arrivals(clock, (jobs) => {
      this.#inbox?.deliver(jobs);
      if (this.#session?.room === 0 && this.#mayAdd) this.#inbox?.pollIn(0);
    });
  }

  /** An added consumer stays only if a poll follows the end of its job. */
  get holdsBack(): boolean {
    return this.#session?.hasAdded === true;
  }

  get #isSingle(): boolean {
    return this.#options.prefetch !== undefined || this.#options.exclusive === true;
  }

  get #mayAdd(): boolean {
    return !this.#isSingle && this.#mostConsumers > 1 && this.#isStream === false;
  }

  attachInbox(inbox: Inbox<Job>): void {
    this.#inbox = inbox;
  }

  async poll({ count, waitMs }: PollRequest): Promise<Job[]> {
    this.#paused = this.#closing;
    const session =
      this.#session ?? (await (this.#opening ??= this.#open().finally(() => (this.#opening = undefined))));
    if (this.#paused) return [];
    const jobs = this.#arrivals.wait(count, waitMs);
    const limit = this.#mayAdd ? this.#lane().limit : undefined;
    session.open(this.#arrivals.wanted, this.#firstPrefetch(), limit).catch((error: unknown) => {
      this.#arrivals.endWaits(error);
    });
    return jobs;
  }

  async report(job: Job, result: Result): Promise<void> {
    if (!job.delivery.session.isOpen) throw new Error('its channel has closed, so the broker delivers it again');
    if (job.how === undefined && result.ok) job.settle('ack');
    else if (job.how === undefined && !result.ok) {
      const requeues = this.#requeues(job.delivery.message, result.error);
      if (requeues && this.#isStream) return this.#retryHere(job);
      if (job.isForOthers) await this.#stepAside();
      job.settle(requeues ? 'reject and requeue' : 'reject and drop');
    }
    if (job.delayed === undefined) return;
    if (this.#closing) return job.hurry();
    this.#delayed.add(job);
    await job.delayed;
    this.#delayed.delete(job);
  }

  /** Outside a close, it has waited too long for a slot, and would only come straight back. */
  async handBack(job: Job): Promise<void> {
    if (!this.#closing) {
      this.#holdFewer([job]);
      await this.#stepAside();
    }
    job.settle('nack and requeue', true);
  }

  deadlineMs(): number | undefined {
    return this.#isStream ? undefined : this.#timeoutMs;
  }

  /** A `requeue` function often refuses only the second delivery, so it is asked of a first. */
  hasRetries({ how, delivery: { message } }: Job, result: Result): boolean {
    if (result.ok || how !== undefined) return false;
    return this.#requeues({ ...message, fields: { ...message.fields, redelivered: false } }, result.error);
  }

  /**
   * A requeued message comes first again, ahead of the fresh ones that could show an outage to be none. So it goes back
   * only if another consumer may take it, and at most twice where that counts toward a delivery limit, which is unknown.
   */
  mayRerun(job: Job, result: Result): boolean {
    const { message, session } = job.delivery;
    if (result.ok || job.how !== undefined || !session.isOpen) return false;
    const mayBeOurFault = this.#seen.others && (this.#lane().outage?.refusals ?? 0) >= STEP_ASIDE.refusals;
    const mayGoBack = (message.properties.headers?.['x-delivery-count'] ?? 0) < (this.#seen.empty ? 2 : 1);
    job.isForOthers = mayBeOurFault && mayGoBack && !this.#isStream && this.#requeues(message, result.error);
    return !job.isForOthers;
  }

  isFinal(): boolean {
    return true;
  }

  async backlog(): Promise<number> {
    const session = this.#session;
    if (session === undefined) return 0;
    const spare = (this.#spare ??= this.#broker.openChannel());
    try {
      const hasOthers = session.beginCount();
      const { messageCount, consumerCount } = await (await spare).checkQueue(this.#queue);
      this.#seen = { others: hasOthers(consumerCount) ?? this.#seen.others, empty: messageCount === 0 };
      this.#checkStarved(messageCount > 0 && session.hasAdded && session.room > 0);
      return messageCount;
    } catch (error) {
      if (this.#spare === spare) this.#spare = undefined;
      throw error;
    }
  }

  queuedAt({ delivery: { message } }: Job): number | undefined {
    // AMQP's timestamp is in seconds, but many publishers set ms.
    const stamp: unknown = message.properties.timestamp;
    return typeof stamp === 'number' ? (stamp < 1e11 ? 1000 * stamp : stamp) : undefined;
  }

  stopWaiting(reason: 'pause' | 'close'): void {
    this.#paused = true;
    if (reason === 'pause') return void this.#suspend();
    this.#closing = true;
    // A poll stays open until the last cancel is answered, so that the drain waits for what is on its way.
    void this.#session?.stop().then(() => this.#arrivals.endWaits());
    for (const job of this.#delayed) job.hurry();
  }

  async afterClose(): Promise<void> {
    const spare = this.#spare?.then((channel) => channel.close()).catch(() => {});
    await Promise.all([this.#session?.close(), spare]);
    await this.#broker.close();
  }

  cutOff(): void {
    this.#broker.cutOff();
  }

  /** One consumer starts with the whole limit, as it would without flyball, since a queue may serve no other. */
  #firstPrefetch(): number {
    const { mode, limit, settings } = this.#lane();
    this.#firstLimit ??= limit;
    const adaptive = this.#isSingle ? settings.max : Math.max(limit, this.#firstLimit);
    return Math.min(this.#mostPrefetch, this.#options.prefetch ?? (mode === 'enforce' ? adaptive : limit));
  }

  /** Each time that a message waits here in vain, a quorum queue counts a delivery. */
  #holdFewer(jobs: readonly Job[]): void {
    const waited = jobs.find(({ hasRun }) => !hasRun);
    if (waited === undefined) return;
    const half = Math.ceil(waited.delivery.consumer.prefetch / 2);
    this.#mostPrefetch = Math.max(1, Math.min(this.#mostPrefetch, half, this.#lane().limit));
  }

  /** Takes no more messages until the next poll, unless that could delete the queue. A stream's hold up nobody. */
  async #suspend(): Promise<void> {
    if (this.#session === undefined || this.#isStream) return;
    if (await (this.#mayCancel ??= this.#broker.outlivesConsumers(this.#queue))) await this.#session?.suspend();
    this.#arrivals.endWaits();
  }

  async #stepAside(): Promise<void> {
    this.#inbox?.pollAfter(STEP_ASIDE.ms);
    await this.#suspend();
  }

  #retryHere({ delivery }: Job): void {
    const again = (): void => {
      delivery.message.fields.redelivered = true;
      if (delivery.session.isOpen && !this.#closing) this.#delivered(delivery);
    };
    this.#clock.after(this.#options.requeueDelayMs || STREAM_RETRY_MS, again, true);
  }

  async #open(): Promise<Session> {
    const channel = await this.#broker.openChannel();
    const session: Session = new Session(channel, this.#queue, this.#options, this.#clock, {
      mostConsumers: this.#mostConsumers,
      delivered: (delivery) => this.#delivered(delivery),
      moreArguments: () => (this.#isStream ? this.#place.resume() : undefined),
      cancelled: (lost) => {
        // From 4.3, this is how a broker says that it has timed a consumer out and requeued what that held.
        const jobs = jobsOf(lost);
        this.#holdFewer(jobs);
        this.#inbox?.lose(jobs, new Error('the broker cancelled its consumer'));
        for (const job of jobs) if (!job.hasRun) job.settle('nack and requeue', true);
        this.#inbox?.pollIn(0);
      },
      ended: (lost, cause) => {
        if (this.#session !== session) return;
        this.#session = undefined;
        this.#mayCancel = undefined;
        if (session.hasAdded && Object(cause).code === NOT_ALLOWED) this.#useFewerConsumers(cause);
        // A message keeps its offset header when a program copies it from a stream to a queue.
        if (messageOf(cause).includes("invalid arg 'x-stream-offset'")) this.#isStream = false;
        this.#arrivals.endWaits(cause);
        const timeoutMs = /Timeout value used: (\d+) ms/.exec(messageOf(cause))?.[1];
        if (timeoutMs !== undefined) {
          this.#timeoutMs = Number(timeoutMs);
          this.#holdFewer(jobsOf(lost));
        }
        this.#inbox?.lose(jobsOf(lost), cause);
      },
    });
    try {
      await this.#options.setup?.(channel);
      if (!session.isOpen || this.#closing) throw new Error('the channel closed before it could consume');
    } catch (error) {
      await session.close();
      throw error;
    }
    return (this.#session = session);
  }

  #useFewerConsumers(refusal: unknown): void {
    const maxPerChannel = Number(/maximum \((\d+)\)/.exec(messageOf(refusal))?.[1] ?? 1);
    // If it kept within that bound already, `setup` has started consumers too, and there is no telling how many.
    this.#mostConsumers = maxPerChannel > this.#mostConsumers ? 1 : maxPerChannel - 1;
    if (!this.#mayAdd) this.#warnOfOne('is on a broker that limits the consumers of a channel');
  }

  #delivered(delivery: Delivery): void {
    const { session, message } = delivery;
    const offset = offsetOf(message);
    if (this.#isStream === undefined) {
      this.#isStream = offset !== undefined;
      if (this.#isStream && !this.#isSingle && this.#lane().mode === 'enforce') this.#warnOfOne('is a stream');
    }
    const place = this.#isStream && offset !== undefined ? this.#place : undefined;
    if (place?.arrive(offset!) === false) return session.settle(delivery, 'ack');
    const job: Job = new Job(delivery, this.#clock, this.#options.requeueDelayMs ?? 0, () => {
      if (job.hasRun) place?.finish(offset!);
      session.shrink(this.#mayAdd ? this.#lane().limit : Infinity);
    });
    this.#arrivals.add(job);
  }

  #requeues(message: ConsumeMessage, error: unknown): boolean {
    const { requeue = true } = this.#options;
    try {
      return typeof requeue === 'function' ? atOnce('requeue', requeue(message, error)) : requeue;
    } catch (thrown) {
      this.#warn(
        'FLYBALL_LISTENER_FAILED',
        `threw in its requeue function, so the message is kept: ${messageOf(thrown)}`,
      );
      return true;
    }
  }

  #checkStarved(isStarved: boolean): void {
    this.#starved = isStarved && this.#session?.servesAdded === false ? this.#starved + 1 : 0;
    if (this.#starved === STARVED_READINGS) this.#warnOfOne('seems to have a single active consumer');
  }

  #warnOfOne(why: string): void {
    this.#warn(
      'FLYBALL_RABBIT_ONE_CONSUMER',
      `reads a queue that ${why}, so added consumers cannot raise its concurrency. Set prefetch to the most that may run at once.`,
    );
  }

  #warn(code: ErrorCode, text: string): void {
    const { name, events } = this.#lane();
    events.warnSparingly({ code, lane: name, message: `Consumer "${name}" ${text}` });
  }
}
