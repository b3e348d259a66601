import type { ConsumeMessage } from 'amqplib';
import type { Lane, Result } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { atOnce } from '../../support/option-checks.ts';
import { Waits } from '../../support/waits.ts';
import { mayBeSick } from '../../feeders/worker/failures.ts';
import type { Inbox, PollRequest, Source } from '../../feeders/worker/index.ts';
import { Arrivals } from './arrivals.ts';
import type { Broker } from './broker.ts';
import { RabbitJob } from './job.ts';
import type { RabbitOptions } from './options.ts';
import { Prefetch } from './prefetch.ts';
import { QueueState } from './queue-state.ts';
import { type Delivery, Session } from './session.ts';
import type { Settlement } from './settlements.ts';
import { offsetOf, StreamPlace } from './stream-place.ts';

/** A broker closes the connection with this code when a channel passes its `consumer_max_per_channel`. */
const NOT_ALLOWED = 530;
/** Readings in a row at which added consumers got nothing from a queue with a backlog, before that is worth a warning. */
const STARVED_READINGS = 3;
/** How long the other consumers are left to take a message that goes back. */
const STEP_ASIDE_MS = 100;
/** A stream takes nothing back, so a message that fails runs here again after this long. */
const STREAM_RETRY_MS = 1000;

const jobsOf = (deliveries: Delivery[]): RabbitJob[] =>
  deliveries.flatMap(({ message }) => RabbitJob.of(message) ?? []);

/** A poll gives the broker room for its count, and waits for what comes. Room that a poll leaves brings jobs unasked. */
export class RabbitSource implements Source<RabbitJob> {
  readonly handBackCosts = true;
  readonly #broker: Broker;
  readonly #queue: string;
  readonly #options: RabbitOptions;
  readonly #clock: Clock;
  readonly #lane: () => Lane;
  readonly #arrivals: Arrivals<RabbitJob>;
  readonly #prefetch: Prefetch;
  readonly #state: QueueState;
  readonly #place: StreamPlace;
  /** The delays of requeues, each of which holds a slot. It is closed as soon as the worker begins to close. */
  readonly #delays: Waits;
  #inbox: Inbox<RabbitJob> | undefined = undefined;
  #session: Session | undefined = undefined;
  #opening: Promise<Session> | undefined = undefined;
  #mayCancel: Promise<boolean> | undefined = undefined;
  #starved = 0;
  #paused = false;

  constructor(broker: Broker, queue: string, options: RabbitOptions, clock: Clock, lane: () => Lane) {
    this.#broker = broker;
    this.#queue = queue;
    this.#options = options;
    this.#clock = clock;
    this.#lane = lane;
    this.#delays = new Waits(clock);
    this.#prefetch = new Prefetch(options, lane);
    this.#state = new QueueState(broker, queue);
    this.#place = new StreamPlace(options.arguments?.['x-stream-offset']);
    this.#arrivals = new Arrivals(clock, (jobs) => {
      this.#inbox?.deliver(jobs);
      if (this.#session?.room === 0 && this.#mayAdd) this.#inbox?.pollIn(0);
    });
  }

  /** An added consumer stays only if a poll follows the end of its job. */
  get holdsBack(): boolean {
    return this.#session?.hasAdded === true;
  }

  /** Each consumer of a stream would get every message. */
  get #mayAdd(): boolean {
    return !this.#prefetch.isSingle && this.#prefetch.mostConsumers > 1 && this.#place.isStream === false;
  }

  get #isOnlyAttempt(): boolean {
    return this.#options.outageGraceMs === undefined && this.#state.deliveryLimit === 0;
  }

  attachInbox(inbox: Inbox<RabbitJob>): void {
    this.#inbox = inbox;
  }

  async poll({ count, waitMs }: PollRequest): Promise<RabbitJob[]> {
    this.#paused = this.#delays.closed;
    const session =
      this.#session ?? (await (this.#opening ??= this.#open().finally(() => (this.#opening = undefined))));
    if (this.#paused) return [];
    const jobs = this.#arrivals.wait(count, waitMs);
    const limit = this.#mayAdd ? this.#lane().limit : undefined;
    const askedAt = this.#clock.now();
    session.open(this.#arrivals.wanted, this.#prefetch.first, limit).then(
      () => this.#place.subscribed(askedAt),
      (error: unknown) => this.#arrivals.endWaits(this.#place.isRefusedBy(error) ? undefined : error),
    );
    return jobs;
  }

  async report(job: RabbitJob, result: Result): Promise<void> {
    if (!job.delivery.session.isOpen) throw new Error('its channel has closed, so the broker delivers it again');
    if (result.ok) job.settle('ack');
    else if (job.how === undefined) {
      const requeues = this.#requeues(job.delivery.message, result.error);
      if (requeues && this.#place.isStream) return this.#retryHere(job);
      job.settle(requeues ? 'reject and requeue' : 'reject and drop');
    }
    return job.delayed;
  }

  /** Outside a close, it has waited too long for a slot, and would only come straight back. */
  async handBack(job: RabbitJob): Promise<void> {
    if (!this.#delays.closed) {
      this.#prefetch.cut([job]);
      await this.#stepAside();
    }
    job.settle('nack and requeue', true);
  }

  deadlineMs(): number | undefined {
    return this.#place.isStream ? undefined : this.#prefetch.timeoutMs;
  }

  /** A `requeue` function often refuses only the second delivery, so it is asked of a first. */
  hasRetries({ how, delivery: { message } }: RabbitJob, result: Result): boolean {
    if (result.ok || how !== undefined) return false;
    return this.#requeues({ ...message, fields: { ...message.fields, redelivered: false } }, result.error);
  }

  /** A requeued message comes first again, ahead of the fresh ones that could show an outage to be none. So most wait here. */
  mayRerun(job: RabbitJob, result: Result): boolean {
    const isOpen = !result.ok && job.how === undefined && job.delivery.session.isOpen;
    return isOpen && !this.#isForOthers(job, result) && !this.#isOnlyAttempt;
  }

  async postpone(job: RabbitJob, _delayMs: number, result: Result): Promise<boolean> {
    if (job.how !== undefined || !job.delivery.session.isOpen || !this.#isForOthers(job, result)) return false;
    await this.#stepAside();
    job.settle('nack and requeue', true);
    return true;
  }

  isFinal(): boolean {
    return true;
  }

  async backlog(): Promise<number> {
    const session = this.#session;
    if (session === undefined) return 0;
    const waiting = await this.#state.read(session);
    const isStarved = waiting > 0 && session.hasAdded && session.room > 0 && !session.servesAdded;
    this.#starved = isStarved ? this.#starved + 1 : 0;
    if (this.#starved === STARVED_READINGS) this.#warnOfOne('seems to have a single active consumer');
    return waiting;
  }

  queuedAt({ delivery: { message } }: RabbitJob): number | undefined {
    // AMQP's timestamp is in seconds, but many publishers set ms.
    const stamp: unknown = message.properties.timestamp;
    return typeof stamp === 'number' ? (stamp < 1e11 ? 1000 * stamp : stamp) : undefined;
  }

  stopWaiting(reason: 'pause' | 'close'): void {
    this.#paused = true;
    if (reason === 'pause') return void this.#suspend();
    this.#delays.close();
    // A poll stays open until the last cancel is answered, so that the drain waits for what is on its way.
    void this.#session?.stop().then(() => this.#arrivals.endWaits());
  }

  async afterClose(): Promise<void> {
    await Promise.all([this.#session?.close(), this.#state.close()]);
    await this.#broker.close();
  }

  cutOff(): void {
    this.#broker.cutOff();
  }

  /** True if the fault may be this replica's, and another consumer can have the message. */
  #isForOthers({ delivery: { message } }: RabbitJob, result: Result): boolean {
    if (result.ok || !mayBeSick(this.#lane()) || this.#place.isStream) return false;
    // In this order, since the first learns the queue's type, without which the others may be miscounted.
    return this.#state.mayTakeBack(message) && this.#state.hasOthers && this.#requeues(message, result.error);
  }

  /** Takes no more messages until the next poll, unless that could delete the queue. A stream's hold up nobody. */
  async #suspend(): Promise<void> {
    if (this.#session === undefined || this.#place.isStream) return;
    if (await (this.#mayCancel ??= this.#state.outlivesConsumers())) await this.#session?.suspend();
    this.#arrivals.endWaits();
  }

  async #stepAside(): Promise<void> {
    this.#inbox?.pollAfter(STEP_ASIDE_MS);
    await this.#suspend();
  }

  #retryHere({ delivery }: RabbitJob): void {
    const again = (): void => {
      delivery.message.fields.redelivered = true;
      if (delivery.session.isOpen && !this.#delays.closed) this.#delivered(delivery);
    };
    this.#clock.after(this.#options.requeueDelayMs || STREAM_RETRY_MS, again, true);
  }

  async #open(): Promise<Session> {
    const channel = await this.#broker.openChannel();
    const session: Session = new Session(channel, this.#queue, this.#options, this.#clock, {
      mostConsumers: this.#prefetch.mostConsumers,
      delivered: (delivery) => this.#delivered(delivery),
      moreArguments: () => this.#place.resume(this.#clock.now()),
      cancelled: (lost) => {
        // From 4.3, this is how a broker says that it has timed a consumer out and requeued what that held.
        const jobs = jobsOf(lost);
        this.#prefetch.cut(jobs);
        this.#inbox?.lose(jobs, new Error('the broker cancelled its consumer'));
        for (const job of jobs) if (!job.hasRun) job.settle('nack and requeue', true);
        this.#inbox?.pollIn(0);
      },
      ended: (lost, cause) => {
        if (this.#session !== session) return;
        this.#session = undefined;
        this.#mayCancel = undefined;
        if (session.hasAdded && Object(cause).code === NOT_ALLOWED) {
          this.#prefetch.useFewerConsumers(cause);
          if (!this.#mayAdd) this.#warnOfOne('is on a broker that limits the consumers of a channel');
        }
        this.#arrivals.endWaits(this.#place.isRefusedBy(cause) ? undefined : cause);
        this.#prefetch.ended(jobsOf(lost), cause);
        this.#inbox?.lose(jobsOf(lost), cause);
      },
    });
    try {
      await this.#options.setup?.(channel);
      if (!session.isOpen || this.#delays.closed) throw new Error('the channel closed before it could consume');
    } catch (error) {
      await session.close();
      throw error;
    }
    return (this.#session = session);
  }

  #delivered(delivery: Delivery): void {
    const { session, message } = delivery;
    const [offset, place] = [offsetOf(message), this.#place];
    if (place.isStream === undefined) {
      place.isStream = offset !== undefined;
      if (place.isStream && !this.#prefetch.isSingle && this.#lane().mode === 'enforce') this.#warnOfOne('is a stream');
    }
    const hasPlace = place.isStream && offset !== undefined;
    if (hasPlace && !place.arrive(offset)) return session.settle(delivery, 'ack');
    const send = (how: Settlement): void => {
      if (hasPlace && job.hasRun) place.finish(offset);
      if (this.#prefetch.recover(job, session.room === 0)) void this.#suspend();
      else session.shrink(this.#mayAdd ? this.#lane().limit : Infinity);
      session.settle(delivery, how);
    };
    const job: RabbitJob = new RabbitJob(delivery, this.#clock.now(), (how, isUrgent) => {
      // A requeued message comes straight back, so one that fails again may wait first.
      const delayMs = how.endsWith('requeue') && message.fields.redelivered && this.#options.requeueDelayMs;
      return delayMs && !isUrgent ? this.#delays.rest(delayMs).then(() => send(how)) : send(how);
    });
    this.#arrivals.add(job);
  }

  #requeues(message: ConsumeMessage, error: unknown): boolean {
    const { requeue = true } = this.#options;
    try {
      return typeof requeue === 'function' ? atOnce('requeue', requeue(message, error)) : requeue;
    } catch (thrown) {
      const text = `Consumer "${this.#lane().name}" threw in its requeue function, so the message is kept: ${messageOf(thrown)}`;
      this.#lane().warn('FLYBALL_LISTENER_FAILED', text);
      return true;
    }
  }

  #warnOfOne(why: string): void {
    const text = `Consumer "${this.#lane().name}" reads a queue that ${why}, so added consumers cannot raise its concurrency. Set prefetch to the most that may run at once.`;
    this.#lane().warn('FLYBALL_RABBIT_ONE_CONSUMER', text);
  }
}
