import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import kafkajs, { type Admin, type Kafka, type KafkaConfig, type Producer, type ProducerConfig } from 'kafkajs';
import {
  type Certificate,
  type Child,
  debianPackage,
  freePort,
  freeze,
  LOOPBACK,
  mavenDependencies,
  removeFolder,
  run,
  startChild,
  tempFolder,
  waitUntil,
} from './support/index.ts';

export const KAFKA_VERSION = '4.1.1';
export const SASL_USER = { username: 'worker', password: randomBytes(12).toString('hex') };
const LOG4J_VERSION = '2.24.3';

export interface Broker {
  /** `host:port`. */
  readonly address: string;
  /** Takes `SASL_USER` by SCRAM-SHA-512 over TLS, if the cluster has a certificate. */
  readonly secureAddress: string;
  readonly dataFolder: string;
  /** Freezes the broker with its connections open, until the function returned is called. */
  freeze(): () => void;
  /** Ends the broker at once, as a crash does. The data stays. */
  kill(): Promise<void>;
  /** Starts again on the same port and data, stopping first if it is running. */
  restart(): Promise<void>;
  /** Stops the broker and removes its data. */
  stop(): Promise<void>;
}

export function kafkaJs(address: string, config: Partial<KafkaConfig> = {}): Kafka {
  return new kafkajs.Kafka({ brokers: address.split(','), logLevel: kafkajs.logLevel.NOTHING, ...config });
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

type Settings = Record<string, string | number>;

export interface ClusterOptions {
  /** Default 1. Topics are kept on all of them. */
  brokers?: number;
  certificate?: Certificate;
  /** Further broker properties. */
  settings?: Settings;
}

const freeAddress = async (): Promise<string> => `${LOOPBACK}:${await freePort()}`;

function secured({ cert, key }: Certificate): Settings {
  const oneLine = (pem: Buffer): string => String(pem).replaceAll('\n', '\\n');
  return {
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.certificate.chain': oneLine(cert),
    'ssl.keystore.key': oneLine(key),
    'sasl.enabled.mechanisms': 'SCRAM-SHA-512',
    'listener.name.secure.scram-sha-512.sasl.jaas.config':
      'org.apache.kafka.common.security.scram.ScramLoginModule required;',
  };
}

/** Nodes in KRaft mode, each both broker and controller. */
export async function startCluster({ brokers = 1, certificate, settings }: ClusterOptions = {}): Promise<Broker[]> {
  const java = await debianPackage('default-jre-headless', 'java');
  const jars = await installKafka();
  const controllers = await Promise.all(Array.from({ length: brokers }, freeAddress));
  const clusterId = randomBytes(16).toString('base64url');
  // The quick compiler and the serial collector leave the cores to the consumers.
  const jvm = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Dlog4j2.level=INFO', '-cp', `${jars}/*`];

  async function startNode(controller: string, id: number): Promise<Broker> {
    const cwd = tempFolder('kafka');
    const [address, secureAddress] = [await freeAddress(), await freeAddress()];
    const forClients = `PLAINTEXT://${address}${certificate ? `,SECURE://${secureAddress}` : ''}`;
    const properties = Object.entries({
      'node.id': id,
      'process.roles': 'broker,controller',
      listeners: `${forClients},CONTROLLER://${controller}`,
      'advertised.listeners': forClients,
      'controller.listener.names': 'CONTROLLER',
      'controller.quorum.voters': controllers.map((voter, index) => `${index}@${voter}`).join(),
      'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT',
      'log.dirs': 'data',
      'auto.create.topics.enable': 'false',
      'default.replication.factor': brokers,
      'offsets.topic.replication.factor': brokers,
      'offsets.topic.num.partitions': 1,
      'transaction.state.log.replication.factor': 1,
      'transaction.state.log.min.isr': 1,
      'transaction.state.log.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
      'group.min.session.timeout.ms': 1000,
      ...(certificate && secured(certificate)),
      ...settings,
    }).map(([name, value]) => `${name}=${value}`);
    writeFileSync(join(cwd, 'server.properties'), properties.join('\n'));
    const user = `--add-scram=SCRAM-SHA-512=[name=${SASL_USER.username},password=${SASL_USER.password}]`;
    const format = ['format', `--cluster-id=${clusterId}`, user, '-c', 'server.properties'];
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
      secureAddress,
      dataFolder: join(cwd, 'data'),
      freeze: () => freeze(server),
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

  return Promise.all(controllers.map(startNode));
}

/** A cluster of one. */
export async function startKafka(settings: Settings = {}): Promise<Broker> {
  const [broker] = await startCluster({ settings });
  return broker as Broker;
}
