import type { Explanation } from '../../laws/law.ts';
import { PAUSED } from '../gates/pause-gate.ts';
import type { LaneSnapshot, QuotaSnapshot } from '../snapshot.ts';
import { healthOf, overdueAfterMs } from './health.ts';
import type { LaneGates } from './lane-gates.ts';
import type { LaneParts } from './parts.ts';

const NO_DEMAND: Explanation = { boundBy: 'demand', reason: 'No work is waiting.', evidence: {} };

const BEHIND_KEYS: Explanation = {
  boundBy: 'ordering',
  reason: 'Work is waiting, but behind keys that are busy; a higher limit would not help.',
  evidence: {},
};

/** What keeps the next task from starting, which need not be what sets the limit: by the adaptive bounds or the fixed. */
export function explainLane({ feeder, gates, bounds }: LaneParts, now: number, adaptive: boolean): Explanation {
  if (gates.isPaused) return PAUSED;
  const fullMemory = adaptive ? bounds.explainFullMemory() : undefined;
  if (fullMemory) return fullMemory;
  if (feeder.waiting() === 0) return feeder.behindKeys?.() ? BEHIND_KEYS : NO_DEMAND;
  const byLane = gates.explain(now) ?? (adaptive ? bounds.explainAdaptive() : bounds.explainFixed());
  return feeder.explain?.(byLane) ?? byLane;
}

export function quotasOf({ quotas, reported: gates }: LaneGates, now: number): QuotaSnapshot[] {
  const reported = gates
    .flatMap((gate) => [...gate.quotas.values()])
    .map(({ unit, most, windowMs, latest }) => {
      const used = now < latest.startedAt + latest.spanMs ? Math.max(0, most - latest.remaining) : 0;
      return { source: 'reported', unit, limit: most, perMs: windowMs, used } as const;
    });
  return [...(quotas?.snapshot(now) ?? []), ...reported];
}

export function snapshotLane(lane: LaneParts, now: number): LaneSnapshot {
  const { name, settings, feeder, bounds, stats, limit, held, inFlight } = lane;
  const { mode, pool } = settings;
  const figures = {
    name,
    mode,
    limit,
    ...explainLane(lane, now, mode === 'enforce'),
    advice: mode === 'observe' ? { limit: bounds.adaptive, ...explainLane(lane, now, true) } : undefined,
    inFlight,
    overdue: lane.runningSince(now - overdueAfterMs(stats)),
    reserved: held - inFlight,
    waiting: feeder.waiting(),
    retrying: feeder.retrying?.() ?? 0,
    shed: { ...stats.shed.calls },
    serviceMs: stats.serviceMs,
    usualServiceMs: stats.usualMs,
    residenceMs: stats.residenceMs,
    oldestSlotAgeMs: lane.oldestMs(now),
    outcomes: { ...stats.outcomes },
    isAllAborted: stats.recent.isAllAborted,
    isComparing: lane.comparing !== undefined,
    quotas: quotasOf(lane.gates, now),
    ...(lane.gates.ceilings.length > 0 && { keepUnder: lane.gates.ceilings.map((ceiling) => ceiling.snapshot()) }),
    ...(lane.lastComparison && { comparison: lane.lastComparison }),
    polls: feeder.polls?.(),
    pool: pool?.snapshot(),
    ...(lane.gates.shared && { shared: lane.gates.shared.snapshot() }),
  };
  return { ...figures, health: healthOf(lane, figures, now) };
}
