// Turns what a lane knows, with times on this process's clock, into a lesson for a later run, and back.
import { createReportedQuota, LONGEST_WAIT_MS, type ReportedQuota } from '../quotas/reported-quota.ts';
import type { Clock } from '../../support/clock.ts';
import { clamp } from '../../support/numbers.ts';
import type { Hold } from '../gates/pace-gate.ts';
import { MOST_QUOTAS } from '../gates/reported-quota-gate.ts';
import { HALF_LIFE_MS, LAW_LIFE_MS, type LearnedQuota, type Lesson, LIFE_MS } from '../learned.ts';
import type { LaneParts } from './parts.ts';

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

export function lessonOf({ clock, gates, bounds, law, watchdog }: LaneParts): Lesson {
  const offset = epochOffset(clock);
  const hold = gates.pace?.holdAt(clock.now());
  const reported = [...(gates.reportedQuotas?.quotas ?? [])];
  const boundBy = hold?.why.boundBy === 'outage' ? 'outage' : 'quota';
  return {
    at: Math.round(watchdog.progressAt + offset),
    limit: gates.shared?.settled ?? bounds.settled,
    law: law?.learned(),
    ...(hold && { retryAfter: { until: Math.ceil(hold.until + offset), boundBy } }),
    ...(reported.length > 0 && { quotas: reported.map(([name, quota]) => storeQuota(name, quota, offset)) }),
  };
}

/** It does nothing with a lesson that is too old. */
export function applyLesson(lane: LaneParts, lesson: Lesson): void {
  const { clock, gates, law } = lane;
  const { concurrency, min, max } = lane.settings;
  const [now, offset] = [clock.now(), epochOffset(clock)];
  // A time in the future is as doubtful as one so far in the past.
  const ageMs = Math.abs(now + offset - lesson.at);
  if (ageMs >= LIFE_MS) return;
  const faded = concurrency * ((lesson.limit ?? concurrency) / concurrency) ** (0.5 ** (ageMs / HALF_LIFE_MS));
  const learned = ageMs < LAW_LIFE_MS ? lesson.law : undefined;
  law?.restart(clamp(Math.round(faded), min, max), 'Starting from what an earlier run learned.', learned);
  const hold = restorePause(lesson, now, offset);
  if (hold !== undefined) gates.paceGate().hold(hold);
  for (const quota of (lesson.quotas ?? []).slice(0, MOST_QUOTAS))
    gates.reportedGate().quotas.set(quota.name, restoreQuota(quota, now, offset));
  lane.follow();
}
