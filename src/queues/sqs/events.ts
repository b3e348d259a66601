import type { Message } from '@aws-sdk/client-sqs';
import type { UpdatableOption } from './options.ts';

/** The arguments of each event, before the `{ queueUrl }` that ends them all. */
export interface SqsEvents {
  started: [];
  stopped: [];
  aborted: [];
  empty: [];
  message_received: [Message];
  message_processed: [Message];
  response_processed: [];
  error: [Error, Message | Message[] | undefined];
  processing_error: [Error, Message];
  timeout_error: [Error, Message];
  option_updated: [UpdatableOption, number];
  waiting_for_polling_to_complete: [];
  waiting_for_polling_to_complete_timeout_exceeded: [];
}

/** It never throws. */
export type Announce = <Name extends keyof SqsEvents>(name: Name, ...args: SqsEvents[Name]) => void;
