import type { Advice, Law, LawFactory, LawSettings, Pulse, Sample } from '../../control/law.ts';
import { messageOf } from '../../support/errors.ts';
import { checkValue, withMethods } from '../../support/option-checks.ts';

const STARTING: Omit<Advice, 'limit'> = { reason: 'Starting from the given concurrency, with nothing learned yet.' };

/** Holds a law's advice within the user's range, and keeps a faulty law from breaking admission. */
export class LawRunner {
  advice: Advice;
  target: number;
  #law: Law;
  readonly #factory: LawFactory;
  readonly #settings: LawSettings;
  readonly #onFault: (message: string) => void;

  constructor(factory: LawFactory, settings: LawSettings, onFault: (message: string) => void) {
    this.#factory = factory;
    this.#settings = settings;
    this.#onFault = onFault;
    this.#law = factory(settings);
    checkValue("The law function's result", this.#law, withMethods('an object with a record method', 'record'));
    this.target = settings.start;
    this.advice = { ...STARTING, limit: settings.start };
  }

  /** Like `pulse`, it returns true if there is new advice. */
  record(sample: Sample): boolean {
    try {
      return this.#accept(this.#law.record(sample));
    } catch (error) {
      return this.#fault(error);
    }
  }

  pulse(pulse: Pulse): boolean {
    try {
      return this.#accept(this.#law.pulse?.(pulse));
    } catch (error) {
      return this.#fault(error);
    }
  }

  /** Forgets what was learned, and starts again from the first limit. */
  reset(reason: string): void {
    try {
      this.#law = this.#factory(this.#settings);
      this.#accept({ limit: this.#settings.start, reason });
    } catch (error) {
      this.#fault(error);
    }
  }

  #accept(advice: Advice | undefined): boolean {
    if (!advice) return false;
    const { limit, perSecond = Infinity } = advice;
    if (typeof limit !== 'number' || Number.isNaN(limit)) throw new TypeError(`it advised a limit of ${limit}`);
    if (!(perSecond > 0)) throw new TypeError(`it advised ${perSecond} starts a second`);
    this.advice = advice;
    this.target = Math.min(this.#settings.max, Math.max(this.#settings.min, Math.floor(limit)));
    return true;
  }

  #fault(error: unknown): false {
    this.#onFault(messageOf(error));
    return false;
  }
}
