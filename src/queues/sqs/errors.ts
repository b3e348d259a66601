// Errors in the shapes that sqs-consumer's listeners expect.
import type { Message, SQSServiceException } from '@aws-sdk/client-sqs';
import { messageOf } from '../../support/errors.ts';
import type { SqsConsumerOptions } from './options.ts';

/** The receipt is no longer good: the message has been released, deleted or given to another. */
const STALE = new Set(['ReceiptHandleIsInvalid', 'MessageNotInflight', 'InvalidParameterValue']);
/** Throttling passes, and the SDK renews its credentials and corrects its clock. */
const PASSING = /Throttl|OverLimit|Expired|Token|UnrecognizedClient|Signature|Skewed|RequestTimeout/;
/** After these, as after a 403, sqs-consumer waits for `authenticationErrorTimeout`. */
const BARRED = new Set([
  'CredentialsProviderError',
  'NonExistentQueue',
  'QueueDoesNotExist',
  'InvalidAddress',
  'InvalidSecurity',
  'RequestThrottled',
  'OverLimit',
]);

const idsOf = (messages: readonly Message[]): (string | undefined)[] => messages.map(({ MessageId }) => MessageId);

export class SQSError extends Error {
  override name = 'SQSError';
  readonly code: string | undefined;
  readonly statusCode: number | undefined;
  readonly fault: 'client' | 'server' | undefined;

  constructor(action: string, cause: unknown, options: SqsConsumerOptions, messages: readonly Message[] = []) {
    super(`${action}: ${messageOf(cause)}`, { cause });
    const { name, $fault, $metadata, $response, $retryable } = Object(cause) as Partial<SQSServiceException>;
    this.code = name;
    this.statusCode = $metadata?.httpStatusCode;
    this.fault = $fault;
    const { queueUrl, extendedAWSErrors } = options;
    Object.assign(this, { retryable: $retryable?.throttling, time: new Date(), queueUrl, messageIds: idsOf(messages) });
    if (extendedAWSErrors) Object.assign(this, { response: $response, metadata: $metadata });
  }
}

/** Some codes come with the prefix `AWS.SimpleQueueService.`. */
const hasCode = (error: unknown, codes: ReadonlySet<string>): boolean =>
  error instanceof SQSError && codes.has(error.code?.split('.').at(-1) ?? '');

export const isStale = (error: unknown): boolean => hasCode(error, STALE);

export const isBarred = (error: SQSError): boolean => error.statusCode === 403 || hasCode(error, BARRED);

/** True if the same request would be refused again. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof SQSError && error.fault === 'client' && !PASSING.test(error.code ?? '');

export class HandlerTimeout extends Error {
  override name = 'TimeoutError';
}

export function handlerError(error: unknown, messages: readonly Message[], inBatch: boolean): Error {
  // Whatever else a handler throws is passed on as it is.
  if (!(error instanceof Error)) return error as Error;
  const details = { time: new Date(), messageIds: idsOf(messages) };
  if (error instanceof HandlerTimeout) return Object.assign(error, details);
  const message = `Unexpected message ${inBatch ? 'batch ' : ''}handler failure: ${error.message}`;
  return Object.assign(new Error(message, { cause: error }), { name: 'StandardError' }, details);
}
