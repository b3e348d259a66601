// The law in `observe` mode. It can make no experiment, so it goes by the variation that comes by itself: calls that
// start beside few others, as the first ones after a lull do, are compared with those that start in a full lane. It
// names only the step that `enforce` would try next from the real limit, and never builds on its own advice.
import type { Advice, Law, LawSettings, Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import { count, emptyTally, type Reading, read, spreadOf, type Tally } from './reading.ts';
import { OBSERVED } from './reasons.ts';

const UNADJUSTED = { spare: 0, capped: false };
const noOutcomes = (): Record<Sample['outcome'], number> => ({ success: 0, failure: 0, overload: 0, throttled: 0 });

export class Observer implements Law {
  readonly #settings: LawSettings;
  #openedAt = 0;
  #calls = 0;
  #outcomes = noOutcomes();
  #recent: Tally = emptyTally();
  /** Calls that started with the lane at most half full: those being gathered, and the last full set of them. */
  #light: Tally = emptyTally();
  #earlierLight: Tally | undefined = undefined;
  #lowestFailedShare = 1;

  constructor(settings: LawSettings) {
    this.#settings = settings;
  }

  record(sample: Sample): Advice | undefined {
    const { now, outcome, limit, inFlightAtStart = limit } = sample;
    if (this.#calls++ === 0) this.#openedAt = now;
    this.#outcomes[outcome]++;
    if (outcome === 'success') count(inFlightAtStart <= limit / 2 ? this.#light : this.#recent, sample, UNADJUSTED);
    if (this.#calls < 2 * TUNING.fewestCalls || now - this.#openedAt < TUNING.shortestPeriodMs) return undefined;

    const advice = this.#onFailures(sample) ?? this.#onLatency(limit);
    if (this.#light.calls >= TUNING.enoughCalls) [this.#earlierLight, this.#light] = [this.#light, emptyTally()];
    this.#recent = emptyTally();
    this.#outcomes = noOutcomes();
    this.#calls = 0;
    return advice;
  }

  #onFailures({ now, limit }: Sample): Advice | undefined {
    const { success, failure, overload, throttled } = this.#outcomes;
    const failedShare = 1 - success / this.#calls;
    const evidence = { failedShare };
    this.#lowestFailedShare = Math.min(this.#lowestFailedShare, failure / this.#calls);
    if (throttled > 0) {
      const perSecond = (1000 * Math.max(1, success)) / (now - this.#openedAt);
      return { limit, perSecond, boundBy: 'quota', reason: OBSERVED.quota, evidence: { failedShare, perSecond } };
    }
    if (success === 0 && overload > 0) return { limit: 1, boundBy: 'outage', reason: OBSERVED.outage, evidence };
    const rise = failedShare - this.#lowestFailedShare;
    const error = Math.sqrt((failedShare * (1 - failedShare)) / this.#calls);
    if (rise < TUNING.believedBackground + TUNING.surpriseErrors * error) return undefined;
    return { limit: limit * Math.max(1 / TUNING.stride, 1 - rise), reason: OBSERVED.failing, evidence };
  }

  #onLatency(limit: number): Advice {
    if (this.#recent.calls < 2) return { limit, reason: OBSERVED.unused };
    const spread = spreadOf(this.#recent);
    const full = read(this.#recent, spread, false);
    if (!full.full && !full.backlogged) return { limit, reason: OBSERVED.unused };
    const tally = this.#light.calls >= TUNING.fewestCalls ? this.#light : (this.#earlierLight ?? this.#light);
    if (tally.calls < 2) return { limit, reason: OBSERVED.unknown };
    return this.#compare(read(tally, spread, false), full, limit);
  }

  #compare(light: Reading, full: Reading, limit: number): Advice {
    const rise = full.level - light.level;
    const error = Math.sqrt(full.variance + light.variance);
    const { latencyMs, fill } = full;
    const evidence = { latencyMs, inFlight: fill * limit, timesLowest: Math.max(1, Math.exp(rise)) };
    if (rise - error > TUNING.surprise) return { limit: limit / TUNING.stride, reason: OBSERVED.crowded, evidence };
    if (error > TUNING.surprise / 2) return { limit, reason: OBSERVED.unknown, evidence };
    if (!full.full || rise > TUNING.flat + error) return { limit, reason: OBSERVED.nearKnee, evidence };
    return { limit: Math.min(this.#settings.max, TUNING.stride * limit), reason: OBSERVED.roomy, evidence };
  }
}
