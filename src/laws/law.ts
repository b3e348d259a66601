/** What a finished call says about the downstream. */
export type Outcome = 'success' | 'failure' | 'overload' | 'throttled' | 'ignore';

export const BOUNDS = [
  'downstream',
  'quota',
  'outage',
  'cpu',
  'memory',
  'share',
  'pool',
  'ceiling',
  'ordering',
  'demand',
  'paused',
] as const;

/** Why a lane runs no more than it does: one of these words, or the name of a `keepUnder` reading. */
export type BoundBy = (typeof BOUNDS)[number] | (string & {});

/** The figures behind a decision, with units in their names. */
export type Evidence = Readonly<Record<string, number>>;

/** What bounds a lane, in a word, in a sentence and in figures. */
export interface Explanation {
  readonly boundBy: BoundBy;
  readonly reason: string;
  readonly evidence: Evidence;
}

/**
 * What keeps the next call from starting:
 * - `limit`: work waits on the law's own limit, so a higher one would be used;
 * - `pace`: work waits on the law's own `perSecond`, or on a `Retry-After`;
 * - `demand`: no work waits;
 * - `ordering`: work waits behind busy keys;
 * - `other`: the process share, the pool or a declared `rate`.
 */
export type HeldBy = 'limit' | 'pace' | 'demand' | 'ordering' | 'other';

/** The lane as a law sees it. */
export interface Load {
  /** Monotonic time in ms. */
  readonly now: number;
  /** Handlers running, counting the one that a sample reports; for fetched work, at least the mean over its life. */
  readonly inFlight: number;
  /** The limit really in force: below the advised one if another bound binds, and constant in `observe` mode. */
  readonly limit: number;
  readonly heldBy: HeldBy;
}

/** One finished call. */
export interface Sample extends Load {
  /** How long the handler ran, never a wait for the slot or a retry delay. A worker's success takes at least a poll's time. */
  readonly latencyMs: number;
  readonly outcome: Exclude<Outcome, 'ignore'>;
  /** The server's `Retry-After`, or 0. The lane itself holds starts for that long. */
  readonly retryAfterMs: number;
  /** The `size` that the user gave for the call, in a unit of their own. */
  readonly size?: number | undefined;
  /** The call's place in the order of the lane's starts, from 1. A lane always gives it. */
  readonly ordinal?: number;
  /** Handlers running when it started, itself included. A lane always gives it. */
  readonly inFlightAtStart?: number;
  /** It was the first call to start after a success, and so took that call's place. A lane always gives it. */
  readonly replacedSuccess?: boolean;
}

/** A look at the lane about once a second while it has work, so that calls which never finish are noticed. */
export interface Pulse extends Load {
  /** How long the oldest running handler has run, or 0. */
  readonly oldestMs: number;
}

/** A law's answer. It stands until the next one. */
export interface Advice {
  /** The lane rounds it down and keeps it between `min` and `max`. */
  readonly limit: number;
  /** The limit that the law believes in, where `limit` is a passing probe or back-off. Default `limit`. */
  readonly settled?: number | undefined;
  /** Spaces starts to this rate, for a quota or an outage. Left out: no pacing. */
  readonly perSecond?: number | undefined;
  /** Default `downstream`. */
  readonly boundBy?: 'downstream' | 'quota' | 'outage' | undefined;
  /** Plain words for an operator. */
  readonly reason: string;
  readonly evidence?: Evidence | undefined;
}

/** Small plain JSON, which only the law that gave it can read. */
export type Learned =
  null | boolean | number | string | readonly Learned[] | { readonly [field: string]: Learned | undefined };

/** Turns samples into a limit. `record` and `pulse` return nothing to leave the last advice standing. */
export interface Law {
  /** Advice that holds before any call has finished, such as a pace that was learned earlier. */
  readonly first?: Advice | undefined;
  record(sample: Sample): Advice | undefined;
  pulse?(pulse: Pulse): Advice | undefined;
  /** What a later law needs in order to go on from here, as `LawSettings.learned`. */
  learned?(): Learned | undefined;
}

export interface LawSettings {
  readonly start: number;
  readonly min: number;
  readonly max: number;
  /** True in `observe` mode: advice never takes effect, so each step must start from `Load.limit`. */
  readonly observing: boolean;
  /** Epoch time in ms. It may jump, and differs between machines. */
  readonly wall: () => number;
  /** Uniform in [0, 1), and repeatable under an injected clock. */
  readonly random: () => number;
  /** How many running handlers started at or before a time. It takes a step for each. A lane always gives it. */
  readonly runningSince?: (time: number) => number;
  /** From an earlier law's `learned()`. A law passes over what it cannot read. */
  readonly learned?: Learned | undefined;
}

/** Called once per lane, and again when a lane forgets what it has learned. */
export type LawFactory = (settings: LawSettings) => Law;
