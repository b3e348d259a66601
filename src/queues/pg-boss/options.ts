import type { Task } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { CONSUMER_RULES, type ConsumerOptions } from '../../feeders/worker/options.ts';

/** What every release gives. The rest of a job's metadata is there too. */
export interface PgBossJob<Data = unknown> {
  id: string;
  name: string;
  data: Data;
  expireInSeconds: number;
  retryCount: number;
  retryLimit: number;
  startedOn: Date;
  /** Aborted when the job expires or loses its heartbeat, by `timeoutMs`, and by a close that times out. */
  signal: AbortSignal;
}

export type PgBossHandler<Job> = (jobs: Job[], task: Task) => unknown;

/** The options of pg-boss's `work`, and the lane options. The lane is named after the queue unless `name` is given. */
export interface PgBossOptions<Job = PgBossJob> extends ConsumerOptions<Job[]> {
  /** The most handlers at once, or in `enforce` mode the first limit. Default: `localConcurrency`, or 1. */
  concurrency?: number | undefined;
  localConcurrency?: number | undefined;
  /** The most jobs in one call of the handler. Default 1. */
  batchSize?: number | undefined;
  /** The wait between fetches from an idle queue. Default 2. */
  pollingIntervalSeconds?: number | undefined;
  /** The handler resolves to `{ id, status, output }` for each job. */
  perJobResults?: boolean | undefined;
  heartbeatRefreshSeconds?: number | undefined;
  /** Jobs always come with their metadata. */
  includeMetadata?: boolean | undefined;
  /** A queue with a backlog is always fetched from without a pause. */
  burstWhenBatchFull?: boolean | undefined;
  burstWhenReadyExceeds?: number | undefined;
  priority?: boolean | undefined;
  orderByCreatedOn?: boolean | undefined;
  minPriority?: number | undefined;
  maxPriority?: number | undefined;
  groupConcurrency?: number | { default: number; tiers?: Record<string, number> } | undefined;
}

const integer = check.numberRule('a whole number', Number.isInteger);

/** These go to pg-boss's `fetch` as they are. */
const FETCH_RULES = {
  priority: check.flag,
  orderByCreatedOn: check.flag,
  minPriority: integer,
  maxPriority: integer,
  groupConcurrency: check.rule(`${check.count.expected}, or { default, tiers }`, (value) =>
    check.count.accepts(Object(value).default ?? value),
  ),
};

export const RULES: check.Rules<PgBossOptions> = {
  localConcurrency: check.count,
  batchSize: check.count,
  pollingIntervalSeconds: check.numberRule('a number of at least 0.5', (value) => value >= 0.5 && value < Infinity),
  perJobResults: check.flag,
  heartbeatRefreshSeconds: check.positive,
  includeMetadata: check.flag,
  burstWhenBatchFull: check.flag,
  burstWhenReadyExceeds: check.wholeFrom(0),
  ...FETCH_RULES,
  ...CONSUMER_RULES,
};

export function fetchOptionsOf(options: PgBossOptions<never>): object {
  const entries = Object.entries(options);
  return Object.fromEntries(entries.filter(([key, value]) => Object.hasOwn(FETCH_RULES, key) && value !== undefined));
}
