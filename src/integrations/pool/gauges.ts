import * as check from '../../support/option-checks.ts';

export interface PoolUsage {
  /** Connections checked out. */
  readonly inUse: number;
  /** Callers waiting for a connection. */
  readonly waiters: number;
  /** Any value that changes when a connection is given back, such as a count. It sharpens the deadlock report. */
  readonly progress?: unknown;
}

/** Any pool that `linkPool` does not know by itself. Link the same object each time: it identifies the budget. */
export interface CustomPool {
  /** The most connections that the pool will open. */
  readonly size: number;
  usage(): PoolUsage;
}

interface PgPool {
  readonly options: { readonly max: number | string };
  readonly totalCount: number;
  readonly idleCount: number;
  readonly waitingCount: number;
  on(event: 'acquire', listener: () => void): unknown;
}

/** mysql2 has no public counts. */
interface MysqlPool {
  readonly config: { readonly connectionLimit: number };
  readonly _allConnections: { readonly length: number };
  readonly _freeConnections: { readonly length: number };
  readonly _connectionQueue: { readonly length: number; get(index: number): unknown };
}

/** The pool inside knex. */
interface TarnPool {
  readonly max: number;
  numUsed(): number;
  numPendingAcquires(): number;
  on(event: 'release', listener: () => void): unknown;
}

interface Wrapper {
  readonly client?: { readonly pool?: unknown; readonly config?: { readonly connectionPool?: unknown } };
  readonly pool?: unknown;
}

const has = <Shape>(value: unknown, ...keys: (keyof Shape)[]): value is Shape =>
  keys.every((key) => Object(value)[key] !== undefined);

const isCustom = (pool: unknown): pool is CustomPool => typeof Object(pool).usage === 'function';

/** The pool that holds the connections: knex and mysql2's promise API only wrap one. */
function unwrap(pool: unknown): unknown {
  if (isCustom(pool)) return pool;
  const { client, pool: inner }: Wrapper = Object(pool);
  const wrapped = client?.config?.connectionPool ?? client?.pool ?? inner;
  return typeof wrapped === 'object' && wrapped !== null ? unwrap(wrapped) : pool;
}

function pgGauge(pool: PgPool): CustomPool {
  let progress = 0;
  pool.on('acquire', () => progress++);
  return {
    // pg keeps a string from the environment as it is.
    size: Number(pool.options.max),
    usage: () => ({ inUse: pool.totalCount - pool.idleCount, waiters: pool.waitingCount, progress }),
  };
}

function mysqlGauge(pool: MysqlPool): CustomPool {
  if (pool.config.connectionLimit === 0) {
    throw check.badOption('This mysql2 pool has no bound (connectionLimit is 0). Give it a connectionLimit.');
  }
  return {
    size: pool.config.connectionLimit,
    usage: () => ({
      inUse: pool._allConnections.length - pool._freeConnections.length,
      waiters: pool._connectionQueue.length,
      // Handing a connection straight to a waiter emits no event, but it moves the queue.
      progress: pool._connectionQueue.get(0),
    }),
  };
}

function tarnGauge(pool: TarnPool): CustomPool {
  let progress = 0;
  pool.on('release', () => progress++);
  return {
    size: pool.max,
    usage: () => ({ inUse: pool.numUsed(), waiters: pool.numPendingAcquires(), progress }),
  };
}

function makeGauge(pool: unknown): CustomPool {
  if (isCustom(pool)) return pool;
  if (has<PgPool>(pool, 'options', 'totalCount', 'waitingCount')) return pgGauge(pool);
  if (has<MysqlPool>(pool, 'config', '_allConnections', '_connectionQueue')) return mysqlGauge(pool);
  if (has<TarnPool>(pool, 'max', 'numUsed', 'numPendingAcquires')) return tarnGauge(pool);
  throw check.badOption(
    `Expected a pg Pool, a mysql2 pool, a live knex instance or { size, usage() }, but got ${kindOf(pool)}. ` +
      'For Prisma, pass the pg Pool that you gave its adapter.',
  );
}

/** Never the value itself, which may be a connection string. */
function kindOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  return `a value of type ${Object.getPrototypeOf(value)?.constructor?.name ?? typeof value}`;
}

const gauges = new WeakMap<object, CustomPool>();

/** One view of any pool, recognised by its shape. Every handle on one pool gives the same view. */
export function gaugeOf(handle: unknown): CustomPool {
  const pool = unwrap(handle) as object;
  const gauge = gauges.get(pool) ?? makeGauge(pool);
  check.checkValue("The pool's size", gauge.size, check.count);
  gauges.set(pool, gauge);
  return gauge;
}
