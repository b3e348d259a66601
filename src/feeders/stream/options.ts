import {
  DEFAULT_OUTAGE_GRACE_MS,
  LANE_RULES,
  type LaneOptions,
  PRICE_RULES,
  type PriceOptions,
  type Task,
} from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import type { Backoff } from '../../support/backoff.ts';
import type { LogRecord } from './log.ts';

export type Ordering = 'key' | 'partition' | 'none';

export interface RecordRetryOptions {
  /** Tries in all before `deadLetter` gets the record. Default 10 with a `deadLetter`, and no limit without. */
  attempts?: number | undefined;
  /** The first wait, which doubles each time. Default 100. */
  baseMs?: number | undefined;
  /** The longest wait, unless `Retry-After` asks for more. Default 30,000. */
  maxMs?: number | undefined;
}

export interface StreamOptions extends LaneOptions, PriceOptions<LogRecord> {
  /** Handles one record. If it throws, or returns what `classify` calls a failure, the record is tried again. */
  handler?: ((record: LogRecord, task: Task) => unknown) | undefined;
  /** In place of `handler`: handles up to `batchSize` records, which finish or fail together. */
  batchHandler?: ((records: LogRecord[], task: Task) => unknown) | undefined;
  /** The most records in a call of `batchHandler`, which needs it. A batch never waits to fill. */
  batchSize?: number | undefined;
  /** Which records of a partition run one after another: those of one `key` (default), all, or `none`. */
  ordering?: Ordering | undefined;
  retry?: RecordRetryOptions | undefined;
  /** For this long into an outage, a failure costs its record no attempt; 0 turns that off. Default 600,000. */
  outageGraceMs?: number | undefined;
  /** Gets a record that has used up its attempts. The record is finished once this returns; if it throws, it is called again. */
  deadLetter?: ((record: LogRecord, error: unknown) => unknown) | undefined;
  /** Fetching pauses at this many unfinished records. Default 20,000. */
  maxBufferedRecords?: number | undefined;
  /** Fetching pauses at this many bytes of unfinished records. Default 64 MiB. */
  maxBufferedBytes?: number | undefined;
  /** Records to fetch ahead for each slot. Default: 64, doubled whenever that proves too few. */
  loadFactor?: number | undefined;
  /** Default 1,000. */
  commitIntervalMs?: number | undefined;
  /** The broker's `offset.metadata.max.bytes`. Default 4,096. */
  maxMetadataBytes?: number | undefined;
  /** How long a rebalance waits for running handlers before it aborts them. Default 5,000. */
  revokeTimeoutMs?: number | undefined;
  /** Makes `close` work through the fetched records too. Default false: they stay in the log for the next owner. */
  drainOnClose?: boolean | undefined;
}

const DEFAULTS = {
  batchSize: 1,
  ordering: 'key' as Ordering,
  outageGraceMs: DEFAULT_OUTAGE_GRACE_MS,
  maxBufferedBytes: 64 * 2 ** 20,
  commitIntervalMs: 1000,
  maxMetadataBytes: 4096,
  revokeTimeoutMs: 5000,
};

type Defaulted = Readonly<Omit<StreamOptions, 'retry'> & typeof DEFAULTS>;

export interface StreamSettings extends Defaulted {
  readonly handle: (records: LogRecord[], task: Task) => unknown;
  readonly retry: Backoff & { readonly attempts: number };
  readonly maxBufferedRecords: number;
}

export const STREAM_RULES: check.Rules<StreamOptions> = {
  ...LANE_RULES,
  ...PRICE_RULES,
  handler: check.callback,
  batchHandler: check.callback,
  batchSize: check.count,
  ordering: check.oneOf('key', 'partition', 'none'),
  retry: check.object,
  outageGraceMs: check.orInfinity(check.durationOrZero),
  deadLetter: check.callback,
  maxBufferedRecords: check.count,
  maxBufferedBytes: check.count,
  loadFactor: check.numberRule('a number of at least 1', (value) => value >= 1 && value < Infinity),
  commitIntervalMs: check.duration,
  // The protocol gives the metadata a 16-bit length.
  maxMetadataBytes: check.wholeIn(64, 2 ** 15 - 1),
  revokeTimeoutMs: check.durationOrZero,
  drainOnClose: check.flag,
};

function resolveHandler(owner: string, { handler, batchHandler, batchSize }: StreamOptions): StreamSettings['handle'] {
  if (handler && !batchHandler && batchSize === undefined) {
    return (records, task) => handler(records[0] as LogRecord, task);
  }
  if (batchHandler && !handler && batchSize !== undefined) return batchHandler;
  throw check.badOption(`${owner} takes either a handler, or a batchHandler with a batchSize.`);
}

function resolveRetry(owner: string, { retry = {}, deadLetter }: StreamOptions): StreamSettings['retry'] {
  const rules = { attempts: check.orInfinity(check.count), baseMs: check.duration, maxMs: check.duration };
  check.checkOptions(`${owner}: retry`, retry, rules);
  check.checkOrder(`${owner}: retry`, retry, 'baseMs', 'maxMs');
  const { attempts = deadLetter ? 10 : Infinity, baseMs = 100, maxMs = Math.max(baseMs, 30_000) } = retry;
  if (attempts < Infinity && !deadLetter) {
    throw check.badOption(
      `${owner}: retry.attempts is ${attempts}, but a record that uses them up has nowhere to go. Add a deadLetter function, even one that only logs.`,
    );
  }
  return { attempts, baseMs, maxMs };
}

/** For options that have passed `STREAM_RULES`. */
export function resolveStreamSettings(owner: string, options: StreamOptions): StreamSettings {
  for (const key of ['batchSize', 'concurrency', 'minConcurrency'] as const) {
    check.checkOrder(owner, options, key, 'maxBufferedRecords');
  }
  const widest = Math.max(options.batchSize ?? 1, options.concurrency ?? 1, options.maxConcurrency ?? 1);
  return {
    ...check.withDefaults(options, STREAM_RULES, DEFAULTS),
    handle: resolveHandler(owner, options),
    retry: resolveRetry(owner, options),
    maxBufferedRecords: options.maxBufferedRecords ?? Math.max(20_000, 2 * widest),
  };
}
