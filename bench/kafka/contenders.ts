import { randomUUID } from 'node:crypto';
import { createController } from 'flyball';
import { consumeKafka, type KafkaOptions } from 'flyball/kafka';
import { kafkaJs } from '../../servers/kafka.ts';
import { type ClientName, clientOptions, loadConfluent } from '../../servers/kafka-clients.ts';

export interface Source {
  readonly client: ClientName;
  readonly address: string;
  readonly topic: string;
}

export type Handler = (value: Buffer | null) => Promise<void>;

/** Starts consuming in a new group, and returns how to stop. */
export type Contender = (source: Source, handler: Handler) => Promise<() => Promise<unknown>>;

/** The client's own `eachMessage`, with its own defaults. */
export const eachMessage: Contender = async ({ client, address, topic }, handler) => {
  const groupId = randomUUID();
  const consumer =
    client === 'kafkajs'
      ? kafkaJs(address).consumer({ groupId, maxWaitTimeInMs: 100 })
      : new (await loadConfluent()).KafkaJS.Kafka({ 'bootstrap.servers': address, log_level: 0 }).consumer({
          kafkaJS: { groupId, fromBeginning: true, logLevel: 0 },
          // Its default stalls a quick consumer for a second at a time; flyball sets the same.
          'fetch.queue.backoff.ms': 10,
        });
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], ...(client === 'kafkajs' && { fromBeginning: true }) });
  await consumer.run({ eachMessage: ({ message }: { message: { value: Buffer | null } }) => handler(message.value) });
  return () => consumer.disconnect();
};

export function flyball(options: Partial<KafkaOptions>): Contender {
  return async ({ client, address, topic }, handler) => {
    const consumer = consumeKafka({
      ...(await clientOptions(client, address)),
      controller: createController(),
      groupId: randomUUID(),
      topics: [topic],
      handler: ({ value }) => handler(value),
      ...options,
    });
    return () => consumer.close();
  };
}

/** Records a second, from the first record's start to the last one's end, which leaves out joining the group. */
export async function throughput(
  contender: Contender,
  source: Source,
  records: number,
  work: Handler,
): Promise<number> {
  let [startedAt, left] = [0, records];
  let finish = (_endedAt: number): void => {};
  const ended = new Promise<number>((resolve) => {
    finish = resolve;
  });
  const stop = await contender(source, async (value) => {
    startedAt ||= performance.now();
    await work(value);
    if (--left === 0) finish(performance.now());
  });
  const ms = (await ended) - startedAt;
  await stop();
  return (1000 * records) / ms;
}
