import { randomUUID } from 'node:crypto';
import {
  type BatchResultErrorEntry,
  ChangeMessageVisibilityBatchCommand,
  DeleteMessageBatchCommand,
  GetQueueAttributesCommand,
  type Message,
  ReceiveMessageCommand,
  type ReceiveMessageRequest,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import type { Clock } from '../../support/clock.ts';
import { isRefusal, SQSError } from './errors.ts';
import { isFifo, type SqsConsumerOptions } from './options.ts';
import { extensions } from './own-visibility.ts';

/** The SDK has no timeout by default, so requests to a dead peer would use up its sockets. These end before the worker tries again. */
const TIMEOUT_MS = { receive: 45_000, other: 25_000 };

type Send<Answer> = (options: { abortSignal: AbortSignal }) => Promise<Answer>;

/** For each message of a batch, why it failed, if it did. */
export type EntryErrors = (SQSError | undefined)[];

const entriesOf = (messages: readonly Message[]): { Id: string; ReceiptHandle: string | undefined }[] =>
  messages.map(({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle }));

/** Adds the attributes that the consumer itself needs, to whichever of the two lists is in use. */
function attributesOf(options: SqsConsumerOptions): Partial<ReceiveMessageRequest> {
  const { attributeNames = [], messageSystemAttributeNames = [], messageAttributeNames } = options;
  const ours = ['SentTimestamp', 'MessageGroupId', 'ApproximateReceiveCount'];
  const withOurs = <Name>(names: Name[]): Name[] =>
    names.includes('All' as Name) ? names : [...new Set([...names, ...ours] as Name[])];
  const isLegacy = attributeNames.length > 0 && messageSystemAttributeNames.length === 0;
  return {
    AttributeNames: isLegacy ? withOurs(attributeNames) : attributeNames,
    MessageSystemAttributeNames: isLegacy ? [] : withOurs(messageSystemAttributeNames),
    MessageAttributeNames: messageAttributeNames,
  };
}

/** The requests that a consumer makes of one queue. They fail with an `SQSError`. */
export class SqsQueue {
  readonly #sqs: SQSClient;
  readonly #options: SqsConsumerOptions;
  readonly #clock: Clock;
  readonly #receives = new Set<AbortController>();
  readonly #others = new Set<AbortController>();
  /** The attempt ids of FIFO receives that failed. Each receive takes one, so they are at most the pollers. */
  readonly #unanswered: string[] = [];
  #isCutOff = false;

  constructor(sqs: SQSClient, options: SqsConsumerOptions, clock: Clock) {
    this.#sqs = sqs;
    this.#options = options;
    this.#clock = clock;
  }

  async receive(count: number, waitSeconds: number): Promise<Message[]> {
    const options = this.#options;
    // A receive that is repeated under its id gets the same messages, rather than leave their groups blocked.
    const attemptId = isFifo(options) ? (this.#unanswered.shift() ?? randomUUID()) : undefined;
    const command = new ReceiveMessageCommand({
      QueueUrl: options.queueUrl,
      MaxNumberOfMessages: count,
      WaitTimeSeconds: waitSeconds,
      VisibilityTimeout: options.visibilityTimeout,
      ReceiveRequestAttemptId: attemptId,
      ...attributesOf(options),
    });
    const send: Send<{ Messages?: Message[] | undefined }> = (how) => this.#sqs.send(command, how);
    try {
      return (await this.#request('SQS receive message failed', send, [], this.#receives)).Messages ?? [];
    } catch (error) {
      if (attemptId && !isRefusal(error)) this.#unanswered.push(attemptId);
      throw error;
    }
  }

  delete(messages: readonly Message[]): Promise<EntryErrors> {
    const command = new DeleteMessageBatchCommand({ QueueUrl: this.#options.queueUrl, Entries: entriesOf(messages) });
    return this.#batch('SQS delete message failed', (how) => this.#sqs.send(command, how), messages);
  }

  tryHiding(seconds: number, messages: readonly Message[]): Promise<EntryErrors> {
    const Entries = entriesOf(messages).map((entry) => ({ ...entry, VisibilityTimeout: seconds }));
    const command = new ChangeMessageVisibilityBatchCommand({ QueueUrl: this.#options.queueUrl, Entries });
    extensions.add(command);
    return this.#batch('Error changing visibility timeout', (how) => this.#sqs.send(command, how), messages);
  }

  /** Fails with the first message's error, if any has one. */
  async hideFor(seconds: number, messages: readonly Message[]): Promise<void> {
    const error = (await this.tryHiding(seconds, messages)).find(Boolean);
    if (error) throw error;
  }

  async describe(): Promise<{ waiting: number; leaseSeconds: number; mostReceives: number }> {
    const command = new GetQueueAttributesCommand({
      QueueUrl: this.#options.queueUrl,
      AttributeNames: ['ApproximateNumberOfMessages', 'VisibilityTimeout', 'RedrivePolicy'],
    });
    const { Attributes } = await this.#request('SQS GetQueueAttributes failed', (how) => this.#sqs.send(command, how));
    return {
      waiting: Number(Attributes?.ApproximateNumberOfMessages),
      leaseSeconds: Number(Attributes?.VisibilityTimeout),
      mostReceives: Number(JSON.parse(Attributes?.RedrivePolicy || '{}').maxReceiveCount ?? Infinity),
    };
  }

  abortReceives(): void {
    for (const request of this.#receives) request.abort();
  }

  cutOff(): void {
    this.#isCutOff = true;
    for (const request of [...this.#receives, ...this.#others]) request.abort();
  }

  /** A batch is answered with 200 even if every entry failed. */
  async #batch(
    action: string,
    send: Send<{ Failed?: BatchResultErrorEntry[] | undefined }>,
    messages: readonly Message[],
  ): Promise<EntryErrors> {
    const { Failed = [] } = await this.#request(action, send, messages);
    return messages.map((message, index) => {
      const entry = Failed.find(({ Id }) => Id === String(index));
      if (entry === undefined) return undefined;
      const details = { name: entry.Code, $fault: entry.SenderFault ? 'client' : 'server' };
      const cause = Object.assign(new Error(entry.Message ?? entry.Code), details);
      return new SQSError(action, cause, this.#options, [message]);
    });
  }

  async #request<Answer>(
    action: string,
    send: Send<Answer>,
    messages: readonly Message[] = [],
    underWay: Set<AbortController> = this.#others,
  ): Promise<Answer> {
    const request = new AbortController();
    if (this.#isCutOff) request.abort();
    const timeoutMs = underWay === this.#receives ? TIMEOUT_MS.receive : TIMEOUT_MS.other;
    const cancel = this.#clock.after(timeoutMs, () => request.abort(), true);
    underWay.add(request);
    try {
      return await send({ abortSignal: request.signal });
    } catch (error) {
      throw new SQSError(action, error, this.#options, messages);
    } finally {
      cancel();
      underWay.delete(request);
    }
  }
}
