import type { Feeder } from '../feeder.ts';
import type { Health, LaneSnapshot } from '../snapshot.ts';
import type { LaneStats } from './stats.ts';

/** From this part of its recent tasks, a lane is failing. Below it are a law's probes and ordinary bad requests. */
const FAILING_RATIO = 0.25;
const SHEDDING_MS = 10_000;
/** No lane is stalled sooner. One that has finished nothing yet may just have long tasks, and gets longer. */
const STALLED_MS = 30_000;
const FIRST_STALLED_MS = 60_000;
/** Fewer overdue tasks than this stall a lane only if they hold half of its limit. */
const MANY_OVERDUE = 4;
/** A lane is slowing once its tasks take this many times what they did, and long enough for anybody to mind. */
const SLOWING = { factor: 4, ms: 100 };

type Load = Pick<LaneSnapshot, 'limit' | 'inFlight' | 'overdue' | 'waiting' | 'retrying' | 'oldestSlotAgeMs'>;

/** A task that has run this long is overdue. */
export const overdueAfterMs = (stats: LaneStats): number =>
  stats.finished === 0 ? FIRST_STALLED_MS : Math.max(STALLED_MS, stats.overdueMs);

/** True if none of the running tasks has finished for far longer than they take, or most of them are overdue. */
function isStalled(stats: LaneStats, { limit, inFlight, overdue, oldestSlotAgeMs }: Load, now: number): boolean {
  if (Math.min(now - stats.recent.lastAt, oldestSlotAgeMs) >= overdueAfterMs(stats)) return true;
  return overdue > 0 && overdue >= Math.max(inFlight / 2, Math.min(limit / 2, MANY_OVERDUE));
}

/** The first that applies, so that a cause comes before its effects: a stalled or failing lane also sheds. */
export function illnessOf(stats: LaneStats, load: Load, now: number): Health | undefined {
  if (isStalled(stats, load, now)) return 'stalled';
  const { recent, serviceMs, medianMs, usualMs = Infinity } = stats;
  const isInUse = load.inFlight + load.waiting + load.retrying > 0 || recent.isCurrent(now);
  if (isInUse && (recent.isAllAborted || recent.ratio(now) >= FAILING_RATIO)) return 'failing';
  if (now - stats.shed.at < SHEDDING_MS) return 'shedding';
  // One very slow task moves only the mean, and a mix of quick and slow ones only the median.
  const isSlow = Math.min(serviceMs, medianMs) >= Math.max(SLOWING.ms, SLOWING.factor * usualMs);
  return isInUse && isSlow ? 'slowing' : undefined;
}

export function healthOf(
  { stats, feeder }: { stats: LaneStats; feeder: Feeder },
  load: Load & Pick<LaneSnapshot, 'boundBy'>,
  now: number,
): Health {
  if (feeder.cannotPoll?.(now)) return 'cannotPoll';
  if (feeder.cannotReport?.(now)) return 'cannotReport';
  const illness = illnessOf(stats, load, now);
  if (load.boundBy === 'outage' && illness !== 'stalled') return 'failing';
  return illness ?? (load.boundBy === 'demand' ? 'fine' : 'heldBack');
}
