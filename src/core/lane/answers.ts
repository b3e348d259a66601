import type { Outcome } from '../../laws/law.ts';
import type { FullVerdict, Result } from '../outcomes/classify.ts';
import { Outage } from './outage.ts';
import type { LaneParts } from './parts.ts';
import type { Slot } from './slot.ts';

function countTask(lane: LaneParts, slot: Slot, result: Result, outcome: Outcome, now: number): void {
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
export function hearAnswer(lane: LaneParts, slot: Slot, result: Result, verdict: FullVerdict, now: number): void {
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
  if (retryAfterMs > 0 && (lane.isEnforcing || lane.feeder.retries)) lane.gates.paceGate().honour(verdict, now);
  if (isAdvised) lane.follow();
}
