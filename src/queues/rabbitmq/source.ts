import type { Channel } from 'amqplib';
import type { Lane, Result } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import type { ErrorCode } from '../../support/error-codes.ts';
import { messageOf } from '../../support/errors.ts';
import { atOnce } from '../../support/option-checks.ts';
import type { Inbox, PollRequest, Source } from '../../feeders/worker/index.ts';
import { Arrivals } from './arrivals.ts';
import type { Broker } from './broker.ts';
import { Job } from './job.ts';
import { MOST_PREFETCH, type RabbitOptions, REQUEUE_DELAY_MS } from './options.ts';
import { type Delivery, Session } from './session.ts';

/** A broker tells its `consumer_max_per_channel` only once a channel passes it, by closing the connection with this code. */
const NOT_ALLOWED = 530;
const ASSUMED_MAX_PER_CHANNEL = 10;
/** Readings in a row at which added consumers got nothing from a queue with a backlog, before that is worth a warning. */
const STARVED_READINGS = 3;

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
  #starved = 0;
  #closing = false;

  constructor(broker: Broker, queue: string, options: RabbitOptions, clock: Clock, lane: () => Lane) {
    this.#broker = broker;
    this.#queue = queue;
    this.#options = options;
    this.#clock = clock;
    this.#lane = lane;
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
    const session =
      this.#session ?? (await (this.#opening ??= this.#open().finally(() => (this.#opening = undefined))));
    if (this.#closing) return [];
    const jobs = this.#arrivals.wait(count, waitMs);
    const limit = this.#mayAdd ? this.#lane().limit : undefined;
    session.open(this.#arrivals.wanted, this.#firstPrefetch(), limit).catch((error: unknown) => {
      this.#arrivals.endWaits(error);
    });
    return jobs;
  }

  async report(job: Job, result: Result): Promise<void> {
    if (!job.delivery.session.isOpen) throw new Error('its channel has closed, so the broker delivers it again');
    if (job.how === undefined) job.settle(result.ok ? 'ack' : this.#requeues(job, result.error) ? 'requeue' : 'drop');
    if (job.delayed === undefined) return;
    if (this.#closing) return job.hurry();
    this.#delayed.add(job);
    await job.delayed;
    this.#delayed.delete(job);
  }

  async handBack(job: Job): Promise<void> {
    job.settle('requeue', true);
  }

  mayRerun(job: Job, result: Result): boolean {
    return !result.ok && job.how === undefined && job.delivery.session.isOpen;
  }

  isFinal(): boolean {
    return true;
  }

  async backlog(): Promise<number> {
    const session = this.#session;
    if (session === undefined) return 0;
    const spare = (this.#spare ??= this.#broker.openChannel());
    try {
      const { messageCount } = await (await spare).checkQueue(this.#queue);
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
    if (reason === 'pause') return;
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
    return this.#options.prefetch ?? Math.min(MOST_PREFETCH, mode === 'enforce' ? adaptive : limit);
  }

  async #open(): Promise<Session> {
    const channel = await this.#broker.openChannel();
    const session: Session = new Session(channel, this.#queue, this.#options, this.#clock, {
      mostConsumers: this.#mostConsumers,
      delivered: (delivery) => this.#delivered(delivery),
      cancelled: () => this.#inbox?.pollIn(0),
      ended: (lost, cause) => {
        if (this.#session !== session) return;
        this.#session = undefined;
        if (session.hasAdded && Object(cause).code === NOT_ALLOWED) this.#useFewerConsumers(cause);
        this.#arrivals.endWaits(cause);
        this.#inbox?.lose(
          lost.flatMap(({ message }) => Job.of(message) ?? []),
          cause,
        );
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
    if (this.#isStream === undefined) {
      this.#isStream = message.properties.headers?.['x-stream-offset'] !== undefined;
      if (this.#isStream && !this.#isSingle && this.#lane().mode === 'enforce') this.#warnOfOne('is a stream');
    }
    const shrink = (): void => session.shrink(this.#mayAdd ? this.#lane().limit : Infinity);
    this.#arrivals.add(new Job(delivery, this.#clock, this.#options.requeueDelayMs ?? REQUEUE_DELAY_MS, shrink));
  }

  #requeues({ delivery }: Job, error: unknown): boolean {
    const { requeue = true } = this.#options;
    try {
      return typeof requeue === 'function' ? atOnce('requeue', requeue(delivery.message, error)) : requeue;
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
