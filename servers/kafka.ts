import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import kafkajs, { type Admin, type Kafka, type Producer, type ProducerConfig } from 'kafkajs';
import {
  type Child,
  debianPackage,
  freePort,
  LOOPBACK,
  mavenDependencies,
  removeFolder,
  run,
  startChild,
  tempFolder,
  waitUntil,
} from './support/index.ts';

export const KAFKA_VERSION = '4.1.1';
const LOG4J_VERSION = '2.24.3';

export interface Broker {
  /** `host:port`. */
  readonly address: string;
  /** Ends the broker at once, as a crash does. The data stays. */
  kill(): Promise<void>;
  /** Starts again on the same port and data, stopping first if it is running. */
  restart(): Promise<void>;
  /** Stops the broker and removes its data. */
  stop(): Promise<void>;
}

export function kafkaJs(address: string): Kafka {
  return new kafkajs.Kafka({ brokers: [address], logLevel: kafkajs.logLevel.NOTHING });
}

export async function withAdmin<Value>(address: string, use: (admin: Admin) => Promise<Value>): Promise<Value> {
  const admin = kafkaJs(address).admin();
  try {
    await admin.connect();
    return await use(admin);
  } finally {
    await admin.disconnect();
  }
}

export interface Message {
  key?: string | Buffer | null;
  value: string | Buffer | null;
  partition?: number;
  headers?: Record<string, string | string[]>;
}

export function createProducer(address: string, config: ProducerConfig = {}): Producer {
  return kafkaJs(address).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...config });
}

export async function produce(address: string, topic: string, messages: readonly Message[]): Promise<void> {
  const producer = createProducer(address);
  await producer.connect();
  try {
    for (let start = 0; start < messages.length; start += 500) {
      await producer.send({ topic, messages: messages.slice(start, start + 500) });
    }
  } finally {
    await producer.disconnect();
  }
}

/** Makes a topic with a name of its own, and waits until it can be read. */
export function createTopic(
  address: string,
  numPartitions = 1,
  settings: Record<string, string> = {},
): Promise<string> {
  const topic = `topic-${randomBytes(6).toString('hex')}`;
  const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }));
  return withAdmin(address, async (admin) => {
    await admin.createTopics({ topics: [{ topic, numPartitions, configEntries }], waitForLeaders: false });
    await waitUntil(`${topic} has leaders`, () => admin.fetchTopicOffsets(topic));
    return topic;
  });
}

function installKafka(): Promise<string> {
  return mavenDependencies('kafka', [
    `org.apache.kafka:kafka_2.13:${KAFKA_VERSION}`,
    `org.apache.logging.log4j:log4j-core:${LOG4J_VERSION}`,
    `org.apache.logging.log4j:log4j-slf4j-impl:${LOG4J_VERSION}`,
  ]);
}

/** One node in KRaft mode. `settings` are further broker properties. */
export async function startKafka(settings: Record<string, string | number> = {}): Promise<Broker> {
  const java = await debianPackage('default-jre-headless', 'java');
  const jars = await installKafka();
  const cwd = tempFolder('kafka');
  const address = `${LOOPBACK}:${await freePort()}`;
  const controller = `${LOOPBACK}:${await freePort()}`;
  const properties = Object.entries({
    'node.id': 1,
    'process.roles': 'broker,controller',
    listeners: `PLAINTEXT://${address},CONTROLLER://${controller}`,
    'advertised.listeners': `PLAINTEXT://${address}`,
    'controller.listener.names': 'CONTROLLER',
    'controller.quorum.voters': `1@${controller}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT',
    'log.dirs': 'data',
    'auto.create.topics.enable': 'false',
    'offsets.topic.replication.factor': 1,
    'offsets.topic.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'transaction.state.log.num.partitions': 1,
    'group.initial.rebalance.delay.ms': 0,
    'group.min.session.timeout.ms': 1000,
    ...settings,
  }).map(([name, value]) => `${name}=${value}`);
  writeFileSync(join(cwd, 'server.properties'), properties.join('\n'));

  // The quick compiler and the serial collector leave the cores to the consumers.
  const jvm = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Dlog4j2.level=INFO', '-cp', `${jars}/*`];
  const format = ['format', `--cluster-id=${randomBytes(16).toString('base64url')}`, '-c', 'server.properties'];
  await run(java, [...jvm, 'kafka.tools.StorageTool', ...format], { cwd });

  async function launch(): Promise<Child> {
    const child = await startChild(java, [...jvm, 'kafka.Kafka', 'server.properties'], { cwd });
    await child.waitUntil('Kafka has started', () => child.log().includes('Kafka Server started'));
    // The first request for a coordinator makes the topic that holds commits.
    await child.waitUntil('groups have a coordinator', () =>
      withAdmin(address, (admin) => admin.fetchOffsets({ groupId: 'none' })),
    );
    return child;
  }

  let server = await launch();
  return {
    address,
    kill: () => server.kill(),
    async restart() {
      await server.stop();
      server = await launch();
    },
    async stop() {
      await server.kill();
      removeFolder(cwd);
    },
  };
}
