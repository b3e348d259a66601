import { Redis } from 'ioredis';
import {
  type Child,
  debianPackage,
  freePort,
  freeze,
  LOOPBACK,
  removeFolder,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface RedisServer {
  /** For BullMQ's `connection` option, or for ioredis. */
  readonly connection: { host: string; port: number };
  /** Saves, stops, waits for `whileDown`, and starts again on the same port and data. */
  restart(whileDown?: () => Promise<unknown>): Promise<void>;
  /** Freezes the server with its connections open, until the function returned is called. */
  freeze(): () => void;
  /** Stops the server and removes its data. */
  stop(): Promise<void>;
}

export async function startRedis(): Promise<RedisServer> {
  const program = await debianPackage('redis-server', 'redis-server');
  const data = tempFolder('redis');
  const connection = { host: LOOPBACK, port: await freePort() };

  async function ping(): Promise<string> {
    const client = new Redis({ ...connection, lazyConnect: true, retryStrategy: () => null }).on('error', () => {});
    try {
      await client.connect();
      return await client.ping();
    } finally {
      client.disconnect();
    }
  }

  async function launch(): Promise<Child> {
    // Any save rule makes Redis save when it stops; this one never fires by itself.
    const flags = ['--bind', LOOPBACK, '--port', String(connection.port), '--dir', data, '--save', '86400 1'];
    const child = await startChild(program, flags);
    await child.waitUntil('Redis answers', ping);
    return child;
  }

  let server = await launch();
  return {
    connection,
    async restart(whileDown) {
      await server.stop();
      await whileDown?.();
      server = await launch();
    },
    freeze: () => freeze(server),
    async stop() {
      await server.kill();
      removeFolder(data);
    },
  };
}
