export { createSqsConsumer, type SqsConsumer } from './consumer.ts';
export type { SqsEvents } from './events.ts';
export type { SqsConsumerOptions } from './options.ts';
