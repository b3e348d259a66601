export { consumeRabbit, type RabbitConsumer } from './consume.ts';
export type { RabbitConnection, RabbitHandler, RabbitOptions } from './options.ts';
