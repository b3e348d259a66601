import { Redis } from 'ioredis';
import {
  type Child,
  debianPackage,
  freePort,
  LOOPBACK,
  removeFolder,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface RedisCluster {
  readonly nodes: readonly { host: string; port: number }[];
  /** Kills every node, waits for `whileDown`, and starts them again with their slots and no data. */
  restart(whileDown?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

const SLOTS = 16_384;

async function ask(port: number, command: string, ...values: (string | number)[]): Promise<unknown> {
  const client = new Redis({ host: LOOPBACK, port, lazyConnect: true, retryStrategy: () => null }).on(
    'error',
    () => {},
  );
  try {
    await client.connect();
    return await client.call(command, ...values);
  } finally {
    client.disconnect();
  }
}

/** Three masters, with a third of the slots each. */
export async function startRedisCluster(): Promise<RedisCluster> {
  const program = await debianPackage('redis-server', 'redis-server');
  const nodes: { host: string; port: number; bus: number; data: string }[] = [];
  while (nodes.length < 3) {
    nodes.push({ host: LOOPBACK, port: await freePort(), bus: await freePort(), data: tempFolder('redis-node') });
  }

  const launch = (): Promise<Child[]> =>
    Promise.all(
      nodes.map(async ({ port, bus, data }) => {
        const flags = ['--bind', LOOPBACK, '--port', `${port}`, '--dir', data, '--save', ''];
        const child = await startChild(program, [...flags, '--cluster-enabled', 'yes', '--cluster-port', `${bus}`]);
        await child.waitUntil('Redis answers', () => ask(port, 'PING'));
        return child;
      }),
    );
  const formed = (): Promise<unknown> =>
    Promise.all(
      nodes.map(({ port }, index) =>
        children[index]!.waitUntil('the cluster has formed', async () =>
          String(await ask(port, 'CLUSTER', 'INFO')).includes('cluster_state:ok'),
        ),
      ),
    );
  const kill = (): Promise<unknown> => Promise.all(children.map((child) => child.kill()));

  let children = await launch();
  for (const [index, { port }] of nodes.entries()) {
    const [first, end] = [index, index + 1].map((part) => Math.floor((part * SLOTS) / nodes.length));
    const next = nodes[(index + 1) % nodes.length]!;
    await ask(port, 'CLUSTER', 'ADDSLOTSRANGE', first!, end! - 1);
    await ask(port, 'CLUSTER', 'MEET', LOOPBACK, next.port, next.bus);
  }
  await formed();
  return {
    nodes: nodes.map(({ host, port }) => ({ host, port })),
    async restart(whileDown) {
      await kill();
      await whileDown?.();
      children = await launch();
      await formed();
    },
    async stop() {
      await kill();
      for (const { data } of nodes) removeFolder(data);
    },
  };
}
