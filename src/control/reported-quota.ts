// Follows one quota that a server reports in its answers, and says when the next call fits in it.
//
// `left` is what the latest report gave, less the calls started since. Calls start freely until it is used up, so work
// that fits in the quota is never slowed. How it comes back is the quota's shape, which the reports reveal:
//
//   window   all at once, at the reset
//   sliding  bit by bit, as old calls leave the window: one reset follows another sooner than a window's length
//   bucket   steadily, and the reset is when it is full: the more is used, the further off the reset

/** What one answer says of one quota. */
export interface QuotaReport {
  readonly name: string;
  /** `requests`, or something of which a call may use any amount. */
  readonly unit: string;
  readonly remaining: number;
  readonly limit: number | undefined;
  /** The most time from the end of the call to the reset. */
  readonly resetInMs: number;
  /** The time to the reset, when the server counted the call. */
  readonly spanMs: number;
  /** Headers of this kind usually describe a bucket. */
  readonly refills: boolean;
}

/** The call that brought a report. */
export interface ReportingCall {
  /** Its place among the calls started, from 1. */
  readonly serial: number;
  /** How many calls have started by now. */
  readonly started: number;
  readonly startedAt: number;
  readonly now: number;
  readonly refused: boolean;
}

interface Reading {
  serial: number;
  startedAt: number;
  remaining: number;
  spanMs: number;
}

/** Plain data. Times are on the monotonic clock. */
export interface ReportedQuota {
  readonly unit: string;
  readonly limit: number | undefined;
  shape: 'window' | 'sliding' | 'bucket';
  /** The longest time to a reset, and the most left, that were ever reported. */
  windowMs: number;
  most: number;
  /** How much later than it says the server resets, as when it rounds down or its clock is behind. */
  lateMs: number;
  /** Fading sums of what was used between reports, by anyone, and of our calls between them. */
  used: number;
  calls: number;
  latencyMs: number;
  /** As of `leftAt`, from when it grows by `perMs`. */
  left: number;
  leftAt: number;
  perMs: number;
  resetAt: number;
  /** The latest reset that has passed, and when we first acted on it. */
  lastResetAt: number;
  renewedAt: number;
  /** The report that `left` rests on, and an earlier one to compare with. */
  latest: Reading;
  anchor: Reading;
}

/** No header holds a lane for longer. A longer wait may be a mistake, and one trial an hour costs the server nothing. */
export const LONGEST_WAIT_MS = 3_600_000;

/** Most servers give a reset in whole seconds. */
const ROUNDING_MS = 1000;
/** What one report leaves of the weight of those before it. */
const FADE = 0.95;
/** After a reset one call goes first and reports, unless waiting for it would waste more than this share of a window. */
const TRIAL_SHARE = 0.04;
/** Calls take uneven times to arrive, so a window is taken to be longer by this share, up to this many milliseconds. */
const JITTER = { share: 0.02, ms: 50 };
/** Calls differ in their tokens, so a bucket keeps this many calls' worth in hand. That costs time once only. */
const BUCKET_RESERVE = 3;
/** The first and the largest allowance for a server that resets late. It doubles with each early call. */
const LATE_MS = { first: 100, most: 2000 };

/** How long a quota with nothing left takes to have room again. */
export const perUnitMs = ({ resetInMs, refills, limit }: QuotaReport): number =>
  refills && limit !== undefined ? resetInMs / limit : resetInMs;

const perCall = ({ used, calls }: ReportedQuota): number => Math.max(1, calls > 0 ? used / calls : 0);

/** What must be left for a call to start. `perCall` counts other clients' use too, which must not shut us out. */
function needed(quota: ReportedQuota): number {
  if (quota.unit === 'requests') return 1;
  return Math.max(1, Math.min(quota.most / 2, perCall(quota) * (quota.shape === 'bucket' ? BUCKET_RESERVE : 1)));
}

export function createReportedQuota(report: QuotaReport, call: ReportingCall): ReportedQuota {
  const { unit, limit, remaining, spanMs } = report;
  const reading = { serial: call.serial, startedAt: call.startedAt, remaining, spanMs };
  const quota: ReportedQuota = {
    unit,
    limit,
    shape: report.refills && limit !== undefined ? 'bucket' : 'window',
    windowMs: 0,
    most: limit ?? 1,
    lateMs: 0,
    used: 0,
    calls: 0,
    latencyMs: 0,
    left: 0,
    leftAt: call.now,
    perMs: 0,
    resetAt: call.startedAt,
    lastResetAt: call.startedAt - LONGEST_WAIT_MS,
    renewedAt: call.startedAt,
    latest: reading,
    anchor: reading,
  };
  believe(quota, report, call);
  return quota;
}

/** Brings `left` up to `now`. */
function advance(quota: ReportedQuota, now: number): void {
  quota.left = Math.min(quota.most, quota.left + quota.perMs * (now - quota.leftAt));
  quota.leftAt = now;
  if (quota.shape === 'bucket' || now < quota.resetAt) return;
  const { windowMs, latencyMs } = quota;
  const trial = quota.shape === 'sliding' || latencyMs <= TRIAL_SHARE * windowMs || quota.lateMs > 0;
  quota.left = trial ? Math.max(quota.left, needed(quota)) : quota.most;
  // A trial call may hang, so another follows it now and then.
  quota.perMs = trial ? perCall(quota) / Math.max(ROUNDING_MS, 2 * latencyMs) : 0;
  quota.lastResetAt = quota.resetAt;
  quota.renewedAt = now;
  quota.resetAt = now + windowMs + Math.min(JITTER.ms, JITTER.share * windowMs);
}

/** How long until a call fits; 0 if one does now. */
export function waitMs(quota: ReportedQuota, now: number): number {
  advance(quota, now);
  const short = needed(quota) - quota.left;
  // The tolerance absorbs rounding in a timer set for the last answer.
  if (short < 1e-6) return 0;
  return Math.min(short / quota.perMs, quota.shape === 'bucket' ? LONGEST_WAIT_MS : quota.resetAt - now);
}

/** Counts a call that starts, or with -1 gives back one that did not. */
export function count(quota: ReportedQuota, calls: 1 | -1): void {
  quota.left -= calls * perCall(quota);
}

/** True if the call came after the last reported reset, so that its answer should have renewed what we know. */
export const isOutdatedBy = ({ latest, latencyMs }: ReportedQuota, startedAt: number): boolean =>
  startedAt >= latest.startedAt + Math.min(LONGEST_WAIT_MS, latest.spanMs + latencyMs);

export function hear(quota: ReportedQuota, report: QuotaReport, call: ReportingCall): void {
  const { latest } = quota;
  const { remaining, spanMs } = report;
  if (call.serial < latest.serial && !call.refused) {
    // It started before the latest report's call. If less was left, the server counted it after.
    const overtaken = quota.shape !== 'bucket' && call.startedAt >= quota.renewedAt && remaining < latest.remaining;
    if (overtaken) quota.left -= latest.remaining - remaining;
    if (overtaken) latest.remaining = remaining;
    return;
  }
  advance(quota, call.now);
  // It speaks of a window that is over.
  if (quota.shape !== 'bucket' && call.startedAt < quota.renewedAt) return;
  const reading = { serial: Math.max(call.serial, latest.serial), startedAt: call.startedAt, remaining, spanMs };
  learnUse(quota, reading);
  learnShape(quota, reading, call);
  quota.latest = reading;
  believe(quota, report, call);
}

function learnUse(quota: ReportedQuota, { serial, startedAt, remaining }: Reading): void {
  const { latest } = quota;
  const isBucket = quota.shape === 'bucket';
  if (!isBucket && latest.startedAt < quota.renewedAt) return;
  const refilled = isBucket ? quota.perMs * (startedAt - latest.startedAt) : 0;
  quota.used = FADE * quota.used + Math.min(quota.most, latest.remaining + refilled) - remaining;
  quota.calls = FADE * quota.calls + serial - latest.serial;
}

function learnShape(quota: ReportedQuota, reading: Reading, call: ReportingCall): void {
  const { anchor, limit } = quota;
  const { startedAt, remaining, spanMs } = reading;
  const slackMs = ROUNDING_MS + call.now - startedAt;
  if (quota.shape !== 'bucket' && quota.latest.startedAt < quota.renewedAt) {
    if (call.refused && spanMs < ROUNDING_MS) {
      quota.lateMs = Math.min(LATE_MS.most, Math.max(LATE_MS.first, 2 * quota.lateMs));
    } else if (spanMs >= ROUNDING_MS && startedAt + spanMs - quota.lastResetAt < quota.windowMs / 2)
      quota.shape = 'sliding';
  }
  if (remaining > anchor.remaining || startedAt >= anchor.startedAt + anchor.spanMs - ROUNDING_MS) {
    quota.anchor = reading;
  } else if (limit !== undefined && remaining < anchor.remaining) {
    const inBucketMs = ((anchor.spanMs - slackMs) * (limit - remaining)) / Math.max(1, limit - anchor.remaining);
    if (spanMs > anchor.spanMs + slackMs) quota.shape = 'bucket';
    else if (quota.shape === 'bucket' && spanMs < inBucketMs - slackMs) quota.shape = 'window';
  }
}

function believe(quota: ReportedQuota, report: QuotaReport, call: ReportingCall): void {
  const { remaining, resetInMs } = report;
  const { now, startedAt } = call;
  const spanMs = Math.min(report.spanMs, LONGEST_WAIT_MS);
  const atLatest = now + Math.min(resetInMs + quota.lateMs, LONGEST_WAIT_MS);
  // Each report of one window bounds its end from above, so the least of them undoes the rounding.
  const sameReset = spanMs <= quota.windowMs && quota.resetAt > startedAt + spanMs - ROUNDING_MS;
  quota.resetAt = sameReset ? Math.min(quota.resetAt, atLatest) : atLatest;
  quota.windowMs = Math.max(quota.windowMs, spanMs, 1);
  quota.most = quota.limit ?? Math.max(quota.most, remaining + 1);
  quota.latencyMs = call.refused ? quota.latencyMs : now - startedAt;
  quota.left = remaining - (call.started - call.serial) * perCall(quota);
  quota.perMs = quota.shape === 'bucket' ? Math.max(1, quota.most - remaining) / Math.max(1, spanMs) : 0;
}
