import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { type ConfirmChannel, connect } from 'amqplib';
import {
  type Child,
  condaPackage,
  findProgram,
  freePort,
  freeze,
  LOOPBACK,
  portIsOpen,
  removeFolder,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface RabbitServer {
  readonly url: string;
  /** Lends a channel on a connection of its own, and waits until what was published on it is confirmed. */
  withChannel<Value>(use: (channel: ConfirmChannel) => Promise<Value> | Value): Promise<Value>;
  /** Stops and starts again on the same port and data. */
  restart(): Promise<void>;
  freeze(): () => void;
  stop(): Promise<void>;
}

/** `settings` are further lines of its config file. */
export async function startRabbit(settings = ''): Promise<RabbitServer> {
  const program = await condaPackage('rabbitmq-server=4.2.5', 'rabbitmq-server');
  const home = tempFolder('rabbitmq');
  const [port, mapperPort, nodePort] = [await freePort(), await freePort(), await freePort()];
  const url = `amqp://${LOOPBACK}:${port}`;
  const pidFile = join(home, 'pid');
  writeFileSync(join(home, 'plugins'), '[].');
  writeFileSync(
    join(home, 'rabbitmq.conf'),
    `listeners.tcp.1 = ${LOOPBACK}:${port}\ndistribution.listener.interface = ${LOOPBACK}\n${settings}\n`,
  );
  const env = {
    PATH: `${dirname(program)}${delimiter}${process.env.PATH}`,
    HOME: home,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: String(mapperPort),
    ERL_AFLAGS: '-kernel inet_dist_use_interface {127,0,0,1}',
    // The script then becomes the Erlang machine, so that a signal reaches it. Idle schedulers must not spin.
    RABBITMQ_ALLOW_INPUT: 'true',
    // A consumer's timeout is looked at on each tick, by default once a minute.
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
      '-noinput +sbwt none +sbwtdcpu none +sbwtdio none -rabbit channel_tick_interval 100',
    RABBITMQ_NODENAME: 'rabbit@localhost',
    RABBITMQ_DIST_PORT: String(nodePort),
    RABBITMQ_CONFIG_FILE: join(home, 'rabbitmq.conf'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(home, 'plugins'),
    RABBITMQ_MNESIA_BASE: join(home, 'data'),
    RABBITMQ_LOG_BASE: join(home, 'log'),
    RABBITMQ_PID_FILE: pidFile,
  };
  // Erlang would otherwise start a port mapper that outlives the run.
  const epmd = findProgram('epmd', [dirname(program)]) ?? 'epmd';
  const mapper = await startChild(epmd, ['-address', LOOPBACK, '-port', String(mapperPort)], { env });
  await mapper.waitUntil('epmd answers', () => portIsOpen(mapperPort));

  async function withChannel<Value>(use: (channel: ConfirmChannel) => Promise<Value> | Value): Promise<Value> {
    const connection = (await connect(url, { noDelay: true })).on('error', () => {});
    try {
      const channel = (await connection.createConfirmChannel()).on('error', () => {});
      const value = await use(channel);
      await channel.waitForConfirms();
      return value;
    } finally {
      await connection.close().catch(() => {});
    }
  }

  async function launch(): Promise<Child> {
    const child = await startChild(program, [], { env, cwd: home });
    await child.waitUntil('RabbitMQ answers', () => withChannel(() => true), { intervalMs: 200 });
    const pid = Number(readFileSync(pidFile, 'utf8'));
    if (pid === child.pid) return child;
    process.kill(pid, 'SIGKILL');
    throw new Error(`${program} left the broker in another process, which could outlive the run.`);
  }

  let server = await launch();
  return {
    url,
    withChannel,
    async restart() {
      await server.stop();
      server = await launch();
    },
    freeze: () => freeze(server),
    async stop() {
      await server.kill();
      await mapper.kill();
      removeFolder(home);
    },
  };
}
