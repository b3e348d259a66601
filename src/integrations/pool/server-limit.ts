import { FlyballError, messageOf } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { gaugeOf } from './gauges.ts';
import { plural } from './sizing.ts';

export interface ServerLimitOptions {
  /** Processes that each open this pool. Count those that overlap during a deployment. Default 1. */
  replicas?: number | undefined;
  /** Runs SQL. Default: the pool's own `query`, or knex's `raw`. */
  query?: ((sql: string) => PromiseLike<{ rows: unknown[] }>) | undefined;
}

export interface ServerLimit {
  /** The pool's size × replicas. */
  readonly needed: number;
  /** The least of the server's, the role's and the database's limits. */
  readonly allowed: number;
  readonly limitedBy: 'max_connections' | 'role' | 'database';
  /** Connections open on the whole server now, those of running replicas included. */
  readonly open: number;
}

interface Row {
  max: number;
  reserved: number;
  superuser: boolean;
  role: string;
  role_limit: number;
  database: string;
  database_limit: number;
  open: number;
}

// Any role may read these; pg_stat_activity would hide other roles' connections from it.
// The setting reserved_connections came with PostgreSQL 16.
const LIMITS_SQL = `
  select current_setting('max_connections')::int as max,
    current_setting('superuser_reserved_connections')::int
      + coalesce(current_setting('reserved_connections', true)::int, 0) as reserved,
    rolsuper as superuser,
    quote_ident(rolname) as role, rolconnlimit as role_limit,
    quote_ident(datname) as database, datconnlimit as database_limit,
    (select sum(numbackends)::int from pg_stat_database) as open
  from pg_roles, pg_database
  where rolname = session_user and datname = current_database()`;

interface Bound {
  readonly limitedBy: ServerLimit['limitedBy'];
  readonly allowed: number;
  readonly description: string;
  readonly fix: string;
}

function boundsOf(row: Row, needed: number): Bound[] {
  const server: Bound = {
    limitedBy: 'max_connections',
    // Also for a superuser, who could take the reserved ones and so lock the administrator out.
    allowed: row.max - row.reserved,
    description: `max_connections is ${row.max}, of which ${row.reserved} are reserved`,
    fix: `raise max_connections to ${needed + row.reserved} or more`,
  };
  const own = (['role', 'database'] as const).map((kind) => ({
    limitedBy: kind,
    allowed: row[`${kind}_limit`],
    description: `the connection limit of ${kind} ${row[kind]}`,
    fix: `run ALTER ${kind.toUpperCase()} ${row[kind]} CONNECTION LIMIT ${needed}`,
  }));
  // -1 means no limit, and PostgreSQL applies neither to a superuser.
  const binding = own.filter(({ allowed }) => allowed >= 0 && !row.superuser);
  return [server, ...binding].sort((a, b) => a.allowed - b.allowed);
}

async function readLimits(pool: object, query: ServerLimitOptions['query']): Promise<Row> {
  const methods: Partial<Record<'raw' | 'query', ServerLimitOptions['query']>> = pool;
  const run = query ?? (methods.raw ?? methods.query)?.bind(pool);
  if (!run) throw check.badOption('checkServerLimit cannot run SQL on this pool. Give it the option query.');
  const { dialect = 'getConnection' in pool ? 'mysql' : 'postgresql' } = Object(Object(pool).client);
  if (dialect !== 'postgresql') throw check.badOption(`checkServerLimit reads PostgreSQL only, not ${dialect}.`);
  try {
    const { rows } = await run(LIMITS_SQL);
    return rows[0] as Row;
  } catch (cause) {
    const message = `Could not read PostgreSQL's connection limits: ${messageOf(cause).replace(LIMITS_SQL, 'query')}`;
    throw new FlyballError('FLYBALL_SERVER_LIMIT_UNKNOWN', message, { cause });
  }
}

/** Rejects unless the pool's size × replicas fits PostgreSQL's limits for the server, the role and the database. */
export async function checkServerLimit(pool: object, options: ServerLimitOptions = {}): Promise<ServerLimit> {
  check.checkOptions('checkServerLimit', options, { replicas: check.count, query: check.callback });
  const { replicas = 1, query } = options;
  const { size } = gaugeOf(pool);
  const needed = size * replicas;
  const row = await readLimits(pool, query);
  const bounds = boundsOf(row, needed);
  const { allowed, limitedBy, description } = bounds[0] as Bound;
  if (needed <= allowed) return { needed, allowed, limitedBy, open: row.open };

  const raises = bounds.filter((bound) => bound.allowed < needed).map(({ fix }) => fix);
  const fixes = [
    allowed >= replicas && `lower the pool's size to ${Math.floor(allowed / replicas)} or less`,
    allowed >= size && `run at most ${plural(Math.floor(allowed / size), 'replica')}`,
    raises.join(', and '),
  ];
  const lines = [
    `A pool of ${size} × ${plural(replicas, 'replica')} needs ${plural(needed, 'connection')}, ` +
      `but PostgreSQL allows ${allowed} (${description}).`,
    'Do one of these:',
    ...fixes.filter((fix) => typeof fix === 'string').map((fix) => `  - ${fix}`),
  ];
  throw new FlyballError('FLYBALL_SERVER_LIMIT', lines.join('\n'));
}
