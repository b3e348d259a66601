import { randomUUID } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import type { Channel, ConsumeMessage } from 'amqplib';
import type { Clock } from '../../support/clock.ts';
import { Timer } from '../../support/timer.ts';
import { MOST_PREFETCH, type RabbitOptions } from './options.ts';
import { type Settlement, Settlements } from './settlements.ts';

/** How long an added consumer waits for its slot to be reserved again, before it is retired. */
const RETIRE_MS = 20;
/** A broker has taken in a settlement within this long. */
const SETTLING_MS = 200;

interface Consumer {
  readonly tag: string;
  readonly prefetch: number;
  /** Deliveries that the broker still counts against its prefetch. */
  unsettled: number;
}

export interface Delivery {
  readonly message: ConsumeMessage;
  readonly session: Session;
  readonly consumer: Consumer;
}

export interface SessionListener {
  /** How many consumers it may keep. There is one more for a moment while the first is replaced. */
  readonly mostConsumers: number;
  delivered(delivery: Delivery): void;
  /** What a new consumer needs beside the user's `arguments`. */
  moreArguments(): object | undefined;
  /** The broker has cancelled a consumer, as when its queue is gone or it has timed out. */
  cancelled(lost: Delivery[]): void;
  /** The channel has closed, so the broker has requeued whatever was not settled. */
  ended(lost: Delivery[], cause: unknown): void;
}

/**
 * The consumers of one channel. A consumer's prefetch cannot be changed, so the number in flight follows the
 * consumers that are added and retired, whose prefetches add up to the limit. A consumer is retired only while
 * it has no room, since a quorum queue redelivers whatever is on its way to one that is cancelled.
 */
export class Session {
  isOpen = true;
  /** True once a consumer other than the first has had a message. */
  servesAdded = false;
  /** How many consumers it has started, and how many of those the broker has cancelled or confirmed as cancelled. */
  readonly #counts = { started: 0, ended: 0 };
  /** When a cancelled consumer's message was last settled. */
  #releasedAt = -Infinity;
  readonly #channel: Channel;
  readonly #settlements: Settlements;
  readonly #queue: string;
  readonly #options: RabbitOptions;
  readonly #clock: Clock;
  readonly #listener: SessionListener;
  readonly #consumers = new Set<Consumer>();
  /** Consumers whose cancel the broker has yet to answer. */
  readonly #retiring = new Set<Consumer>();
  readonly #unsettled = new Set<Delivery>();
  /** Settlements that are not sent yet, because each would give its consumer room for another message. */
  readonly #withheld = new Map<Delivery, { readonly how: Settlement; readonly since: number }>();
  /** It is retired only by `shrink`, so an auto-delete queue always has a consumer. */
  #first: Consumer | undefined = undefined;
  #prefetch = 0;
  readonly #sweeping: Timer;
  #stopping: Promise<unknown> | undefined = undefined;
  #room = 0;

  constructor(channel: Channel, queue: string, options: RabbitOptions, clock: Clock, listener: SessionListener) {
    this.#channel = channel;
    this.#settlements = new Settlements(channel);
    this.#queue = queue;
    this.#options = options;
    this.#clock = clock;
    this.#listener = listener;
    this.#sweeping = new Timer(clock, () => this.#sweep(), true);
    let cause: unknown = new Error('its channel closed');
    const note = (error: unknown): unknown => (cause = error);
    // A channel that goes down with its connection is not told why.
    const connection = channel.connection as unknown as EventEmitter;
    connection.setMaxListeners(0).prependListener('error', note);
    channel.on('error', note);
    channel.once('close', () => {
      connection.off('error', note);
      this.isOpen = false;
      this.#sweeping.clear();
      listener.ended([...this.#unsettled], cause);
    });
  }

  /** How many more messages the broker may send. */
  get room(): number {
    return this.#room;
  }

  get hasAdded(): boolean {
    return this.#consumers.size > 1;
  }

  /**
   * Call it before asking for the queue's number of consumers. The function returned says from that number whether
   * some are not its own, or nothing if a change that the broker may not have seen leaves that in doubt.
   */
  beginCount(isQuorum: boolean): (consumerCount: number) => boolean | undefined {
    const [{ ended }, since] = [this.#counts, this.#clock.now() - SETTLING_MS];
    return (consumerCount) => {
      const holders = new Set(Array.from(this.#unsettled, ({ consumer }) => consumer));
      const cancelled = [...holders].filter((one) => !this.#consumers.has(one) && !this.#retiring.has(one)).length;
      // A quorum queue counts a cancelled consumer for as long as that holds messages, and a classic one does not.
      const own = this.#counts.started - ended + (isQuorum ? cancelled : 0);
      return this.#releasedAt > since ? undefined : consumerCount > own;
    };
  }

  /** Deliveries up to and including this one that are not settled yet. */
  upTo({ message }: Delivery): Delivery[] {
    return [...this.#unsettled].filter((other) => other.message.fields.deliveryTag <= message.fields.deliveryTag);
  }

  /** Makes room for `wanted` messages. It adds consumers only if it is given the `limit` that they may add up to. */
  async open(wanted: number, firstPrefetch: number, limit: number | undefined): Promise<void> {
    const opening: Promise<unknown>[] = [];
    if (this.#stopping) return;
    if (this.#first === undefined) opening.push(this.#consume((this.#first = this.#add(firstPrefetch))));
    for (const [delivery, { how }] of this.#withheld) {
      if (this.#room >= wanted) break;
      if (this.#consumers.has(delivery.consumer)) this.#send(delivery, how);
    }
    if (limit !== undefined && this.#room < wanted) {
      for (const consumer of this.#grow(wanted - this.#room, limit)) opening.push(this.#consume(consumer));
    }
    await Promise.all(opening);
  }

  /** Retires a consumer while the standing prefetches add up to more than the limit, if that redelivers nothing. */
  shrink(limit: number): void {
    let standing = 0;
    for (const consumer of this.#consumers) if (this.#isStanding(consumer)) standing += consumer.prefetch;
    if (this.#stopping || standing <= Math.max(1, limit)) return;
    const consumer = this.#smallestFull(({ prefetch }) => prefetch > 1);
    if (consumer === undefined) return;
    if (consumer !== this.#first) return void this.#cancel(consumer);
    // Where only one consumer is served, its replacement would run one message at a time for good. So try another first.
    if (!this.servesAdded) {
      if (!this.hasAdded) this.#consume(this.#add(1)).catch(() => {});
      return;
    }
    this.#first = this.#add(1);
    this.#consume(this.#first).catch(() => {});
    void this.#cancel(consumer);
  }

  /** Once for each delivery: a second settlement would close the channel. */
  settle(delivery: Delivery, how: Settlement): void {
    if (!this.isOpen || !this.#unsettled.delete(delivery)) return;
    const { consumer } = delivery;
    const isGone = !this.#consumers.has(consumer) && !this.#retiring.has(consumer);
    if (isGone || (this.#isStanding(consumer) && !this.#retiring.has(consumer))) return this.#send(delivery, how);
    this.#withheld.set(delivery, { how, since: this.#clock.now() });
    if (!this.#sweeping.isSet) this.#sweeping.set(RETIRE_MS);
  }

  /** Cancels every consumer until the next `open`. What is delivered already can still be settled. */
  suspend(): Promise<unknown> {
    // Those with room go first, since they still bring messages.
    const consumers = [...this.#consumers].sort((a, b) => a.unsettled - b.unsettled);
    return Promise.all(consumers.map((consumer) => this.#cancel(consumer)));
  }

  stop(): Promise<unknown> {
    return (this.#stopping ??= this.suspend());
  }

  /** The broker answers a close only after the settlements before it. */
  async close(): Promise<void> {
    await this.stop();
    for (const [delivery, { how }] of this.#withheld) this.#send(delivery, how);
    this.#settlements.flush();
    if (this.isOpen) await this.#channel.close().catch(() => {});
  }

  /** Its settlements go out at once. Any other consumer stands for one slot, and lasts while that is reserved again. */
  #isStanding(consumer: Consumer): boolean {
    return consumer === this.#first || consumer.prefetch > 1;
  }

  #smallestFull(isFit: (consumer: Consumer) => boolean): Consumer | undefined {
    const full = [...this.#consumers].filter((one) => one.unsettled >= one.prefetch && isFit(one));
    return full.sort((a, b) => a.prefetch - b.prefetch)[0];
  }

  /** New consumers with room for `missing` more messages. */
  #grow(missing: number, limit: number): Consumer[] {
    const places = this.#listener.mostConsumers - this.#consumers.size;
    if (missing <= places) return Array.from({ length: missing }, () => this.#add(1));
    if (places > 0) return [this.#add(Math.min(MOST_PREFETCH, missing))];
    const old = this.#smallestFull((consumer) => consumer !== this.#first);
    if (old === undefined) return [];
    const unused = [...this.#consumers].reduce((left, { prefetch }) => left - prefetch, limit);
    void this.#cancel(old);
    // Slots come free one by one, so without doubling each would cost a replacement.
    const step = Math.max(missing, Math.min(old.prefetch, unused));
    return [this.#add(Math.min(MOST_PREFETCH, old.prefetch + step))];
  }

  #add(prefetch: number): Consumer {
    // A tag that is used again confuses the broker's count.
    const consumer = { tag: `${this.#options.consumerTag ?? 'flyball'}-${randomUUID()}`, prefetch, unsettled: 0 };
    this.#consumers.add(consumer);
    this.#room += prefetch;
    this.#counts.started++;
    return consumer;
  }

  async #consume(consumer: Consumer): Promise<void> {
    const { exclusive, priority, arguments: given } = this.#options;
    const extra = { ...given, ...this.#listener.moreArguments() };
    const options = { consumerTag: consumer.tag, exclusive, priority, arguments: extra };
    const isNew = this.#prefetch !== consumer.prefetch;
    this.#prefetch = consumer.prefetch;
    // amqplib sends these in order, each when the one before is answered.
    await Promise.all([
      isNew && this.#channel.prefetch(consumer.prefetch),
      this.#channel.consume(this.#queue, (message) => this.#receive(consumer, message), options),
    ]);
  }

  #receive(consumer: Consumer, message: ConsumeMessage | null): void {
    if (message === null) {
      this.#forget(consumer);
      this.#sendWithheld(consumer);
      this.#counts.ended++;
      return this.#listener.cancelled([...this.#unsettled].filter((one) => one.consumer === consumer));
    }
    const delivery = { message, session: this, consumer };
    consumer.unsettled++;
    if (consumer !== this.#first) this.servesAdded = true;
    if (this.#consumers.has(consumer)) this.#room--;
    this.#unsettled.add(delivery);
    this.#listener.delivered(delivery);
  }

  #send(delivery: Delivery, how: Settlement): void {
    const { message, consumer } = delivery;
    this.#withheld.delete(delivery);
    consumer.unsettled--;
    if (this.#consumers.has(consumer)) this.#room++;
    else this.#releasedAt = this.#clock.now();
    this.#settlements.add(message, how);
  }

  #sendWithheld(consumer: Consumer): void {
    for (const [delivery, { how }] of this.#withheld) if (delivery.consumer === consumer) this.#send(delivery, how);
  }

  #sweep(): void {
    const now = this.#clock.now();
    for (const [{ consumer }, { since }] of this.#withheld) {
      if (now - since >= RETIRE_MS && this.#consumers.has(consumer)) void this.#cancel(consumer);
    }
    if (this.#withheld.size > 0) this.#sweeping.set(RETIRE_MS);
  }

  /** Settlements wait until the broker has answered, since each would bring the consumer another message. */
  async #cancel(consumer: Consumer): Promise<void> {
    this.#forget(consumer);
    this.#retiring.add(consumer);
    try {
      await this.#channel.cancel(consumer.tag);
    } catch {
      // The channel has closed.
    }
    this.#retiring.delete(consumer);
    this.#counts.ended++;
    this.#sendWithheld(consumer);
  }

  #forget(consumer: Consumer): void {
    if (this.#consumers.delete(consumer)) this.#room -= consumer.prefetch - consumer.unsettled;
    if (this.#first === consumer) this.#first = undefined;
  }
}
