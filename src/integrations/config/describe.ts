import { DEFAULT_CONCURRENCY, describeQuota } from '../../core/index.ts';
import { plural } from '../pool/sizing.ts';
import type { CheckedFile } from './file-effect.ts';
import { keyOf } from './keys.ts';
import type { PlannedLane, PlannedPool } from './plan.ts';

function describePool(pool: PlannedPool | undefined, poolMaxSize: number | undefined): string[] {
  if (!pool) return ['pool size: not set, so nothing is checked against it'];
  const { size, safetyMargin, autoSized } = pool;
  const origin = autoSized ? ` (auto-sized${poolMaxSize ? ', in place of pool_max_size' : ''})` : '';
  return [
    `pool size: ${size}${origin}`,
    `safety margin: ${safetyMargin}`,
    `connections for tasks: ${size - safetyMargin}`,
  ];
}

function describeTasks({ options, connectionsPerTask }: PlannedLane, pool: PlannedPool | undefined): string {
  const { mode, concurrency, minConcurrency = 1, maxConcurrency } = options;
  const room = pool ? Math.floor((pool.size - pool.safetyMargin) / connectionsPerTask) : Infinity;
  const limit = concurrency
    ? plural(concurrency, 'task')
    : `by default up to ${plural(Math.min(room, Math.max(minConcurrency, DEFAULT_CONCURRENCY)), 'task')}`;
  if (mode !== 'enforce') return limit;
  const most = maxConcurrency ?? room;
  return `${limit} at first, then ${minConcurrency} ${most === Infinity ? 'or more' : `to ${most}`}`;
}

function describeLane(lane: PlannedLane, pool: PlannedPool | undefined): string {
  const { section, options, connectionsPerTask } = lane;
  const parts = [
    describeTasks(lane, pool),
    pool && (connectionsPerTask === 0 ? 'not on the pool' : `${plural(connectionsPerTask, 'connection')} each`),
    options.mode && `mode ${options.mode}`,
    typeof options.law === 'string' && `law ${options.law}`,
    options.rate && `at most ${options.rate} a second`,
    ...(options.quotas ?? []).map((quota) => `at most ${describeQuota(quota)}`),
    options.timeoutMs && `timeout ${options.timeoutMs} ms`,
  ];
  return `${section}: ${parts.filter((part) => typeof part === 'string').join(', ')}`;
}

/** The effective sizes, a line each. */
export function describeFile({ settings, plan }: CheckedFile): string[] {
  const targets = Object.entries(settings.controller).map(([option, value]) => `${keyOf(option)} ${value}`);
  return [
    ...describePool(plan.pool, settings.database.poolMaxSize),
    ...plan.lanes.map((lane) => describeLane(lane, plan.pool)),
    ...(targets.length > 0 ? [`[controller]: ${targets.sort().join(', ')}`] : []),
  ];
}
