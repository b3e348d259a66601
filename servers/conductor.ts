import { existsSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startPostgres } from './postgres.ts';
import { startRedis } from './redis.ts';
import {
  type Child,
  cachedFolder,
  condaPackage,
  debianPackage,
  findProgram,
  freePort,
  freeze,
  LOOPBACK,
  removeFolder,
  run,
  startChild,
  tempFolder,
} from './support/index.ts';

export const CONDUCTOR_VERSION = '3.32.1';

type Settings = Record<string, string | number | boolean>;
export type Backend = 'sqlite' | 'postgres' | 'redis';

export interface ConductorServerOptions {
  /** Where queues and workflows are kept. Default `sqlite`. */
  backend?: Backend;
  /** Spring properties, laid over ours. */
  settings?: Settings;
  /** Keeps large payloads in PostgreSQL, where workers can read them. Needs that backend. Default false. */
  payloadStore?: boolean;
}

export interface ConductorServer {
  /** Without `/api`. */
  readonly url: string;
  log(): string;
  /** Freezes the server with its connections open, until the function returned is called. */
  freeze(): () => void;
  /** Ends the server at once, as a crash does. The data stays. */
  kill(): Promise<void>;
  /** Starts again on the same port and data, killing it first if it is running. */
  restart(): Promise<void>;
  /** Stops the server and removes its data. */
  stop(): Promise<void>;
}

const JDKS = '/usr/lib/jvm';
const START_TIMEOUT_MS = 400_000;

/** The server needs Java 21. Of the long-term releases, only 21 and later ship `jwebserver`. */
async function javaFolder(): Promise<string> {
  const installed = existsSync(JDKS) ? readdirSync(JDKS).map((jdk) => join(JDKS, jdk, 'bin')) : [];
  const marker = findProgram('jwebserver', installed) ?? (await condaPackage('openjdk=21', 'jwebserver'));
  return dirname(realpathSync(marker));
}

/** Unpacked, since the server starts faster from plain jars than from nested ones. */
function serverFolder(java: string): Promise<string> {
  return cachedFolder(`conductor-${CONDUCTOR_VERSION}`, async (cwd) => {
    console.error(`Fetching Conductor ${CONDUCTOR_VERSION} with Maven.`);
    const artifact = `-Dartifact=org.conductoross:conductor-server:${CONDUCTOR_VERSION}:jar:boot`;
    const mvn = await debianPackage('maven', 'mvn');
    await run(mvn, ['-B', '-q', 'dependency:copy', artifact, `-DoutputDirectory=${cwd}`], { cwd });
    const jar = join(cwd, `conductor-server-${CONDUCTOR_VERSION}-boot.jar`);
    await run(join(java, 'jar'), ['-xf', jar], { cwd });
    rmSync(jar);
  });
}

/** Nothing that reaches beyond this machine, and little that spends CPU while idle. */
const QUIET: Settings = {
  loadSample: false,
  'logging.level.root': 'WARN',
  'conductor.integrations.ai.enabled': false,
  'conductor.scheduler.enabled': false,
  'conductor.default-event-queue.type': 'conductor',
  'conductor.default-event-processor.enabled': false,
  'conductor.system-task-workers.enabled': false,
  'conductor.elasticsearch.version': 0,
};

async function startStore(backend: Backend): Promise<{ settings: Settings; stop(): Promise<void> }> {
  const stores = (type: string): Settings => ({ 'conductor.db.type': type, 'conductor.queue.type': type });
  if (backend === 'redis') {
    const redis = await startRedis();
    const hosts = `${LOOPBACK}:${redis.connection.port}:us-east-1c`;
    const unindexed = { 'conductor.indexing.enabled': false, 'conductor.indexing.type': 'none' };
    return { ...redis, settings: { ...stores('redis_standalone'), ...unindexed, 'conductor.redis.hosts': hosts } };
  }
  const settings = { ...stores(backend), 'conductor.indexing.enabled': true, 'conductor.indexing.type': backend };
  if (backend === 'sqlite') return { settings, stop: () => Promise.resolve() };
  const postgres = await startPostgres();
  const { port, user, database } = postgres.connection;
  const url = `jdbc:postgresql://${LOOPBACK}:${port}/${database}`;
  return { ...postgres, settings: { ...settings, 'spring.datasource.url': url, 'spring.datasource.username': user } };
}

export async function startConductor({
  backend = 'sqlite',
  settings,
  payloadStore = false,
}: ConductorServerOptions = {}): Promise<ConductorServer> {
  const java = await javaFolder();
  const unpacked = await serverFolder(java);
  const store = await startStore(backend);
  const cwd = tempFolder('conductor');
  const port = await freePort();
  const url = `http://${LOOPBACK}:${port}`;
  const payloads = payloadStore && {
    'conductor.external-payload-storage.type': 'postgres',
    'conductor.external-payload-storage.postgres.conductor-url': url,
  };
  const properties = {
    ...QUIET,
    ...store.settings,
    ...payloads,
    ...settings,
    'server.address': LOOPBACK,
    'server.port': port,
  };
  // The optimising compiler and a parallel collector cost more CPU than they save at these loads.
  const jvm = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xms512m', '-Xmx1g', `-Djava.io.tmpdir=${cwd}`];
  const flags = Object.entries(properties).map(([name, value]) => `--${name}=${value}`);
  const args = [...jvm, '-cp', unpacked, 'org.springframework.boot.loader.launch.JarLauncher', ...flags];
  // The bundled cloud clients must not look for a cloud's metadata service, nor find the caller's keys.
  const env = { AWS_EC2_METADATA_DISABLED: 'true', NO_GCE_CHECK: 'true', LANG: 'C.UTF-8' };

  async function launch(): Promise<Child> {
    const child = await startChild(join(java, 'java'), args, { cwd, env });
    const answers = async (): Promise<boolean> => (await fetch(`${url}/api/metadata/taskdefs`)).ok;
    await child.waitUntil('Conductor answers', answers, { timeoutMs: START_TIMEOUT_MS, intervalMs: 250 });
    return child;
  }

  let server = await launch().catch(async (error: unknown) => {
    await store.stop();
    throw error;
  });
  return {
    url,
    log: () => server.log(),
    freeze: () => freeze(server),
    kill: () => server.kill(),
    async restart() {
      await server.kill();
      server = await launch();
    },
    async stop() {
      await server.kill();
      await store.stop();
      removeFolder(cwd);
    },
  };
}
