import type { ConsumeMessage } from 'amqplib';
import type { Task } from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';
import type { AckingChannel, RabbitHandler } from './options.ts';
import type { Delivery } from './session.ts';
import type { Settlement } from './settlements.ts';

/** A `WeakMap` in its place makes the collector a third of a message's cost. */
const JOB = Symbol('flyball job');

/** Gives a promise if the settlement is delayed. */
type Send = (how: Settlement, atOnce: boolean) => Promise<void> | void;

/** A delivery, from its arrival until it is settled. */
export class RabbitJob {
  readonly delivery: Delivery;
  how: Settlement | undefined = undefined;
  readonly arrivedAt: number;
  startedAt: number | undefined = undefined;
  /** Resolves when a requeue that was delayed has been sent. */
  delayed: Promise<void> | void = undefined;
  readonly #send: Send;
  #onSettled: (() => void) | undefined = undefined;

  constructor(delivery: Delivery, arrivedAt: number, send: Send) {
    this.delivery = delivery;
    this.arrivedAt = arrivedAt;
    this.#send = send;
    // A copy of the message still has the same `fields`.
    Object.defineProperty(delivery.message.fields, JOB, { value: this, configurable: true });
  }

  static of(message: Partial<ConsumeMessage> | undefined): RabbitJob | undefined {
    return message?.fields && Reflect.get(message.fields, JOB);
  }

  get hasRun(): boolean {
    return this.startedAt !== undefined;
  }

  /** The first call decides. */
  settle(how: Settlement, atOnce = false): void {
    if (this.how !== undefined) return;
    this.how = how;
    this.#onSettled?.();
    this.delayed = this.#send(how, atOnce);
  }

  /** For a handler that settles the message itself, perhaps long after it has returned. */
  async runUntilSettled(handler: RabbitHandler, task: Task): Promise<unknown> {
    const value = await handler(this.delivery.message, task);
    if (this.how === undefined) {
      await new Promise<void>((resolve, reject) => {
        const { signal } = task;
        signal.throwIfAborted();
        signal.addEventListener('abort', () => reject(signal.reason));
        this.#onSettled = resolve;
      });
    }
    if (this.how === 'ack') return value;
    throw new FlyballError('FLYBALL_RABBIT_REJECTED', 'The handler rejected the message.');
  }
}

const redirected = new WeakSet<AckingChannel>();

/** Makes a channel's `ack`, `nack` and `reject` reach the channel that delivered the message, if that is one of ours. */
export function redirectSettlements(channel: AckingChannel): void {
  if (redirected.has(channel)) return;
  redirected.add(channel);
  const settle = (message: unknown, how: Settlement, allUpTo: boolean | undefined): boolean => {
    const job = RabbitJob.of(message as ConsumeMessage);
    const earlier = job && allUpTo ? job.delivery.session.upTo(job.delivery) : [];
    for (const delivery of earlier) RabbitJob.of(delivery.message)?.settle(how);
    job?.settle(how);
    return job !== undefined;
  };
  const refusal = (verb: 'nack' | 'reject', requeue = true): Settlement =>
    `${verb} and ${requeue ? 'requeue' : 'drop'}`;
  const [ack, nack, reject] = [channel.ack.bind(channel), channel.nack.bind(channel), channel.reject.bind(channel)];
  channel.ack = (message, allUpTo) => {
    if (!settle(message, 'ack', allUpTo)) ack(message, allUpTo);
  };
  channel.nack = (message, allUpTo, requeue) => {
    if (!settle(message, refusal('nack', requeue), allUpTo)) nack(message, allUpTo, requeue);
  };
  channel.reject = (message, requeue) => {
    if (!settle(message, refusal('reject', requeue), false)) reject(message, requeue);
  };
}
