export type { LogRecord as KafkaRecord } from '../stream/log.ts';
export { consumeKafka, type Consumer, type ConsumerSnapshot, type KafkaOptions } from './consume.ts';
