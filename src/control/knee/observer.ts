import type { Advice, Law, LawSettings, Sample } from '../law.ts';
import { Window } from './window.ts';

const WINDOW_MS = 1000;
const FEWEST_CALLS = 16;
/** Rises, over the lowest seen, that are worth a step: in latency as a factor, and in the share of calls that fail. */
const SLOWER = 1.5;
const MORE_FAILURES = 0.05;

/**
 * The law in `observe` mode. It can make no experiment, so it names only the step that it would try next from the
 * real limit, and never builds on its own advice.
 */
export class Observer implements Law {
  readonly #settings: LawSettings;
  #window = new Window();
  #outcomes = { success: 0, failure: 0, overload: 0, throttled: 0 };
  #calls = 0;
  #openedAt = 0;
  #lowestLevel = Infinity;
  #lowestFailedShare = 1;

  constructor(settings: LawSettings) {
    this.#settings = settings;
  }

  record(sample: Sample): Advice | undefined {
    if (this.#calls++ === 0) this.#openedAt = sample.now;
    this.#outcomes[sample.outcome]++;
    if (sample.outcome === 'success') this.#window.add(sample, false);
    if (this.#calls < FEWEST_CALLS || sample.now - this.#openedAt < WINDOW_MS) return undefined;
    const advice = this.#onFailures(sample) ?? this.#onLatency(sample);
    this.#window = new Window();
    this.#outcomes = { success: 0, failure: 0, overload: 0, throttled: 0 };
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
      const reason = 'Calls above this rate are refused, so starts would be spaced out.';
      return { limit, perSecond, boundBy: 'quota', reason, evidence: { failedShare, perSecond } };
    }
    if (success === 0 && overload > 0) {
      const reason = 'Every call is failing, so only single trial calls would be sent.';
      return { limit: 1, boundBy: 'outage', reason, evidence };
    }
    const rise = failedShare - this.#lowestFailedShare;
    if (rise < MORE_FAILURES) return undefined;
    const reason = 'More calls are failing, so a lower limit would be tried.';
    return { limit: limit * Math.max(1 / 2, 1 - rise), reason, evidence };
  }

  #onLatency({ now, limit }: Sample): Advice {
    const hold = { limit, reason: 'The limit would stay, since no work waits on it.' };
    if (this.#window.calls < 2)
      return { limit, reason: 'The limit would stay, since too few calls succeed to judge it.' };
    const { typical, latencyMs, inFlight, busy, full } = this.#window.read(now, limit);
    const error = 2 * Math.sqrt(typical.variance);
    this.#lowestLevel = Math.min(this.#lowestLevel, typical.value + error);
    const evidence = { latencyMs, inFlight, timesLowest: Math.max(1, Math.exp(typical.value - this.#lowestLevel)) };
    if (busy && typical.value - error > this.#lowestLevel + Math.log(SLOWER)) {
      return {
        limit: limit / 2,
        reason: 'Latency is well over the lowest seen, so a lower limit would be tried.',
        evidence,
      };
    }
    if (!full) return { ...hold, evidence };
    const reason = 'Work is waiting and latency has not risen, so a higher limit would be tried.';
    return { limit: Math.min(this.#settings.max, 2 * limit), reason, evidence };
  }
}
