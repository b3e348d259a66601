// The default law. Two halves run side by side, and the lane gets the lower of what they allow. search.ts tries limits
// against each other, and refusals.ts answers what cannot wait for a trial. docs/laws.md explains both.
import type { Advice, Law, LawFactory, LawSettings, Learned, Pulse, Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import { noneDoomed, noteFailure, noteWork, recount } from './doomed.ts';
import { isRestrained, resume, summarise } from './learned.ts';
import { Lockouts } from './lockout.ts';
import { Observer } from './observer.ts';
import { REASONS } from './reasons.ts';
import { noRefusals } from './refusal-state.ts';
import { accepted, failed } from './refusals.ts';
import { restrain, wearOff } from './restraint.ts';
import { Search } from './search.ts';

class Knee {
  told: Advice;
  readonly #settings: LawSettings;
  readonly #search: Search;
  readonly #lockouts: Lockouts;
  readonly #refusals = noRefusals();
  readonly #doomed = noneDoomed();
  /** The slowest call of any outcome, and when the last call ended: nothing once a hang has been acted on. */
  #slowestMs = 0;
  #endedAt: number | undefined = undefined;

  constructor(settings: LawSettings, lastSuccess: Sample | undefined) {
    this.#settings = settings;
    this.#search = new Search(settings);
    this.#lockouts = new Lockouts(settings.start);
    resume(settings.learned, this.#search, this.#refusals.restraint);
    this.told = restrain(this.#refusals.restraint, { limit: settings.start, reason: REASONS.opening }, 0);
    if (lastSuccess === undefined) return;
    accepted(this.#refusals, lastSuccess);
    [this.#slowestMs, this.#endedAt] = [lastSuccess.latencyMs, lastSuccess.now];
  }

  record(sample: Sample): Advice | undefined {
    const { now, latencyMs, outcome } = sample;
    const [search, refusals, doomed] = [this.#search, this.#refusals, this.#doomed];
    const { restraint } = refusals;
    const wasBlocked = restraint.state === 'blocked';
    this.#slowestMs = Math.max(this.#slowestMs, latencyMs);
    this.#endedAt = now;
    if (outcome === 'success') accepted(refusals, sample);
    else failed(refusals, sample);
    if (
      !wasBlocked &&
      refusals.cutAt === now &&
      outcome === 'throttled' &&
      (restraint.state === 'blocked' || sample.retryAfterMs > 0)
    )
      this.#lockouts.begin(now);
    const stayMs = outcome === 'success' ? this.#lockouts.record(sample) : undefined;
    if (stayMs !== undefined) {
      restraint.state = 'clear';
      search.goBack(now, stayMs);
      return this.#advise(now);
    }
    if (wasBlocked || restraint.state === 'blocked') return this.#advise(now);

    if (outcome === 'success') noteWork(doomed, sample);
    else if (restraint.state === 'clear') noteFailure(doomed, sample);
    // A cap or a pace has answered for the quick refusals that it meets.
    if (outcome !== 'success' && restraint.state !== 'clear' && latencyMs < restraint.latencyMs / 2)
      return this.#advise(now);
    const [capped, paced] = [this.told.limit < search.limit, restraint.state === 'paced'];
    const moved = search.record(sample, { spare: doomed.spare, capped, paced });
    const hasChanged = recount(doomed, now, search.limit, this.#settings) || moved;
    return hasChanged || outcome !== 'success' || restraint.state !== 'clear' ? this.#advise(now) : undefined;
  }

  pulse({ now, oldestMs, heldBy }: Pulse): Advice | undefined {
    const { restraint, successes } = this.#refusals;
    const silentMs = Math.min(oldestMs, now - (this.#endedAt ?? now));
    if (heldBy === 'limit' && successes > 0 && silentMs > this.#hungAfterMs) {
      this.#endedAt = undefined;
      this.#search.halve(now);
      this.#search.evidence = { silentMs, slowestMs: this.#slowestMs };
      // A hung call may hold a cap's only slot, and the cap may take long to wear off.
      if (restraint.state === 'capped') restraint.state = 'clear';
    }
    return this.#advise(now);
  }

  learned(): Learned {
    return summarise(this.#search, this.#refusals.restraint);
  }

  get #hungAfterMs(): number {
    return Math.max(TUNING.hangMs, TUNING.hangFactor * this.#slowestMs);
  }

  #advise(now: number): Advice | undefined {
    const { told } = this;
    const { restraint, spell } = this.#refusals;
    const { level: settled, reason, evidence } = this.#search;
    const limit = this.#search.limit + this.#doomed.spare;
    wearOff(restraint, now, limit);
    // Neither calls from before an outage nor a trial call that hangs may keep the next trial call out.
    const isOutage = restraint.state === 'blocked' && restraint.isOutage;
    const stragglers = isOutage ? this.#settings.runningSince?.(Math.max(spell.since, now - this.#hungAfterMs)) : 0;
    const advice = restrain(restraint, { limit, settled, reason: REASONS[reason], evidence }, now, stragglers);
    // A pace grows all the time, and each change costs the lane a timer.
    const isSamePace = Math.abs((advice.perSecond ?? 0) - (told.perSecond ?? 0)) <= (told.perSecond ?? 0) / 100;
    const isSameLimit = advice.limit === told.limit && (advice.settled ?? limit) === (told.settled ?? limit);
    if (isSameLimit && isSamePace && advice.reason === told.reason && advice.boundBy === told.boundBy) return undefined;
    return (this.told = advice);
  }
}

/** There is a law for every key, and most keys never have work waiting or a call fail. Until then it keeps one sample. */
class DormantKnee implements Law {
  readonly first: Advice | undefined;
  readonly #settings: LawSettings;
  #knee: Knee | undefined = undefined;
  #lastSuccess: Sample | undefined = undefined;

  constructor(settings: LawSettings) {
    this.#settings = settings;
    this.first = isRestrained(settings.learned) ? this.#wake().told : undefined;
  }

  record(sample: Sample): Advice | undefined {
    if (this.#knee || sample.heldBy !== 'demand' || sample.outcome !== 'success') return this.#wake().record(sample);
    this.#lastSuccess = sample;
    return undefined;
  }

  pulse(pulse: Pulse): Advice | undefined {
    return this.#knee || pulse.heldBy === 'limit' ? this.#wake().pulse(pulse) : undefined;
  }

  learned(): Learned {
    return (this.#knee ?? new Knee(this.#settings, undefined)).learned();
  }

  #wake(): Knee {
    return (this.#knee ??= new Knee(this.#settings, this.#lastSuccess));
  }
}

export const knee: LawFactory = (settings) => (settings.observing ? new Observer() : new DormantKnee(settings));
