import mysql from 'mysql2/promise';
import {
  type Child,
  debianPackage,
  freePort,
  LOOPBACK,
  type Restartable,
  restartable,
  serverUser,
  startChild,
  tempFolder,
} from './support/index.ts';

export interface MysqlOptions {
  /** Server settings. Defaults: `max_connections` 300, and no waiting for the disk. */
  settings?: Record<string, string | number>;
}

export interface Mysql extends Restartable {
  /** For `mysql.createPool({ ...connection, connectionLimit })`. There are no passwords. */
  readonly connection: { host: string; port: number; user: string; database: string };
}

/** Starts MariaDB on an empty folder: without grant tables it needs no installation step. */
export async function startMysql({ settings }: MysqlOptions = {}): Promise<Mysql> {
  const program = await debianPackage('mariadb-server-core', 'mariadbd');
  const data = tempFolder('mysql', serverUser);
  const port = await freePort();
  const address = { host: LOOPBACK, port, user: 'root' };
  const database = 'flyball';
  const flags = Object.entries({
    max_connections: 300,
    innodb_flush_log_at_trx_commit: 0,
    innodb_log_file_size: '8M',
    ...settings,
    datadir: data,
    socket: `${data}/socket`,
    bind_address: LOOPBACK,
    port,
  }).map(([name, value]) => `--${name}=${value}`);

  async function query(sql: string): Promise<mysql.RowDataPacket[]> {
    const client = await mysql.createConnection(address);
    const [rows] = await client.query<mysql.RowDataPacket[]>(sql).finally(() => client.end());
    return rows;
  }

  async function countClients(): Promise<number> {
    const others = `select id from information_schema.processlist where user <> 'system user' and id <> connection_id()`;
    return (await query(others)).length;
  }

  async function launch(): Promise<Child> {
    const args = ['--no-defaults', '--skip-grant-tables', '--skip-name-resolve', ...flags];
    const child = await startChild(program, args, { ...serverUser, cwd: data });
    await child.waitUntil('MariaDB answers', () => query(`create database if not exists ${database}`));
    return child;
  }

  // New data files survive a kill only once a clean shutdown has written them out.
  await (await launch()).stop();
  return { ...(await restartable(launch, data, { countClients })), connection: { ...address, database } };
}
