import type { ProcessSnapshot } from '../capacity/snapshot.ts';
import type { Explanation, Outcome } from '../laws/law.ts';
import type { ShedReason } from './events.ts';
import type { CompareResult } from './compare.ts';
import type { PollCounts } from './feeder.ts';
import type { Mode } from '../support/mode.ts';
import type { PoolSnapshot } from './pool-link.ts';

/** Whether a lane's work gets done. Its bound says what limits it, and this says whether that is the trouble. */
export type Health =
  'fine' | 'heldBack' | 'slowing' | 'shedding' | 'failing' | 'stalled' | 'cannotReport' | 'cannotPoll';

export interface QuotaSnapshot {
  /** `declared` in `quotas`, or `reported` by the downstream's headers. */
  readonly source: 'declared' | 'reported';
  /** What it counts, such as `calls` or `tokens`. */
  readonly unit: string;
  readonly limit: number;
  /** For a reported quota, the longest time to a reset that was seen. */
  readonly perMs: number;
  /** For a reported quota, as of the latest answer, and by everyone who shares it. */
  readonly used: number;
  /** For a keyed limiter, which gives the quotas of the key that has used the most. */
  readonly key?: string;
}

/** One entry of `keepUnder`. */
export interface CeilingSnapshot {
  readonly name: string;
  /** The last reading. */
  readonly value: number | undefined;
  readonly max: number;
  /** True while the reading stays over, although the lane has nothing more to give. */
  readonly isUnmet: boolean;
}

export interface LaneSnapshot extends Explanation {
  readonly name: string;
  readonly mode: Mode;
  readonly limit: number;
  readonly health: Health;
  /**
   * In `observe` mode, the next limit that `enforce` would choose, and why.
   * A keyed limiter gives that of the `key` that would get the least, whose limit is now `from`.
   */
  readonly advice:
    | (Explanation & { readonly limit: number; readonly key?: string; readonly from?: number })
    | undefined;
  /** Handlers running. */
  readonly inFlight: number;
  /** Of those, the ones that have run for 30 s or more, and far longer than any before. */
  readonly overdue: number;
  /** Slots held with no handler running: for a poll or a report. */
  readonly reserved: number;
  /** Work waiting for a slot; for a queue, an estimate of its backlog. */
  readonly waiting: number;
  /** A limiter's calls that are in a retry delay. */
  readonly retrying: number;
  /** Calls rejected so far without being run. */
  readonly shed: Readonly<Record<ShedReason, number>>;
  /** Recent mean of the time that a handler runs. */
  readonly serviceMs: number;
  /** What that was at its lowest in the last half hour or so; nothing until enough tasks have ended. */
  readonly usualServiceMs: number | undefined;
  /** Recent mean of the time from submitted to finished. */
  readonly residenceMs: number;
  /** How long the oldest running handler has run, or 0. */
  readonly oldestSlotAgeMs: number;
  /** Finished tasks so far. */
  readonly outcomes: Readonly<Record<Outcome, number>>;
  /** True if tasks keep being aborted, and none succeeds. */
  readonly isAllAborted: boolean;
  /** True while `compare()` runs. */
  readonly isComparing: boolean;
  readonly quotas: readonly QuotaSnapshot[];
  /** Only for a lane with `keepUnder`. */
  readonly keepUnder?: readonly CeilingSnapshot[] | undefined;
  /** The result of the last `compare()`. */
  readonly comparison?: CompareResult | undefined;
  readonly polls: PollCounts | undefined;
  readonly pool: PoolSnapshot | undefined;
  /** Only for a keyed limiter. */
  readonly keys?: KeysSnapshot | undefined;
  /** Only for a lane with the `shared` option. */
  readonly shared?: SharedSnapshot | undefined;
}

/** A limit that a fleet of processes shares, as this process last heard of it. */
export interface SharedSnapshot {
  /** The most calls at once over the whole fleet; nothing if only quotas are shared. */
  readonly limit: number | undefined;
  /** The slots that this process may use now. */
  readonly share: number;
  /** Lanes that take part, this one included; 0 before Redis has answered. */
  readonly members: number;
  /** False while Redis does not answer. */
  readonly reachable: boolean;
}

/** One key of a keyed limiter. */
export interface KeySnapshot
  extends Explanation,
    Pick<LaneSnapshot, 'limit' | 'health' | 'quotas' | 'advice' | 'inFlight' | 'waiting' | 'retrying' | 'serviceMs'> {
  readonly key: string;
  /** How long it has met only refusals or overload; nothing if its last answer was neither. */
  readonly outageMs: number | undefined;
  /** How long its oldest call has run, if it is as `stalled` as a lane would be. */
  readonly stalledMs: number | undefined;
}

export interface KeysSnapshot {
  /** Keys remembered, the busy ones included. */
  readonly known: number;
  /** Keys with a call that is running, waiting or in a retry delay. */
  readonly busy: number;
  /** Ten at most: first the keys in an outage, then the stalled, failing or slowing, then those with the most calls held up. */
  readonly troubled: readonly KeySnapshot[];
}

/** Leads from a snapshot to the keys that it does not list. It must not keep an idle limiter from being collected. */
export const keyFinders = new WeakMap<KeysSnapshot, WeakRef<{ findKeys(text: string): KeySnapshot[] }>>();

export interface ControllerSnapshot extends ProcessSnapshot {
  /** How often a counter had to be clamped at zero. Anything but 0 is a bug in flyball. */
  readonly anomalies: number;
  readonly lanes: readonly LaneSnapshot[];
  readonly pools: readonly PoolSnapshot[];
}
