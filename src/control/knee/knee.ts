import type { Advice, Law, LawFactory, LawSettings, Sample } from '../law.ts';
import { Alarm } from './alarm.ts';
import { Cruise } from './cruise.ts';
import { opening } from './opening.ts';
import { type Lead, search } from './search.ts';
import { Measurement, type Plan } from './step.ts';
import { Wall } from './wall.ts';

function* steer(settings: LawSettings, start: number): Plan<never> {
  const { limit: first, from } = yield* opening(start, settings.min);
  let lead: Lead = { from, factor: 2, reason: 'Work is waiting, so a higher limit is being tried.' };
  const cruise = new Cruise(settings);
  for (let limit = first; ; limit = cruise.limit) {
    lead = yield* cruise.run(yield* search(lead, limit, settings), lead.tolerated !== undefined);
  }
}

class Knee implements Law {
  #plan: Plan<never>;
  readonly #alarm = new Alarm();
  readonly #settings: LawSettings;
  #measurement: Measurement | undefined;
  #wall: Wall | undefined;
  #latencyMs = 0;
  #successes = 0;

  constructor(settings: LawSettings) {
    this.#settings = settings;
    this.#plan = steer(settings, settings.start);
  }

  record(sample: Sample): Advice | undefined {
    if (this.#settings.observing) return undefined;
    const measurement = (this.#measurement ??= new Measurement(this.#plan.next().value, sample.inFlight));
    const { step } = measurement;
    const notch = this.#wall?.notch;
    if (sample.outcome === 'success') {
      this.#latencyMs += (sample.latencyMs - this.#latencyMs) / (this.#successes < 50 ? ++this.#successes : 50);
      this.#alarm.succeeded();
      if (this.#wall?.succeeded(sample) === 'flood') {
        this.#wall = undefined;
        this.#plan = steer(this.#settings, Math.max(this.#settings.min, Math.min(4, Math.ceil(step.limit / 4))));
        this.#measurement = new Measurement(this.#plan.next().value, 4, sample.now);
        return this.#measurement.step;
      }
      if (this.#wall && this.#wall.level > 2 * step.limit) this.#wall = undefined;
      const reading = measurement.add(sample, (this.#wall?.level ?? Infinity) < step.limit);
      if (reading) {
        const next = this.#plan.next(reading).value;
        this.#measurement =
          next.until === undefined
            ? new Measurement(
                next,
                Math.max(sample.inFlight, reading.full ? next.limit : 0),
                next.calls ? -Infinity : sample.now,
              )
            : new Measurement(next, next.limit === step.limit ? 0 : sample.inFlight);
        if (next.limit !== step.limit || next.reason !== step.reason) return this.#wall?.advise(next.limit) ?? next;
      }
    } else if (this.#alarm.failed() || (sample.outcome === 'throttled' && this.#alarm.background === 0)) {
      this.#wall ??= new Wall(
        sample.now,
        sample.inFlight,
        Math.max(0.001, this.#successes ? this.#latencyMs : sample.latencyMs),
      );
      if (!this.#wall.failed(sample)) {
        this.#alarm.expect(this.#wall.failedShare);
        this.#wall = undefined;
      }
    } else {
      this.#wall?.excused();
    }
    if (notch === this.#wall?.notch) return undefined;
    return this.#wall?.advise(step.limit) ?? step;
  }
}

/** The default law: seeks the least concurrency that gives nearly all the throughput. */
export const knee: LawFactory = (settings) => new Knee(settings);
