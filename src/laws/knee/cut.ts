// What to do when the alarm rings: cap the calls at once, or pace them, and at what level.
import type { Sample } from '../law.ts';
import { closeSpan } from './accepted-rate.ts';
import { backgroundShare, learnAllFail } from './alarm.ts';
import { FOREVER, TUNING } from './constants.ts';
import { inFlightAtStart, isCrowded, type Refusals } from './refusal-state.ts';
import { allowance, type Restraint } from './restraint.ts';

/** Calls a second. They keep a pace finite, and above 0. */
const SLOWEST_PACE = 1 / 600;
const FASTEST_PACE = 1e6;

const isSpaced = ({ state }: Restraint): boolean => state === 'paced' || state === 'blocked';

/** `isEarly`: the call was refused below the level that was refused before. */
export function cut(refusals: Refusals, sample: Sample, isEarly: boolean): void {
  const { restraint } = refusals;
  // A restraint from an earlier run comes with no cut, and so with no spell to go on with.
  const isUnbroken = restraint.state !== 'clear' && refusals.cutAt > -FOREVER && refusals.acceptedSinceCut === 0;
  // A plain failure may be bad input, so it never paces the lane or makes an outage.
  const isCap = sample.outcome === 'failure' || looksLikeCap(refusals, sample, isUnbroken);
  if (isUnbroken) refusals.spell.cuts++;
  else startSpell(refusals, sample, isEarly);
  if (isCap) cap(refusals, sample);
  else pace(refusals, sample);
  noteCut(refusals, sample.now);
}

/** For a downstream that refuses every call. */
export function block(refusals: Refusals, sample: Sample): void {
  refusals.spell.cuts++;
  pace(refusals, sample);
  noteCut(refusals, sample.now);
}

/** For the first call that is accepted after that. */
export function unblock({ restraint, span, busy }: Refusals, now: number): void {
  restraint.state = 'paced';
  restraint.growsFrom = now;
  if (!restraint.isQuota || !span.blocked || span.blockedBefore < FOREVER || busy.calls < TUNING.mostCycleCalls) return;
  // The rate before a first long block may have been a whole window's calls, spent at once.
  const level = (TUNING.resumeFactor * 1000 * busy.calls) / (now - busy.since);
  if (level >= restraint.level) return;
  restraint.level = Math.max(level, restraint.level * TUNING.leastResumed);
  restraint.leastCycleMs = Math.min(restraint.leastCycleMs, TUNING.retryAfterCycleMs);
}

function noteCut(refusals: Refusals, now: number): void {
  refusals.cutAt = now;
  refusals.acceptedSinceCut = 0;
  refusals.alarm.replacements = 0;
  refusals.inFlight.calls = 0;
}

function looksLikeCap(refusals: Refusals, sample: Sample, isUnbroken: boolean): boolean {
  if (sample.retryAfterMs > 0) return false;
  // In a fleet, others take the slots that a cut gives up. A cap still admits a call that takes a success's place.
  // A cap of one or two is too coarse to follow a rate, so there the call must have been crowded.
  const { restraint, alarm } = refusals;
  if (restraint.state === 'capped' && !isUnbroken && alarm.replacements <= 1 && inFlightAtStart(sample) > 2)
    return true;
  if (!isSpaced(refusals.restraint)) return isCrowded(refusals, sample, 0);
  // Under a pace the number in flight varies by chance, so it takes two refusals at one number to show a cap.
  const isRepeat = Math.abs(refusals.spell.inFlight / inFlightAtStart(sample) - 1) <= TUNING.sameLoad;
  return !isUnbroken && isRepeat && isCrowded(refusals, sample, 1);
}

function startSpell(refusals: Refusals, sample: Sample, isEarly: boolean): void {
  const { restraint, alarm } = refusals;
  const { now, latencyMs } = sample;
  const inFlight = inFlightAtStart(sample);
  if (restraint.state === 'clear') {
    restraint.isQuota = false;
    restraint.cycleCalls = TUNING.firstCycleCalls;
    refusals.highestPerSecond = 0;
  } else {
    restraint.isQuota ||= restraint.state === 'paced';
    // An early refusal means that others took the room. Growing back as fast as they do keeps shares fair.
    const calls = restraint.cycleCalls * (isEarly ? 1 / TUNING.hasten : TUNING.relax);
    const most = isSpaced(restraint) ? TUNING.mostCycleCalls : TUNING.mostCapCycleCalls;
    restraint.cycleCalls = Math.max(TUNING.fewestCycleCalls, Math.min(most, calls));
  }
  const sent = isSpaced(restraint)
    ? allowance(restraint, now)
    : (1000 * Math.max(inFlight, sample.inFlight)) / (restraint.latencyMs || TUNING.assumedMs);
  const [measured, span] = closeSpan(refusals.span, now - latencyMs, backgroundShare(alarm));
  const perSecond = Math.max(SLOWEST_PACE, Math.min(sent, measured, FASTEST_PACE));
  if (measured < FOREVER)
    refusals.highestPerSecond = Math.max(refusals.highestPerSecond, Math.min(perSecond, refusals.spell.perSecond));
  if (measured < FOREVER) refusals.futility.sinceMeasured = 0;
  refusals.span = span;
  refusals.spell = { since: now, perSecond, inFlight: isCrowded(refusals, sample, 1) ? inFlight : 0, cuts: 0 };
}

function cap({ restraint, alarm, spell, fill, failing }: Refusals, sample: Sample): void {
  const { now, latencyMs, limit } = sample;
  const others = inFlightAtStart(sample) - 1;
  if (others === 0 && now - spell.since > TUNING.cycleLatencies * Math.max(latencyMs, restraint.latencyMs)) {
    restraint.state = 'clear';
    return learnAllFail(alarm);
  }
  const refusedAbove = others - failing.calls;
  const level = Math.round((refusedAbove / fill) * (1 - TUNING.dip) ** spell.cuts);
  restraint.state = 'capped';
  restraint.level = Math.max(1, Math.min(limit - 1, level));
  restraint.growsFrom = now;
  // It must not grow back before it can hear whether the cut was enough.
  restraint.leastCycleMs = TUNING.cycleLatencies * latencyMs;
}

function pace({ restraint, spell, span }: Refusals, { now, latencyMs, retryAfterMs, outcome }: Sample): void {
  const isThrottled = outcome === 'throttled';
  const failingMs = now + retryAfterMs - spell.since;
  if (failingMs * spell.perSecond > 1000 * TUNING.rateCalls) span.blocked = true;
  restraint.state = 'paced';
  restraint.level = spell.perSecond;
  restraint.isQuota ||= isThrottled;
  restraint.growsFrom = now + retryAfterMs;
  const afterRetryMs = TUNING.retryAfterCycleMs * Math.min(1, retryAfterMs / 1000);
  restraint.leastCycleMs = Math.max(afterRetryMs, isThrottled ? TUNING.blockedCycle * failingMs : 0);
  if (spell.cuts === 0 || retryAfterMs > 0) return;

  const longestMs = isThrottled ? TUNING.quotaTrialMs : TUNING.outageTrialMs;
  restraint.state = 'blocked';
  restraint.trialMs = Math.max(
    1000 / spell.perSecond,
    Math.min(longestMs, TUNING.backoff * Math.max(failingMs, latencyMs)),
  );
  restraint.growsFrom += restraint.trialMs + 2 * latencyMs;
  restraint.isOutage = !isThrottled && spell.cuts >= TUNING.outageCuts && failingMs > 2 * restraint.latencyMs;
}
