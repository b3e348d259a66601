import { createRequire } from 'node:module';
import type { KafkaOptions } from '../src/queues/kafka/index.ts';
import { kafkaJs } from './kafka.ts';
import { installConfluent } from './kafka-confluent.ts';
import type { Certificate } from './support/index.ts';

export const CLIENTS = ['kafkajs', 'confluent'] as const;
export type ClientName = (typeof CLIENTS)[number];

/** The package has no types here, since it lives in the cache. */
export async function loadConfluent(): Promise<any> {
  return createRequire(import.meta.url)(await installConfluent());
}

interface ClientSettings {
  sessionMs?: number;
  config?: Record<string, unknown>;
  /** For SASL over TLS. */
  login?: { certificate: Certificate; username: string; password: string };
}

/** Options for `consumeKafka`, with heartbeats quick enough that a rebalance takes moments. */
export async function clientOptions(
  name: ClientName,
  address: string,
  { sessionMs = 10_000, config = {}, login }: ClientSettings = {},
): Promise<Pick<KafkaOptions, 'client' | 'config'>> {
  if (name === 'kafkajs') {
    const secure = login && {
      ssl: { ca: login.certificate.cert },
      sasl: { mechanism: 'scram-sha-512', username: login.username, password: login.password } as const,
    };
    return {
      client: kafkaJs(address, secure),
      config: { sessionTimeout: sessionMs, heartbeatInterval: 200, ...config },
    };
  }
  // In the newer group protocol the broker sets these.
  const timing = 'group.protocol' in config ? {} : { 'session.timeout.ms': sessionMs, 'heartbeat.interval.ms': 200 };
  const quick = { 'reconnect.backoff.max.ms': 500, log_level: 0 };
  const secure = login && {
    'security.protocol': 'sasl_ssl',
    'ssl.ca.location': login.certificate.certPath,
    'sasl.mechanisms': 'SCRAM-SHA-512',
    'sasl.username': login.username,
    'sasl.password': login.password,
  };
  const { KafkaConsumer } = await loadConfluent();
  return { client: KafkaConsumer, config: { 'bootstrap.servers': address, ...timing, ...quick, ...secure, ...config } };
}
