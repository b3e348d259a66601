// The law in `observe` mode. It can make no trial, so it says only what the calls show by themselves. Calls that are
// no slower in a full lane show nothing: the limit may be just right, or far too low.
import type { Advice, Law, Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import { OBSERVED } from './reasons.ts';
import { Slope } from './slope.ts';

/** The calls since the last advice. */
interface Period {
  readonly from: number;
  readonly slope: Slope;
  readonly outcomes: Record<Sample['outcome'], number>;
  calls: number;
  waited: number;
}

export class Observer implements Law {
  #period: Period | undefined = undefined;
  /** From the last period in which the load varied enough to tell. */
  #crowding = 0;
  #lowestFailedShare = 1;

  record(sample: Sample): Advice | undefined {
    const { now, outcome, limit, heldBy, inFlightAtStart = limit } = sample;
    const period = (this.#period ??= {
      from: now,
      slope: new Slope(),
      outcomes: { success: 0, failure: 0, overload: 0, throttled: 0 },
      calls: 0,
      waited: 0,
    });
    period.calls++;
    period.outcomes[outcome]++;
    if (heldBy === 'limit' || heldBy === 'other') period.waited++;
    // What happens far below the limit says nothing of a step down.
    if (outcome === 'success' && inFlightAtStart >= limit / 4) period.slope.add(sample);
    if (period.calls < 2 * TUNING.fewestCalls || now - period.from < TUNING.shortestRestMs) return undefined;
    this.#period = undefined;
    return this.#onFailures(period, sample) ?? this.#onLatency(period, limit);
  }

  #onFailures({ from, calls, outcomes }: Period, { now, limit }: Sample): Advice | undefined {
    const { success, failure, overload, throttled } = outcomes;
    const failedShare = 1 - success / calls;
    const evidence = { failedShare };
    this.#lowestFailedShare = Math.min(this.#lowestFailedShare, failure / calls);
    if (throttled > 0) {
      const perSecond = (1000 * Math.max(1, success)) / (now - from);
      return { limit, perSecond, boundBy: 'quota', reason: OBSERVED.quota, evidence: { failedShare, perSecond } };
    }
    if (success === 0 && overload > 0) return { limit: 1, boundBy: 'outage', reason: OBSERVED.outage, evidence };
    const rise = failedShare - this.#lowestFailedShare;
    const error = Math.sqrt((failedShare * (1 - failedShare)) / calls);
    if (rise < TUNING.believedBackground + TUNING.upErrors * error) return undefined;
    return { limit: limit * Math.max(1 / TUNING.stride, 1 - rise), reason: OBSERVED.failing, evidence };
  }

  #onLatency({ slope, calls, waited }: Period, limit: number): Advice {
    const crowding = (this.#crowding = slope.leastCrowding ?? this.#crowding);
    if (waited < TUNING.fullShare * calls) return { limit, reason: OBSERVED.unused };
    if (crowding < TUNING.majority) return { limit, reason: OBSERVED.unknown };
    return { limit: limit / TUNING.stride, reason: OBSERVED.crowded, evidence: { crowding } };
  }
}
