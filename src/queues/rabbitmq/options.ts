import type { Channel, ConsumeMessage, Options } from 'amqplib';
import type { Task } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { CONSUMER_RULES, type ConsumerOptions } from '../../feeders/worker/options.ts';

/** AMQP counts a prefetch in 16 bits. */
export const MOST_PREFETCH = 65_535;

/** What amqplib's `connect` takes, for a connection that is reopened when lost; or what it returns, which is only lent. */
export type RabbitConnection = string | Options.Connect | { createChannel(): Promise<Channel> };

export type RabbitHandler = (message: ConsumeMessage, task: Task) => unknown;

export type AckingChannel = Pick<Channel, 'ack' | 'nack' | 'reject'>;

/** The options of amqplib's `consume`, and the lane options. The lane is named after the queue unless `name` is given. */
export interface RabbitOptions extends ConsumerOptions<ConsumeMessage> {
  /** The channel on which the handler calls `ack`, `nack` or `reject`. Without it, the handler's result settles a message. */
  channel?: AckingChannel | undefined;
  /** Whether a message whose handler throws goes back to the queue, rather than to the dead letters. Default true. */
  requeue?: boolean | ((message: ConsumeMessage, error: unknown) => boolean) | undefined;
  /** The wait before a message that was delivered before is requeued again. Default 0. */
  requeueDelayMs?: number | undefined;
  /** Runs on each new channel before it consumes, to declare the queue and its bindings. */
  setup?: ((channel: Channel) => unknown) | undefined;
  /** Keeps one consumer with this prefetch, whatever the limit. For streams and single-active-consumer queues. */
  prefetch?: number | undefined;
  /** The second argument of amqplib's `connect`. */
  socketOptions?: object | undefined;
  /** The start of every consumer's tag. */
  consumerTag?: string | undefined;
  exclusive?: boolean | undefined;
  priority?: number | undefined;
  arguments?: Record<string, unknown> | undefined;
  /** Without acknowledgements the broker sends all that it has, so no limit could hold. */
  noAck?: false | undefined;
}

export const RULES: check.Rules<RabbitOptions> = {
  channel: check.withMethods('an amqplib channel', 'ack', 'nack', 'reject'),
  requeue: check.rule('true, false or a function', (value) => ['boolean', 'function'].includes(typeof value)),
  requeueDelayMs: check.durationOrZero,
  setup: check.callback,
  prefetch: check.wholeIn(1, MOST_PREFETCH),
  socketOptions: check.object,
  consumerTag: check.text,
  exclusive: check.flag,
  priority: check.numberRule('a whole number', Number.isInteger),
  arguments: check.object,
  noAck: check.rule('false, since only unacknowledged messages can be limited', (value) => value === false),
  ...CONSUMER_RULES,
};

/** It never shows the value, which may hold a password. */
export function checkConnection(connection: unknown): void {
  const isUrl = typeof connection === 'string' && /^amqps?:\/\//i.test(connection) && URL.canParse(connection);
  const isObject =
    check.object.accepts(connection) && ['createChannel', 'hostname'].some((key) => key in Object(connection));
  if (isUrl || isObject) return;
  throw check.badOption(
    "consumeRabbit: the first argument must be an amqp:// or amqps:// URL, amqplib's { hostname, ... }, or the result of await connect(). A channel goes in the option `channel`.",
  );
}
