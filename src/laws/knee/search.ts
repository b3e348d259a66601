// The search for the knee: a state machine that is driven by successful calls alone.
//
//   opening --> searching <--> holding --> probingDown --> probingUp
//      |                        ^   ^                          |
//      +------------------------+   +--------------------------+
//
// searching.ts has the transitions out of the first two states, and holding.ts those out of the others.
import type { LawSettings, Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import { endBeat, isProbeDue, watch } from './holding.ts';
import { type Adjustment, count, FOREVER, type Reading, read, spreadOf } from './reading.ts';
import type { Search } from './search-state.ts';
import { hasEnoughCalls, isBornFlooded, leaveFlood, leaveOpening, takeStep } from './searching.ts';

/** Calls over which the spread and the skew of latency are measured. */
const SPREAD_CALLS = 50;
const SKEW_CALLS = 500;

/** Returns true if the advice may have changed. */
export function succeeded(search: Search, sample: Sample, adjustment: Adjustment, settings: LawSettings): boolean {
  const { probe } = search.rest;
  if (probe) {
    count(probe.low, sample, adjustment);
    count(probe.high, sample, adjustment);
  }
  if (!advance(search, sample, adjustment, settings)) return false;
  const { min, max } = settings;
  search.limit = Math.max(min, Math.min(max, Math.round(search.limit)));
  search.centre = Math.max(min, Math.min(max, search.centre));
  return true;
}

function advance(search: Search, sample: Sample, adjustment: Adjustment, settings: LawSettings): boolean {
  const { state, tally, rest } = search;
  const { now } = sample;
  if (state === 'probingDown' || state === 'probingUp') {
    if (now < rest.until) return false;
    endBeat(search, now, settings);
    return true;
  }

  if (state === 'opening' && tally.calls === 0) rest.until = now - sample.latencyMs;
  count(tally, sample, adjustment);
  const inFlight = sample.inFlight - adjustment.spare;
  if (state === 'opening' && isBornFlooded(search, sample)) {
    leaveFlood(search, takeReading(search), now);
    return true;
  }
  if (!isReady(search, sample, inFlight, settings)) return false;

  const reading = takeReading(search);
  if (state === 'opening') leaveOpening(search, reading, now, settings);
  else if (state === 'searching') takeStep(search, reading, now, settings);
  else watch(search, reading, now, settings);
  if (state === 'searching' || search.state !== 'searching') search.last = reading;
  return true;
}

function isReady(search: Search, { now, heldBy }: Sample, inFlight: number, settings: LawSettings): boolean {
  const { state, tally, rest, explored } = search;
  if (state !== 'holding') return hasEnoughCalls(search, now, inFlight, settings);
  // A reading of a few calls tends to end on a straggler, so it is taken only to keep a probe on time.
  const fewest = isProbeDue(search, now) ? 2 : TUNING.fewestCalls;
  if (now >= rest.until) return tally.calls >= Math.max(fewest, rest.usual === undefined ? inFlight : 0);
  // A search that ran out of work goes on as soon as work waits again.
  return (
    !explored && heldBy === 'limit' && tally.full >= inFlight / 2 && hasEnoughCalls(search, now, inFlight, settings)
  );
}

function takeReading(search: Search): Reading {
  const { tally, noise, state } = search;
  const isFirst = state === 'opening';
  const reading = read(tally, isFirst ? spreadOf(tally) : noise.spread, isFirst || tally.from > -FOREVER);
  if (reading.calls < TUNING.fewestCalls) return reading;
  noise.spread += (reading.spread - noise.spread) * (isFirst ? 1 : Math.min(0.5, reading.calls / SPREAD_CALLS));
  noise.calls = Math.min(SKEW_CALLS, noise.calls) + reading.calls;
  noise.skew += ((reading.skew - noise.skew) * reading.calls) / noise.calls;
  if (isFirst) search.latencyMs = reading.latencyMs;
  return reading;
}
