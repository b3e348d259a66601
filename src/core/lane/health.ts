import type { Feeder } from '../feeder.ts';
import type { Health, LaneSnapshot } from '../snapshot.ts';
import type { LaneStats } from './stats.ts';

/** From this part of its recent tasks, a lane is failing. Below it are a law's probes and ordinary bad requests. */
const FAILING_RATIO = 0.25;
/** A lane with no work is judged by its last tasks for this long. */
const IDLE_MS = 60_000;
const SHEDDING_MS = 10_000;
/** No lane is stalled sooner. One that has finished nothing yet may just have long tasks, and gets longer. */
const STALLED_MS = 30_000;
const FIRST_STALLED_MS = 60_000;

type Load = Pick<LaneSnapshot, 'boundBy' | 'inFlight' | 'waiting' | 'retrying' | 'oldestSlotAgeMs'>;

/** True if tasks run, and none has finished for far longer than they take. */
export function isStalled(stats: LaneStats, oldestMs: number, now: number): boolean {
  const stalledMs = stats.finished === 0 ? FIRST_STALLED_MS : Math.max(STALLED_MS, stats.overdueMs);
  return Math.min(now - stats.recent.lastAt, oldestMs) >= stalledMs;
}

/** The first that applies, so that a cause comes before its effects: a stalled or failing lane also sheds. */
export function healthOf({ stats, feeder }: { stats: LaneStats; feeder: Feeder }, load: Load, now: number): Health {
  if (feeder.cannotPoll?.(now)) return 'cannotPoll';
  if (feeder.cannotReport?.(now)) return 'failing';
  if (isStalled(stats, load.oldestSlotAgeMs, now)) return 'stalled';

  const isInUse = load.inFlight + load.waiting + load.retrying > 0 || now - stats.recent.lastAt < IDLE_MS;
  if (load.boundBy === 'outage' || (isInUse && stats.recent.ratio(now) >= FAILING_RATIO)) return 'failing';

  if (now - stats.shedAt < SHEDDING_MS) return 'shedding';
  return load.boundBy === 'demand' ? 'fine' : 'heldBack';
}
