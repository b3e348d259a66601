export type { LogRecord as KafkaRecord } from '../../feeders/stream/log.ts';
export { consumeKafka, type Consumer, type ConsumerSnapshot, type KafkaOptions } from './consume.ts';
