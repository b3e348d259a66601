// What failures say about load: a state machine that cuts only when the alarm rings.
//
//   any      it rings, on a call that started beside more calls than the accepted ones  -> capped
//            it rings otherwise                                                         -> paced
//            it rings again, with no call accepted since the cut                        -> blocked
//   blocked  a trial call is accepted                                                   -> paced
//   capped   plain failures go on even one at a time                                    -> clear
//   any      successes and failures go on taking turns after deep cuts                  -> clear
//   capped,  the allowance has outgrown the search's limit                              -> clear
//   paced
//
// This file decides which failures are background. cut.ts makes the cuts, and restraint.ts lets them wear off.
import type { Sample } from '../law.ts';
import {
  doubtBackground,
  type Failure,
  forgetBackground,
  gapBefore,
  learnAccepted,
  learnBurst,
  learnProven,
  rings,
} from './alarm.ts';
import { TUNING } from './constants.ts';
import { block, cut, unblock } from './cut.ts';
import { isFutile, noFutility } from './futility.ts';
import { inFlightAtStart, isCrowded, type Refusals } from './refusal-state.ts';
import { ageOf, cycleMs, perSecondOf } from './restraint.ts';

/** Calls over which the means below are taken. */
const MEAN_CALLS = 30;

export function accepted(refusals: Refusals, sample: Sample): void {
  const { restraint, inFlight, busy } = refusals;
  const { now, latencyMs, heldBy } = sample;
  restraint.latencyMs += (latencyMs - restraint.latencyMs) / Math.min(MEAN_CALLS, ++refusals.successes);
  if (heldBy === 'demand') [refusals.span.idle, busy.calls] = [true, 0];
  else if (busy.calls++ === 0) busy.since = now - latencyMs;
  if (heldBy === 'limit') refusals.fill += (Math.min(1, sample.inFlight / sample.limit) - refusals.fill) / MEAN_CALLS;
  if (now - latencyMs <= refusals.cutAt) return;
  const weight = 1 / Math.min(MEAN_CALLS, ++inFlight.calls);
  const off = inFlightAtStart(sample) - inFlight.mean;
  inFlight.mean += weight * off;
  inFlight.variance = (1 - weight) * (inFlight.variance + weight * off * off);
  if (restraint.state === 'blocked') unblock(refusals, now);
}

export function failed(refusals: Refusals, sample: Sample): void {
  const { restraint, alarm } = refusals;
  const outcome = sample.outcome as Failure;
  countFailing(refusals, sample);
  const gap = gapBefore(alarm, sample.ordinal ?? alarm.ordinal + 1);
  if (gap === undefined) return;
  refusals.span.accepted += gap;
  refusals.acceptedSinceCut += gap;
  const startedAt = sample.now - sample.latencyMs;
  if (startedAt <= refusals.cutAt) return failedBeforeCut(refusals, sample);

  if (givesUpCuts(refusals, sample, gap)) return;
  const load = loadAt(refusals, startedAt);
  // Failures that are about to ring the alarm must not teach it to expect them.
  const isCalm = alarm.odds < TUNING.alarmAt - TUNING.rearm || load === 'farBelow';
  if (gap > 0 && refusals.burst && isCalm) learnBurst(alarm, refusals.burst, load === 'farBelow');
  learnAccepted(alarm, load === 'above' ? gap * shareBelow(refusals, startedAt) : gap);
  refusals.failedAt = startedAt;

  const isEarly = restraint.state !== 'clear' && ageOf(restraint, startedAt) < 1;
  const isStillBlocked = restraint.state === 'blocked' && gap === 0;
  const rang = rings(alarm, sample, gap, restraint.state !== 'clear' && !isEarly) || isStillBlocked;
  if (gap > 0 || rang) refusals.burst = mayBeBackground(refusals, sample, load, gap, rang) ? outcome : undefined;
  if (rang && load === 'above') doubtBackground(alarm, outcome);
  if (rang && load === 'farBelow' && !isEarly) refusals.highestPerSecond *= TUNING.lowFade;
  if (rang) resumeCuts(refusals, outcome);
  if (rang) cut(refusals, sample, isEarly);
}

function givesUpCuts(refusals: Refusals, { now, outcome, retryAfterMs }: Sample, gap: number): boolean {
  const { restraint, alarm, futility } = refusals;
  if (restraint.state === 'clear' || retryAfterMs > 0) {
    refusals.futility = noFutility();
    return false;
  }
  const isLeast = outcome === 'failure' && restraint.state === 'capped' && restraint.level === 1;
  if (!isFutile(futility, gap, perSecondOf(restraint, now), isLeast, refusals.givenUp.mistakes)) return false;
  learnProven(alarm, outcome as Failure, futility);
  refusals.givenUp.at = refusals.successes;
  restraint.state = 'clear';
  return true;
}

/** Failures have risen since cuts were given up. If that was not long ago, load caused them after all. */
function resumeCuts({ givenUp, alarm, successes }: Refusals, outcome: Failure): void {
  if (givenUp.at === undefined) return;
  givenUp.mistakes = successes - givenUp.at < TUNING.mistakeCalls ? givenUp.mistakes + 1 : 0;
  givenUp.at = undefined;
  if (givenUp.mistakes > 0) forgetBackground(alarm, outcome);
}

/** The last cut has answered for the calls that started before it, unless they show that everything is refused. */
function failedBeforeCut(refusals: Refusals, sample: Sample): void {
  const { restraint, alarm, acceptedSinceCut } = refusals;
  if (acceptedSinceCut > 0 || !sample.replacedSuccess || sample.outcome === 'failure') return;
  if (++alarm.replacements >= TUNING.rateCalls && restraint.state !== 'blocked') block(refusals, sample);
}

/** Refused calls hold slots of ours and none of the downstream's, so they must not count toward its cap. */
function countFailing({ failing, restraint }: Refusals, { now, latencyMs }: Sample): void {
  const overlapMs = TUNING.overlap * Math.min(latencyMs, restraint.latencyMs || latencyMs);
  const sinceMs = now - failing.endedAt;
  failing.calls = (failing.calls + 1) * (sinceMs > 0 ? Math.exp(-sinceMs / overlapMs) : 1);
  failing.endedAt = now;
}

/** The lane's allowance beside the level that was last refused, or `farBelow` the highest that was. */
type Load = 'unrestrained' | 'farBelow' | 'below' | 'above';

function loadAt({ restraint, highestPerSecond }: Refusals, now: number): Load {
  if (restraint.state === 'clear') return 'unrestrained';
  if (perSecondOf(restraint, now) < TUNING.deepCut * highestPerSecond) return 'farBelow';
  return ageOf(restraint, now) < 1 ? 'below' : 'above';
}

/** The share of the time since the last failure that the lane spent below the level that was refused. */
function shareBelow({ restraint, failedAt }: Refusals, now: number): number {
  const belowUntil = restraint.growsFrom + cycleMs(restraint);
  return failedAt < belowUntil ? Math.min(1, (belowUntil - failedAt) / (now - failedAt)) : 0;
}

function mayBeBackground(refusals: Refusals, sample: Sample, load: Load, gap: number, rang: boolean): boolean {
  // A call that hung while the others were quick was not refused for load.
  if (gap > 0 && sample.latencyMs > TUNING.hangFactor * refusals.restraint.latencyMs) return true;
  if (sample.retryAfterMs > 0 || load === 'above') return false;
  // An unbroken run of refusals is an outage or an empty quota, however low the load.
  if (load === 'farBelow') return gap > 0 || sample.outcome === 'failure';
  const mayBeCap = load === 'below' && refusals.restraint.state !== 'capped' && isCrowded(refusals, sample, 1);
  return !rang && !mayBeCap;
}
