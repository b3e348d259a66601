import type { Advice, Law, LawFactory, LawSettings, Sample } from '../law.ts';
import { cruise } from './cruise.ts';
import { type Lead, search } from './search.ts';
import { Measurement, type Plan } from './step.ts';
import { Wall } from './wall.ts';

function* steer(settings: LawSettings, state: { fastestMs: number }): Plan<never> {
  const noise = { mean: 0, typical: 0, n: 0 };
  let from = yield { limit: settings.start, reason: 'measuring the starting limit' };
  while (!from.busy) from = yield { limit: settings.start, reason: 'measuring the starting limit' };
  const flooded = from.fastestMs / state.fastestMs;
  let lead: Lead =
    flooded > 4
      ? { from, factor: Math.min(0.5, 4 / flooded), reason: 'the first calls were far faster; trying a lower limit' }
      : { from, factor: 2, reason: 'work is waiting; trying a higher limit' };
  for (;;) lead = yield* cruise(yield* search(lead, settings), settings, noise);
}

class Knee implements Law {
  readonly #plan: Plan<never>;
  readonly #wall = new Wall();
  readonly #state = { fastestMs: Infinity };
  readonly #settings: LawSettings;
  #measurement: Measurement;
  #fresh = true;

  constructor(settings: LawSettings) {
    this.#settings = settings;
    this.#plan = steer(settings, this.#state);
    this.#measurement = new Measurement(this.#plan.next().value, 0);
  }

  record(sample: Sample): Advice | undefined {
    if (this.#settings.observing) return undefined;
    const { step } = this.#measurement;
    if (this.#fresh) {
      this.#fresh = false;
      this.#measurement = new Measurement(step, sample.inFlight);
    }
    if (sample.outcome !== 'success') return this.#wall.failure(sample) ? this.#advice() : undefined;
    if (sample.latencyMs < this.#state.fastestMs) this.#state.fastestMs = sample.latencyMs;
    const moved = this.#wall.success(sample, step.limit);
    const reading = this.#measurement.add(sample, this.#wall.level < step.limit);
    if (!reading) return moved ? this.#advice() : undefined;
    const next = this.#plan.next(reading).value;
    this.#measurement = new Measurement(
      next,
      next.limit === step.limit ? 0 : Math.max(sample.inFlight, reading.full ? next.limit : 0),
    );
    return moved || next.limit !== step.limit || next.reason !== step.reason ? this.#advice() : undefined;
  }

  #advice(): Advice {
    const { limit, reason, evidence } = this.#measurement.step;
    return this.#wall.advise(limit) ?? { limit, reason, evidence };
  }
}

/** The default law: seeks the least concurrency that gives nearly all the throughput. */
export const knee: LawFactory = (settings) => new Knee(settings);
