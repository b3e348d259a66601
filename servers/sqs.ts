// ElasticMQ, which speaks SQS's protocol. Nothing here reaches AWS.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as aws from '@aws-sdk/client-sqs';
import {
  type Child,
  debianPackage,
  freePort,
  freeze,
  LOOPBACK,
  mavenDependencies,
  removeFolder,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface SqsServer {
  readonly endpoint: string;
  readonly sqs: aws.SQSClient;
  /** Resolves with its URL. A name that ends in `.fifo` makes a FIFO queue. */
  createQueue(name: string, attributes?: Record<string, string>): Promise<string>;
  send(queueUrl: string, bodies: readonly string[], groupOf?: (body: string) => string): Promise<void>;
  /** Messages that wait or are in flight. */
  count(queueUrl: string): Promise<number>;
  /** Stops and starts again on the same port. Messages stay only if it is `persistent`. */
  restart(): Promise<void>;
  freeze(): () => void;
  stop(): Promise<void>;
}

/** Given credentials and a region, the SDK looks for neither. */
export function sqsClient(endpoint: string): aws.SQSClient {
  const credentials = { accessKeyId: 'dummy', secretAccessKey: 'dummy' };
  return new aws.SQSClient({ endpoint, region: 'us-east-1', credentials, defaultsMode: 'legacy' });
}

const configOf = (port: number, database: string | undefined): string => `
  include classpath("application.conf")
  node-address { host = "${LOOPBACK}", port = ${port} }
  rest-sqs { bind-hostname = "${LOOPBACK}", bind-port = ${port}, sqs-limits = strict }
  rest-stats.enabled = false
  pekko.http.server.request-timeout = 30s
  ${database ? `messages-storage { enabled = true, uri = "jdbc:h2:${database};WRITE_DELAY=0" }` : ''}`;

export async function startSqs({ persistent = false } = {}): Promise<SqsServer> {
  const jars = await mavenDependencies('elasticmq', ['org.elasticmq:elasticmq-server_2.13:1.6.14']);
  const java = await debianPackage('default-jre-headless', 'java');
  const cwd = tempFolder('sqs');
  const port = await freePort();
  const endpoint = `http://${LOOPBACK}:${port}`;
  const sqs = sqsClient(endpoint);
  writeFileSync(join(cwd, 'server.conf'), configOf(port, persistent ? join(cwd, 'messages') : undefined));

  async function launch(): Promise<Child> {
    const jvm = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xmx512m', '-Dconfig.file=server.conf'];
    const child = await startChild(java, [...jvm, '-cp', join(jars, '*'), 'org.elasticmq.server.Main'], { cwd });
    await child.waitUntil('ElasticMQ has started', () => /ElasticMQ server .* started/.test(child.log()));
    return child;
  }

  let server = await launch();
  return {
    endpoint,
    sqs,
    async createQueue(QueueName, attributes) {
      const fifo = QueueName.endsWith('.fifo') ? { FifoQueue: 'true', ContentBasedDeduplication: 'true' } : {};
      const Attributes = { ...fifo, ...attributes };
      return (await sqs.send(new aws.CreateQueueCommand({ QueueName, Attributes }))).QueueUrl as string;
    },
    async send(QueueUrl, bodies, groupOf) {
      for (let start = 0; start < bodies.length; start += 10) {
        const Entries = bodies
          .slice(start, start + 10)
          .map((body, index) => ({ Id: String(index), MessageBody: body, MessageGroupId: groupOf?.(body) }));
        await sqs.send(new aws.SendMessageBatchCommand({ QueueUrl, Entries }));
      }
    },
    async count(QueueUrl) {
      const { Attributes } = await sqs.send(new aws.GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }));
      return (
        Number(Attributes?.ApproximateNumberOfMessages) + Number(Attributes?.ApproximateNumberOfMessagesNotVisible)
      );
    },
    async restart() {
      await server.kill();
      server = await launch();
    },
    freeze: () => freeze(server),
    async stop() {
      sqs.destroy();
      await server.kill();
      removeFolder(cwd);
    },
  };
}
