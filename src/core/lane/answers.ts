import type { Outcome } from '../../laws/law.ts';
import type { Events } from '../events.ts';
import type { Feeder } from '../feeder.ts';
import type { FullVerdict, Result } from '../outcomes/classify.ts';
import type { LaneGates } from './lane-gates.ts';
import type { LawRunner } from './law-runner.ts';
import { Outage } from './outage.ts';
import type { Slot } from './slot.ts';
import type { LaneStats } from './stats.ts';
import type { TaskTiming } from './task-timing.ts';
import type { Watchdog } from './watchdog.ts';

/** The lane, as its tasks' answers reach it. */
interface Answered {
  readonly name: string;
  readonly parent: Answered | undefined;
  readonly feeder: Feeder;
  readonly events: Events;
  readonly gates: LaneGates;
  readonly stats: LaneStats;
  readonly timing: TaskTiming;
  readonly watchdog: Watchdog;
  readonly law: LawRunner | undefined;
  readonly isEnforcing: boolean;
  readonly inFlight: number;
  readonly comparing: { isLawsOwn(startedAt: number): boolean } | undefined;
  outage: Outage | undefined;
  oldestMs(now: number): number;
  follow(): void;
}

function countTask(lane: Answered, slot: Slot, result: Result, outcome: Outcome, now: number): void {
  const serviceMs = now - slot.startedAt;
  const residenceMs = now - slot.submittedAt;
  if (now >= lane.stats.recent.stepEndsAt) lane.stats.step(now, outcome === 'ignore' && !result.ok, lane.inFlight);
  lane.stats.add(outcome, serviceMs, residenceMs, now);
  lane.watchdog.progressAt = now;
  if (lane.events.listeners.task.length > 0) {
    lane.events.emit('task', { lane: lane.name, outcome, serviceMs, residenceMs });
  }
  if (lane.parent !== undefined) countTask(lane.parent, slot, result, outcome, now);
}

/** Tells a task's outcome to the lane's counts, its gates, its outage and its law. */
export function hearAnswer(lane: Answered, slot: Slot, result: Result, verdict: FullVerdict, now: number): void {
  const { outcome, retryAfterMs = 0 } = verdict;
  countTask(lane, slot, result, outcome, now);
  for (let i = 0; i < slot.gates.length; i++) slot.gates[i]!.answered?.(slot, verdict, now);
  const isOfRoute = lane.isEnforcing && lane.gates.hearQuotas(slot, verdict, now);
  lane.timing.ended(outcome, now - slot.startedAt, lane.oldestMs(now), now);
  if (outcome === 'ignore' || isOfRoute) return;
  if (outcome === 'success' || outcome === 'failure') lane.outage = undefined;
  else {
    (lane.outage ??= new Outage(now, lane.stats.outcomes.success > 0)).add(result, verdict, now);
    lane.watchdog.checkOutage(now);
  }
  const isForLaw =
    slot.isTimed && !verdict.unrelatedToLoad && (lane.parent ?? lane).comparing?.isLawsOwn(slot.startedAt) !== false;
  const isAdvised = isForLaw && lane.law?.record(slot, outcome, retryAfterMs, now);
  if (retryAfterMs > 0 && (lane.isEnforcing || lane.feeder.retries)) lane.gates.honour(verdict, now);
  if (isAdvised) lane.follow();
}
