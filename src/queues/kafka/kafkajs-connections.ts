// kafkajs has no way to stop while a broker does not answer, so this reaches for its private parts.
import type { Kafka } from 'kafkajs';

interface Connection {
  readonly socket?: { once(event: 'close', listener: () => void): void; destroy(error: Error): void };
  readonly requestQueue: { destroy(): void };
  connect(): Promise<unknown>;
  rejectRequests(error: Error): void;
}

interface Cluster {
  readonly connectionPoolBuilder: { build(broker: unknown): Promise<{ readonly pool: readonly Connection[] }> };
}

/** Nothing can cancel kafkajs's pause before a retry. These are as patient in all as its own five, which double up to 5 s. */
const SHORT_RETRIES = { maxRetryTime: 1000, retries: 10 };

const privateKey = (kafka: Kafka, name: string): symbol | undefined =>
  Object.getOwnPropertySymbols(kafka).find(({ description }) => description === `private:Kafka:${name}`);

/** Keeps track of the connections that flyball opens through a user's client, and of no others. */
export class KafkaJsConnections {
  /** Stands in for the user's client. */
  readonly kafka: Kafka;
  /** The retry settings for its consumer. */
  readonly config: object = {};
  readonly #open = new Set<Connection>();
  #cut: Error | undefined = undefined;

  constructor(kafka: Kafka) {
    const [createKey, retryKey] = [privateKey(kafka, 'createCluster'), privateKey(kafka, 'clusterRetry')];
    this.kafka = kafka;
    if (createKey === undefined || retryKey === undefined) return;
    const ownRetry: unknown = Reflect.get(kafka, retryKey);
    if (ownRetry === undefined) this.config = { retry: SHORT_RETRIES };
    const createCluster = (options: unknown): Cluster => {
      Reflect.set(kafka, retryKey, ownRetry ?? SHORT_RETRIES);
      try {
        return this.#watchCluster(Reflect.get(kafka, createKey)(options));
      } finally {
        Reflect.set(kafka, retryKey, ownRetry);
      }
    };
    this.kafka = Object.create(kafka, { [createKey]: { value: createCluster } });
  }

  /** Ends every request and connection, and refuses new ones. */
  cutOff(): void {
    const cut = (this.#cut = Object.assign(new Error('The consumer is closed.'), { retriable: false }));
    for (const connection of this.#open) {
      connection.rejectRequests(cut);
      connection.requestQueue.destroy();
      connection.socket?.destroy(cut);
    }
  }

  #watchCluster(cluster: Cluster): Cluster {
    const builder = cluster.connectionPoolBuilder;
    const build = builder.build.bind(builder);
    builder.build = async (broker) => {
      const built = await build(broker);
      for (const connection of built.pool) this.#watch(connection);
      return built;
    };
    return cluster;
  }

  #watch(connection: Connection): void {
    const connect = connection.connect.bind(connection);
    connection.connect = () => {
      if (this.#cut) return Promise.reject(this.#cut);
      const before = connection.socket;
      const connected = connect();
      const { socket } = connection;
      if (socket === before) return connected;
      this.#open.add(connection);
      socket?.once('close', () => connection.socket === socket && this.#open.delete(connection));
      return connected;
    };
  }
}
