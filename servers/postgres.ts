import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import {
  type Child,
  debianPackage,
  freePort,
  LOOPBACK,
  type Restartable,
  restartable,
  run,
  serverUser,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface PostgresOptions {
  /** Server settings. Defaults: `max_connections` 300, and no waiting for the disk. */
  settings?: Record<string, string | number>;
  /** Makes it a streaming replica of the server at this port. */
  replicaOf?: number;
}

export interface Postgres extends Restartable {
  /** For `new pg.Pool({ ...connection, max })`. The user is a superuser with no password. */
  readonly connection: { host: string; port: number; user: string; database: string };
  readonly url: string;
  /** Runs SQL on a connection of its own. */
  query(sql: string): Promise<pg.QueryResult>;
}

const DEBIAN_VERSIONS = '/usr/lib/postgresql';

function debianFolders(): string[] {
  if (!existsSync(DEBIAN_VERSIONS)) return [];
  return readdirSync(DEBIAN_VERSIONS).map((version) => join(DEBIAN_VERSIONS, version, 'bin'));
}

export async function startPostgres({ settings, replicaOf }: PostgresOptions = {}): Promise<Postgres> {
  const initdb = await debianPackage('postgresql', 'initdb', debianFolders);
  const data = tempFolder('postgres', serverUser);
  const asServer = { ...serverUser, cwd: data };
  const cluster = ['--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C'];
  const primary = [
    '-h',
    LOOPBACK,
    '-p',
    String(replicaOf),
    '-U',
    'postgres',
    '--checkpoint=fast',
    '--write-recovery-conf',
  ];
  const [create, how] = replicaOf ? [join(dirname(initdb), 'pg_basebackup'), primary] : [initdb, cluster];
  await run(create, ['-D', data, '--no-sync', ...how], asServer);

  const port = await freePort();
  const connection = { host: LOOPBACK, port, user: 'postgres', database: 'postgres' };
  const flags = Object.entries({
    max_connections: 300,
    fsync: 'off',
    synchronous_commit: 'off',
    ...settings,
    listen_addresses: LOOPBACK,
    port,
    unix_socket_directories: '',
  }).flatMap(([name, value]) => ['-c', `${name}=${value}`]);

  async function query(sql: string): Promise<pg.QueryResult> {
    const client = new pg.Client(connection);
    await client.connect();
    return client.query(sql).finally(() => client.end());
  }

  async function launch(): Promise<Child> {
    const program = join(dirname(initdb), 'postgres');
    // SIGINT is the fast shutdown: SIGTERM would wait for every client to leave.
    const options = { ...asServer, stopSignal: 'SIGINT' } as const;
    const child = await startChild(program, ['-D', data, ...flags], options);
    await child.waitUntil('PostgreSQL answers', () => query('select 1'));
    return child;
  }

  async function countClients(): Promise<number> {
    const others = `select from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()`;
    return (await query(others)).rows.length;
  }

  // Unlike SIGKILL, SIGQUIT reaches the backends too.
  const server = await restartable(launch, data, { crashSignal: 'SIGQUIT', countClients });
  return { ...server, connection, url: `postgres://postgres@${LOOPBACK}:${port}/postgres`, query };
}
