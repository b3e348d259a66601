import type { Message, MessageSystemAttributeName, QueueAttributeName, SQSClient } from '@aws-sdk/client-sqs';
import type { Task } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { CONSUMER_RULES, type ConsumerOptions } from '../../feeders/worker/options.ts';

/** The most messages in one request. */
export const MOST_IN_BATCH = 10;
/** No message stays invisible for longer than this after it was received. */
export const LONGEST_LEASE_SECONDS = 43_200;
export const LONGEST_WAIT_SECONDS = 20;

/** sqs-consumer 14's options and the lane options. The lane is named after the queue unless `name` is given. */
export interface SqsConsumerOptions extends ConsumerOptions<Message[]> {
  queueUrl: string;
  /** Returns the message to have it deleted. */
  handleMessage?(this: void, message: Message, task: Task): Promise<Message | undefined | void>;
  /** Returns the messages to delete. One batch takes one slot. It wins over `handleMessage`. */
  handleMessageBatch?(this: void, messages: Message[], task: Task): Promise<Message[] | undefined | void>;
  /** The limit, or in `enforce` mode the first limit. Default: `batchSize` for `handleMessage`, and otherwise 1. */
  concurrency?: number | undefined;
  sqs?: SQSClient | undefined;
  region?: string | undefined;
  useQueueUrlAsEndpoint?: boolean | undefined;
  /** The most messages in one receive. Default 10 for `handleMessage` on a standard queue, and otherwise 1. */
  batchSize?: number | undefined;
  waitTimeSeconds?: number | undefined;
  /** Seconds. Default: the queue's own. */
  visibilityTimeout?: number | undefined;
  /** The most seconds between extensions. They come at least three times in a `visibilityTimeout`. */
  heartbeatInterval?: number | undefined;
  terminateVisibilityTimeout?: boolean | number | ((messages: Message[]) => number) | undefined;
  handleMessageTimeout?: number | undefined;
  shouldDeleteMessages?: boolean | undefined;
  alwaysAcknowledge?: boolean | undefined;
  strictReturn?: boolean | undefined;
  attributeNames?: QueueAttributeName[] | undefined;
  messageAttributeNames?: string[] | undefined;
  messageSystemAttributeNames?: MessageSystemAttributeName[] | undefined;
  pollingWaitTimeMs?: number | undefined;
  pollingCompleteWaitTimeMs?: number | undefined;
  authenticationErrorTimeout?: number | undefined;
  preReceiveMessageCallback?(this: void): Promise<void>;
  postReceiveMessageCallback?(this: void): Promise<void>;
  extendedAWSErrors?: boolean | undefined;
  /** There is no warning to suppress, since FIFO groups keep their order. */
  suppressFifoWarning?: boolean | undefined;
}

export const UPDATABLE = ['visibilityTimeout', 'batchSize', 'waitTimeSeconds', 'pollingWaitTimeMs'] as const;
export type UpdatableOption = (typeof UPDATABLE)[number];

const leaseSeconds = check.wholeIn(0, LONGEST_LEASE_SECONDS);
const names = check.rule('an array of names', (value) => Array.isArray(value) && value.every(check.text.accepts));

const RULES: check.Rules<SqsConsumerOptions> = {
  queueUrl: check.text,
  handleMessage: check.callback,
  handleMessageBatch: check.callback,
  sqs: check.withMethods('an SQSClient of @aws-sdk/client-sqs', 'send'),
  region: check.text,
  useQueueUrlAsEndpoint: check.flag,
  batchSize: check.wholeIn(1, MOST_IN_BATCH),
  waitTimeSeconds: check.wholeIn(0, LONGEST_WAIT_SECONDS),
  visibilityTimeout: leaseSeconds,
  heartbeatInterval: check.numberRule('a number of seconds', (value) => value >= 0),
  terminateVisibilityTimeout: check.rule(`true, false, a function or ${leaseSeconds.expected}`, (value) =>
    [check.flag, check.callback, leaseSeconds].some(({ accepts }) => accepts(value)),
  ),
  handleMessageTimeout: check.durationOrZero,
  shouldDeleteMessages: check.flag,
  alwaysAcknowledge: check.flag,
  strictReturn: check.flag,
  attributeNames: names,
  messageAttributeNames: names,
  messageSystemAttributeNames: names,
  pollingWaitTimeMs: check.durationOrZero,
  pollingCompleteWaitTimeMs: check.durationOrZero,
  authenticationErrorTimeout: check.durationOrZero,
  preReceiveMessageCallback: check.callback,
  postReceiveMessageCallback: check.callback,
  extendedAWSErrors: check.flag,
  suppressFifoWarning: check.flag,
  ...CONSUMER_RULES,
};

export function checkSqsOptions(options: SqsConsumerOptions): void {
  check.checkOptions('createSqsConsumer', options, RULES, ['queueUrl']);
  const { handleMessage, handleMessageBatch, heartbeatInterval, visibilityTimeout = Infinity } = options;
  if (!handleMessage && !handleMessageBatch) {
    throw check.badOption('createSqsConsumer needs handleMessage or handleMessageBatch.');
  }
  if (heartbeatInterval && heartbeatInterval >= visibilityTimeout) {
    throw check.badOption(
      `createSqsConsumer: heartbeatInterval (${heartbeatInterval}) must be less than visibilityTimeout (${visibilityTimeout}).`,
    );
  }
}

export const isFifo = ({ queueUrl }: SqsConsumerOptions): boolean => /\.fifo\/*($|[?#])/.test(queueUrl);
