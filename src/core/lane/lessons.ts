// Turns what a lane knows, with times on this process's clock, into a lesson for a later run, and back.
import type { Learned } from '../../laws/law.ts';
import { createReportedQuota, LONGEST_WAIT_MS, type ReportedQuota } from '../quotas/reported-quota.ts';
import type { Clock } from '../../support/clock.ts';
import type { Hold } from '../gates/pace-gate.ts';
import { MOST_QUOTAS } from '../gates/reported-quota-gate.ts';
import { HALF_LIFE_MS, LAW_LIFE_MS, type LearnedQuota, type Lesson, LIFE_MS } from '../learned.ts';
import type { Told } from './lane-gates.ts';
import type { LaneSettings } from './options.ts';

interface Knowledge {
  /** When a task last started or ended. */
  readonly usedAt: number;
  /** The limit that it had settled on, under `enforce`. */
  readonly limit: number | undefined;
  readonly learned: Learned | undefined;
  readonly gates: Told;
}

/** What to add to a time on the monotonic clock in order to get epoch time. */
const epochOffset = (clock: Clock): number => clock.wall() - clock.now();

function storeQuota(name: string, quota: ReportedQuota, offset: number): LearnedQuota {
  const { unit, limit, shape, windowMs, lateMs, latencyMs, perCall, most, perMs, leftAt } = quota;
  const left = Math.max(0, Math.floor(quota.left));
  const resetAt = shape === 'bucket' && perMs > 0 ? leftAt + (most - left) / perMs : quota.resetAt;
  const times = { leftAt: Math.round(leftAt + offset), resetAt: Math.ceil(resetAt + offset) };
  return { name, unit, limit, shape, windowMs, lateMs, latencyMs: Math.round(latencyMs), perCall, left, ...times };
}

function restoreQuota(stored: LearnedQuota, now: number, offset: number): ReportedQuota {
  const { name, unit, limit, shape, windowMs, lateMs, latencyMs, perCall, left: remaining } = stored;
  const at = Math.min(now, stored.leftAt - offset);
  const spanMs = Math.max(0, stored.resetAt - stored.leftAt);
  const quota = createReportedQuota(
    { name, unit, limit, remaining, resetInMs: spanMs, spanMs, refills: shape === 'bucket' },
    { serial: 1, startedAt: at, now: at, refused: false, later: 0, unanswered: 0 },
  );
  // It comes before this run's first call, whose serial is 1.
  const latest = { ...quota.latest, serial: 0 };
  // A full bucket says nothing of how fast it fills.
  const perMs = shape === 'bucket' && spanMs === 0 ? quota.most / windowMs : quota.perMs;
  return { ...quota, shape, windowMs, lateMs, latencyMs, perCall, used: perCall, perMs, latest, anchor: latest };
}

function restorePause({ at, retryAfter }: Lesson, now: number, offset: number): Hold | undefined {
  if (retryAfter === undefined) return undefined;
  // A clock that was set back must not lengthen the pause.
  const retryAfterMs = Math.round(Math.min(retryAfter.until - Math.max(at, now + offset), LONGEST_WAIT_MS));
  if (retryAfterMs <= 0) return undefined;
  const reason = `The downstream asked an earlier run for a pause, of which ${Math.round(retryAfterMs) / 1000} s were left.`;
  const boundBy = retryAfter.boundBy === 'outage' ? 'outage' : 'quota';
  return { until: now + retryAfterMs, why: { boundBy, reason, evidence: { retryAfterMs } } };
}

export function toLesson({ usedAt, limit, learned: law, gates }: Knowledge, clock: Clock): Lesson {
  const offset = epochOffset(clock);
  const { hold, reported } = gates;
  const boundBy = hold?.why.boundBy === 'outage' ? 'outage' : 'quota';
  return {
    at: Math.round(usedAt + offset),
    ...(limit !== undefined && { limit }),
    ...(law !== undefined && { law }),
    ...(hold && { retryAfter: { until: Math.ceil(hold.until + offset), boundBy } }),
    ...(reported.length > 0 && { quotas: reported.map(([name, quota]) => storeQuota(name, quota, offset)) }),
  };
}

/** Nothing if it is too old. */
export function fromLesson(
  lesson: Lesson,
  { concurrency, min, max }: LaneSettings,
  clock: Clock,
): Knowledge | undefined {
  const [now, offset] = [clock.now(), epochOffset(clock)];
  // A time in the future is as doubtful as one so far in the past.
  const ageMs = Math.abs(now + offset - lesson.at);
  if (ageMs >= LIFE_MS) return undefined;
  const faded = concurrency * ((lesson.limit ?? concurrency) / concurrency) ** (0.5 ** (ageMs / HALF_LIFE_MS));
  const quotas = (lesson.quotas ?? []).slice(0, MOST_QUOTAS);
  return {
    usedAt: now - ageMs,
    limit: Math.min(max, Math.max(min, Math.round(faded))),
    learned: ageMs < LAW_LIFE_MS ? lesson.law : undefined,
    gates: {
      hold: restorePause(lesson, now, offset),
      reported: quotas.map((quota) => [quota.name, restoreQuota(quota, now, offset)]),
    },
  };
}
