import {
  debianPackage,
  freePort,
  LOOPBACK,
  portIsOpen,
  removeFolder,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface Redis {
  readonly connection: { host: string; port: number };
  /** Stops the server. It keeps nothing on disk. */
  stop(): Promise<void>;
}

export async function startRedis(): Promise<Redis> {
  const program = await debianPackage('redis-server', 'redis-server');
  const cwd = tempFolder('redis');
  const port = await freePort();
  const server = await startChild(program, ['--bind', LOOPBACK, '--port', String(port), '--save', ''], { cwd });
  await server.waitUntil('Redis listens', () => portIsOpen(port));
  return {
    connection: { host: LOOPBACK, port },
    async stop() {
      await server.stop();
      removeFolder(cwd);
    },
  };
}
