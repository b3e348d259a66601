// The default law. Two state machines run side by side, and the lane gets the lower of what they allow:
// search.ts learns from the latency of successes, and refusals.ts from failures. docs/laws.md explains both.
import type { Advice, LawFactory, LawSettings, Pulse, Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import { type Doomed, noneDoomed, noteFailure, noteWork, recount } from './doomed.ts';
import { resume, summarise } from './learned.ts';
import { Observer } from './observer.ts';
import { emptyTally } from './reading.ts';
import { REASONS } from './reasons.ts';
import { noRefusals, type Refusals } from './refusal-state.ts';
import { accepted, failed } from './refusals.ts';
import { restrain, wearOff } from './restraint.ts';
import { succeeded } from './search.ts';
import { openSearch, type Search } from './search-state.ts';

/** All that the law knows. It is plain data, and survives JSON. */
export interface Knee {
  search: Search;
  readonly refusals: Refusals;
  readonly doomed: Doomed;
  told: Advice;
  /** Brief calls to pass over before the next is measured. */
  skip: number;
  /** The slowest call of any outcome, and when the last call ended: nothing once a hang has been acted on. */
  slowestMs: number;
  endedAt: number | undefined;
}

export function openKnee({ start, learned }: LawSettings): Knee {
  const [search, refusals] = [openSearch(start, 'opening'), noRefusals()];
  resume(learned, search, refusals.restraint);
  const told = restrain(refusals.restraint, { limit: start, reason: REASONS.opening }, 0);
  return { search, refusals, doomed: noneDoomed(), told, skip: 0, slowestMs: 0, endedAt: undefined };
}

export function record(knee: Knee, sample: Sample, settings: LawSettings): Advice | undefined {
  const { now, latencyMs, outcome } = sample;
  if (knee.skip > 0 && outcome === 'success' && latencyMs < 4 * TUNING.briefMs) {
    knee.skip--;
    return undefined;
  }
  const { search, refusals, doomed } = knee;
  const { restraint } = refusals;
  knee.slowestMs = Math.max(knee.slowestMs, latencyMs);
  knee.endedAt = now;
  knee.skip = 0;
  if (outcome !== 'success') {
    failed(refusals, sample);
    if (restraint.state === 'clear') noteFailure(doomed, sample);
    return advise(knee, now, settings);
  }

  const wasBlocked = restraint.state === 'blocked';
  accepted(refusals, sample);
  if (wasBlocked) return advise(knee, now, settings);
  noteWork(doomed, sample);
  const adjustment = { spare: doomed.spare, capped: knee.told.limit < search.limit };
  const moved = succeeded(search, sample, adjustment, settings);
  if (recount(doomed, now, search.limit, settings) || moved || restraint.state !== 'clear')
    return advise(knee, now, settings);
  if (restraint.latencyMs < TUNING.briefMs) knee.skip = TUNING.briefSkip;
  return undefined;
}

const hungAfterMs = ({ slowestMs }: Knee): number => Math.max(TUNING.hangMs, TUNING.hangFactor * slowestMs);

export function pulse(knee: Knee, { now, oldestMs, heldBy }: Pulse, settings: LawSettings): Advice | undefined {
  const { search, refusals, slowestMs, endedAt = now } = knee;
  const silentMs = Math.min(oldestMs, now - endedAt);
  if (heldBy === 'limit' && refusals.successes > 0 && silentMs > hungAfterMs(knee)) {
    knee.endedAt = undefined;
    knee.search = openSearch(Math.max(settings.min, Math.ceil(search.centre / 2)), 'hung');
    // The limit to return to is one that had settled, not a trial step or an earlier hang's half.
    knee.search.expected = search.state === 'opening' || search.state === 'searching' ? search.expected : search.centre;
    knee.search.controlled = search.controlled;
    knee.search.rest.usual = search.rest.usual;
    knee.search.tally = emptyTally(now);
    knee.search.evidence = { silentMs, slowestMs };
    // A hung call may hold a cap's only slot, and the cap may take long to wear off.
    if (refusals.restraint.state === 'capped') refusals.restraint.state = 'clear';
  }
  return advise(knee, now, settings);
}

function advise(knee: Knee, now: number, { runningSince }: LawSettings): Advice | undefined {
  const { search, refusals, doomed, told } = knee;
  const { restraint } = refusals;
  const limit = search.limit + doomed.spare;
  wearOff(restraint, now, limit);
  const { centre, reason, evidence } = search;
  const advice = restrain(
    restraint,
    { limit, settled: Math.round(centre), reason: REASONS[reason], evidence },
    now,
    // Neither calls from before an outage nor a trial call that hangs may keep the next trial out.
    restraint.state === 'blocked' && restraint.isOutage
      ? runningSince?.(Math.max(refusals.spell.since, now - hungAfterMs(knee)))
      : 0,
  );
  // A pace grows all the time, and each change costs the lane a timer.
  const isSamePace = Math.abs((advice.perSecond ?? 0) - (told.perSecond ?? 0)) <= (told.perSecond ?? 0) / 100;
  if (advice.limit === told.limit && advice.reason === told.reason && advice.boundBy === told.boundBy && isSamePace)
    return undefined;
  knee.told = advice;
  return advice;
}

export const knee: LawFactory = (settings) => {
  if (settings.observing) return new Observer(settings);
  const state = openKnee(settings);
  return {
    first: state.refusals.restraint.state === 'clear' ? undefined : state.told,
    record: (sample) => record(state, sample, settings),
    pulse: (load) => pulse(state, load, settings),
    learned: () => summarise(state.search, state.refusals.restraint),
  };
};
