import { createRequire } from 'node:module';
import type { KafkaOptions } from '../src/kafka/index.ts';
import { kafkaJs } from './kafka.ts';
import { installConfluent } from './kafka-confluent.ts';

export const CLIENTS = ['kafkajs', 'confluent'] as const;
export type ClientName = (typeof CLIENTS)[number];

/** The package has no types here, since it lives in the cache. */
export async function loadConfluent(): Promise<any> {
  return createRequire(import.meta.url)(await installConfluent());
}

/** Options for `consumeKafka`, with heartbeats quick enough that a rebalance takes moments. */
export async function clientOptions(
  name: ClientName,
  address: string,
  { sessionMs = 10_000, config = {} }: { sessionMs?: number; config?: Record<string, unknown> } = {},
): Promise<Pick<KafkaOptions, 'client' | 'config'>> {
  if (name === 'kafkajs') {
    return { client: kafkaJs(address), config: { sessionTimeout: sessionMs, heartbeatInterval: 200, ...config } };
  }
  // In the newer group protocol the broker sets these.
  const timing = 'group.protocol' in config ? {} : { 'session.timeout.ms': sessionMs, 'heartbeat.interval.ms': 200 };
  const quick = { 'reconnect.backoff.max.ms': 500, log_level: 0 };
  const { KafkaConsumer } = await loadConfluent();
  return { client: KafkaConsumer, config: { 'bootstrap.servers': address, ...timing, ...quick, ...config } };
}
