// Follows one quota that a server reports in its answers, and says when the next call fits in it.
//
// `left` is what the reports gave, less the calls started since. Calls start freely until it is used up, so work that
// fits in the quota is never slowed. How it comes back is the quota's shape, which the reports reveal:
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
  readonly startedAt: number;
  readonly now: number;
  readonly refused: boolean;
  /** Other calls: those that started after it, and those that have no answer yet. */
  readonly later: number;
  readonly unanswered: number;
}

interface Reading {
  readonly serial: number;
  readonly startedAt: number;
  readonly remaining: number;
  readonly spanMs: number;
}

/** Plain data. Times are on the monotonic clock. */
export interface ReportedQuota {
  readonly unit: string;
  readonly limit: number | undefined;
  shape: 'window' | 'sliding' | 'bucket';
  /** The longest time to a reset that was ever reported. */
  windowMs: number;
  /** The limit, or without one the most that was ever left. */
  most: number;
  /** How much later than it says the server resets, as when it rounds down or its clock is behind. */
  lateMs: number;
  /** Fading sums of what was used between reports, by anyone, and of our calls between them; and their ratio. */
  used: number;
  calls: number;
  perCall: number;
  latencyMs: number;
  /** As of `leftAt`, from when it grows by `perMs`. */
  left: number;
  leftAt: number;
  perMs: number;
  /** The least that was reported as remaining in this window, and when we heard of it. */
  least: number;
  leastAt: number;
  resetAt: number;
  /** The latest reset that has passed, and when we first acted on it. */
  lastResetAt: number;
  renewedAt: number;
  /** The report of the call that started last, and an earlier one to compare with. */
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
export const msUntilRoom = ({ resetInMs, refills, limit }: QuotaReport): number =>
  refills && limit !== undefined ? resetInMs / limit : resetInMs;

/** What must be left for a call to start. `perCall` counts other clients' use too, which must not shut us out. */
function needed({ unit, most, perCall, shape }: ReportedQuota): number {
  if (unit === 'requests') return 1;
  return Math.max(1, Math.min(most / 2, perCall * (shape === 'bucket' ? BUCKET_RESERVE : 1)));
}

const isBeforeReset = (quota: ReportedQuota, { startedAt }: { startedAt: number }): boolean =>
  quota.shape !== 'bucket' && startedAt < quota.renewedAt;

export function createReportedQuota(report: QuotaReport, call: ReportingCall): ReportedQuota {
  const { unit, limit, remaining, spanMs } = report;
  const { serial, startedAt, now } = call;
  const reading = { serial, startedAt, remaining, spanMs };
  // At first, all that is gone is put down to our calls. Others may have used it, so the guess must leave us room.
  const guess = Math.min(((limit ?? 0) - remaining) / serial, call.refused ? Infinity : remaining / BUCKET_RESERVE);
  const perCall = unit === 'requests' ? 1 : Math.max(1, guess);
  const quota: ReportedQuota = {
    unit,
    limit,
    shape: report.refills && limit !== undefined ? 'bucket' : 'window',
    windowMs: 0,
    most: limit ?? 1,
    lateMs: 0,
    used: perCall,
    calls: 1,
    perCall,
    latencyMs: now - startedAt,
    left: 0,
    leftAt: now,
    perMs: 0,
    least: Infinity,
    leastAt: now,
    resetAt: startedAt,
    lastResetAt: startedAt - LONGEST_WAIT_MS,
    // Calls that started just before this one are most likely in the same window.
    renewedAt: startedAt - ROUNDING_MS,
    latest: reading,
    anchor: reading,
  };
  setReset(quota, report, call);
  setLeft(quota, report, call);
  return quota;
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
  quota.left -= calls * quota.perCall;
}

/** True if the call came after the last reported reset, so that its answer should have renewed what we know. */
export const isOutdatedBy = ({ latest, latencyMs }: ReportedQuota, startedAt: number): boolean =>
  startedAt >= latest.startedAt + Math.min(LONGEST_WAIT_MS, latest.spanMs + latencyMs);

export function hear(quota: ReportedQuota, report: QuotaReport, call: ReportingCall): void {
  const { serial, startedAt, now, refused } = call;
  const { remaining, spanMs } = report;
  if (!refused) quota.latencyMs = now - startedAt;
  advance(quota, now);
  if (isBeforeReset(quota, call)) return;
  if (serial > quota.latest.serial) {
    const reading = { serial, startedAt, remaining, spanMs };
    // A call that was certainly counted later found more left, so the reset has come.
    if (quota.shape === 'window' && remaining > quota.least && startedAt >= quota.leastAt) renew(quota, startedAt);
    if (isBeforeReset(quota, quota.latest)) learnFromReset(quota, reading, refused);
    else learnUse(quota, reading, refused);
    learnRefill(quota, reading, now);
    quota.latest = reading;
    setReset(quota, report, call);
  } else if (quota.shape === 'bucket' && !refused) return;
  setLeft(quota, report, call);
}

/** Brings `left` up to `now`. */
function advance(quota: ReportedQuota, now: number): void {
  quota.left = Math.min(quota.most, quota.left + quota.perMs * (now - quota.leftAt));
  quota.leftAt = now;
  if (quota.shape === 'bucket' || now < quota.resetAt) return;
  const { windowMs, latencyMs } = quota;
  const trial = quota.shape === 'sliding' || quota.lateMs > 0 || latencyMs <= TRIAL_SHARE * windowMs;
  quota.left = trial ? Math.max(quota.left, needed(quota)) : quota.most;
  // A trial call may hang, so another follows it now and then.
  quota.perMs = trial ? quota.perCall / Math.max(ROUNDING_MS, 2 * latencyMs) : 0;
  renew(quota, now);
}

function renew(quota: ReportedQuota, at: number): void {
  quota.lastResetAt = Math.min(at, quota.resetAt);
  quota.renewedAt = at;
  quota.resetAt = at + quota.windowMs + Math.min(JITTER.ms, JITTER.share * quota.windowMs);
  quota.least = Infinity;
}

/** From the first report after a reset. */
function learnFromReset(quota: ReportedQuota, { startedAt, spanMs }: Reading, refused: boolean): void {
  if (spanMs >= ROUNDING_MS) {
    if (startedAt + spanMs - quota.lastResetAt < quota.windowMs / 2) quota.shape = 'sliding';
  } else if (refused) {
    quota.lateMs = Math.min(LATE_MS.most, Math.max(LATE_MS.first, 2 * quota.lateMs));
  }
}

function learnUse(quota: ReportedQuota, { serial, startedAt, remaining }: Reading, refused: boolean): void {
  const { latest } = quota;
  const refilled = quota.shape === 'bucket' ? quota.perMs * (startedAt - latest.startedAt) : 0;
  // A refused call used nothing.
  const fade = refused ? 1 : FADE;
  quota.used = fade * quota.used + Math.min(quota.most, latest.remaining + refilled) - remaining;
  quota.calls = fade * quota.calls + serial - latest.serial - (refused ? 1 : 0);
  quota.perCall = Math.max(1, quota.used / quota.calls);
}

/** Tells a bucket from a window, by how the time to the reset changes as the quota is used. */
function learnRefill(quota: ReportedQuota, reading: Reading, now: number): void {
  const { anchor, limit } = quota;
  const { startedAt, remaining, spanMs } = reading;
  if (remaining > anchor.remaining || startedAt >= anchor.startedAt + anchor.spanMs - ROUNDING_MS) {
    quota.anchor = reading;
  } else if (limit !== undefined && remaining < anchor.remaining) {
    const slackMs = ROUNDING_MS + now - startedAt;
    const inBucketMs = ((anchor.spanMs - slackMs) * (limit - remaining)) / Math.max(1, limit - anchor.remaining);
    if (spanMs > anchor.spanMs + slackMs) quota.shape = 'bucket';
    else if (quota.shape === 'bucket' && spanMs < inBucketMs - slackMs) quota.shape = 'window';
  }
}

function setReset(quota: ReportedQuota, report: QuotaReport, { startedAt, now }: ReportingCall): void {
  const spanMs = Math.min(report.spanMs, LONGEST_WAIT_MS);
  const atLatest = now + Math.min(report.resetInMs + quota.lateMs, LONGEST_WAIT_MS);
  // Each report of one window bounds its end from above, so the least of them undoes the rounding.
  const sameReset = spanMs <= quota.windowMs && quota.resetAt > startedAt + spanMs - ROUNDING_MS;
  quota.resetAt = sameReset ? Math.min(quota.resetAt, atLatest) : atLatest;
  quota.windowMs = Math.max(quota.windowMs, spanMs, 1);
  if (!sameReset) quota.least = Infinity;
}

function setLeft(
  quota: ReportedQuota,
  { remaining, spanMs }: QuotaReport,
  { later, unanswered, now }: ReportingCall,
): void {
  const { perCall, shape } = quota;
  const isFirst = quota.least === Infinity || shape === 'bucket';
  const inOrder = remaining - later * perCall;
  quota.most = quota.limit ?? Math.max(quota.most, remaining + 1);
  if (isFirst || remaining < quota.least) [quota.least, quota.leastAt] = [remaining, now];
  quota.perMs = shape === 'bucket' ? Math.max(1, quota.most - remaining) / Math.max(1, spanMs) : 0;
  // Calls overtake each other, so one report may leave out earlier calls, and the lowest is the safe one. Yet all that
  // the reports can have left out are the calls that have no answer.
  quota.left = isFirst ? inOrder : Math.max(Math.min(quota.left, inOrder), quota.least - unanswered * perCall);
}
