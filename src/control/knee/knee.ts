import type { Advice, Law, LawFactory, LawSettings, Pulse, Sample } from '../law.ts';
import { Cruise } from './cruise.ts';
import { Observer } from './observer.ts';
import { opening } from './opening.ts';
import { REASONS } from './reasons.ts';
import { Refusals } from './refusals.ts';
import { type Lead, search } from './search.ts';
import { BRIEF_MS, Measurement, type Plan, type Step } from './step.ts';
import type { Reading } from './window.ts';

/** Calls hang once none has finished for this long, and for this many times the slowest so far. */
const HANG_MS = 5000;
const HANG_FACTOR = 4;
/** Calls that all start together finish fastest first, and take this many turnovers to mix. */
const OPENING_TURNOVERS = 2;
/** A rise in latency, as a logarithm, that turns an interrupted search around. */
const RISEN = Math.log(1.5);
/** Timeouts hide how deep a flood was, so the search starts again from this share of the limit. */
const AFTER_TIMEOUTS = 1 / 16;

/** Where calls are brief, measuring each would cost a good part of one, so this many are skipped between two. */
const SKIP = 16;

/** The law's whole life, as far as latency decides it. */
function* steer(start: Step, settings: LawSettings): Plan<never> {
  const { limit: first, from } = yield* opening(start, settings.min);
  const cruise = new Cruise(settings);
  let lead: Lead = { from, factor: 2, cause: 'demand', reason: REASONS.waiting };
  let lowest = Infinity;
  for (let limit = first; ; limit = cruise.setpoint.limit) {
    // A search that was cut short goes on from the same idea of flat, or many small rises would add up to a flood.
    lowest = Math.min(lead.cause === 'demand' ? lowest : Infinity, lead.from.typical.value);
    // The limit that it left may have come into force since, and proved too high.
    if (lead.from.typical.value - lowest > RISEN) lead = { ...lead, factor: 1 / 2, reason: REASONS.rose };
    lead = yield* cruise.run(yield* search(lead, limit, lowest, settings), lead.cause);
  }
}

/** Feeds successes to the plan and failures to the wall, and advises the lower of what they allow. */
class Knee implements Law {
  readonly #settings: LawSettings;
  readonly #refusals = new Refusals();
  #plan!: Plan<never>;
  #measurement!: Measurement;
  #slowestMs = 0;
  #toSkip = 0;
  /** Infinity before the first call finishes, and once a hang has been acted on. */
  #finishedAt = Infinity;

  constructor(settings: LawSettings) {
    this.#settings = settings;
    this.#begin({ limit: settings.start, reason: REASONS.opening }, 0);
  }

  record(sample: Sample): Advice | undefined {
    if (this.#toSkip > 0 && sample.outcome === 'success' && sample.latencyMs < 4 * BRIEF_MS) {
      this.#toSkip--;
      return undefined;
    }
    return this.#learn(sample);
  }

  #learn(sample: Sample): Advice | undefined {
    const refusals = this.#refusals;
    const { step } = this.#measurement;
    const notch = refusals.wall?.notch;
    this.#finishedAt = sample.now;
    this.#toSkip = sample.outcome === 'success' && refusals.calm && refusals.latencyMs < BRIEF_MS ? SKIP : 0;
    if (sample.outcome !== 'success') {
      refusals.failed(sample);
    } else if (!refusals.succeeded(sample, step.limit)) {
      return this.#begin({ limit: AFTER_TIMEOUTS * step.limit, reason: REASONS.timedOut }, 0);
    } else {
      if (sample.latencyMs > this.#slowestMs) this.#slowestMs = sample.latencyMs;
      const reading = this.#measurement.add(sample, refusals.wall !== undefined && refusals.wall.level < step.limit);
      if (reading) {
        const next = this.#advance(reading, sample.inFlight);
        if (next.limit !== step.limit || next.reason !== step.reason) return this.#advice();
      }
    }
    return notch === refusals.wall?.notch ? undefined : this.#advice();
  }

  pulse({ now, oldestMs, heldBy, limit }: Pulse): Advice | undefined {
    const silentMs = Math.min(oldestMs, now - this.#finishedAt);
    if (heldBy !== 'limit' || this.#slowestMs === 0) return undefined;
    if (silentMs < Math.max(HANG_MS, HANG_FACTOR * this.#slowestMs)) return undefined;
    this.#finishedAt = Infinity;
    const evidence = { silentMs, slowestMs: this.#slowestMs };
    // A hung call may hold a wall's only slot, and then no success could ever lift the wall.
    const walled = this.#refusals.wall !== undefined && limit === 1;
    if (walled) this.#refusals.wall = undefined;
    const halved = (walled ? this.#measurement.step.limit : limit) / 2;
    return this.#begin({ limit: halved, reason: REASONS.hung, evidence }, limit);
  }

  #begin(step: Step, unsettled: number): Advice {
    const limit = Math.max(this.#settings.min, Math.ceil(step.limit));
    this.#plan = steer({ ...step, limit }, this.#settings);
    this.#measurement = new Measurement(this.#plan.next().value, Math.max(OPENING_TURNOVERS * limit, unsettled));
    return this.#advice();
  }

  #advance(reading: Reading, inFlight: number): Step {
    const next = this.#plan.next(reading).value;
    this.#measurement = this.#measurement.follow(next, reading, inFlight);
    return next;
  }

  #advice(): Advice {
    const { limit, reason, evidence } = this.#measurement.step;
    return this.#refusals.wall?.advise(limit) ?? { limit, reason, evidence };
  }
}

/** The default law: seeks the least concurrency that gives nearly all the throughput. See docs/laws.md. */
export const knee: LawFactory = (settings) => (settings.observing ? new Observer(settings) : new Knee(settings));
