import type { Reading } from './readings/reading.ts';
import type { SampleRequest, Sampler } from './readings/sampler.ts';
import { messageOf } from '../support/errors.ts';
import { atOnce } from '../support/option-checks.ts';
import type { Warnings } from '../support/notice.ts';

const FRACTIONS = [
  'cpu',
  'heap',
  'memory',
  'processCpu',
  'heapUsed',
  'heapPromoted',
  'buffersAllocated',
  'buffersLive',
] as const;

const isFraction = (value: unknown): boolean => typeof value === 'number' && value >= 0 && value < Infinity;

/** Wraps a sampler, so that one which throws or talks nonsense leaves the last good reading standing. */
export class SafeSampler {
  last: Reading | undefined = undefined;
  readonly #sampler: Sampler;
  readonly #events: Warnings;

  constructor(sampler: Sampler, events: Warnings) {
    this.#sampler = sampler;
    this.#events = events;
  }

  read(request: SampleRequest): Reading {
    try {
      const reading = atOnce('sampler', this.#sampler(request));
      const wrong = FRACTIONS.find((key) => !isFraction(reading[key] ?? (key === 'cpu' || key === 'heap' ? NaN : 0)));
      if (wrong) throw new TypeError(`it must return fractions, but gave ${wrong} ${reading[wrong]}`);
      this.last = reading;
    } catch (error) {
      const message = `The sampler failed, so its last reading stands: ${messageOf(error)}`;
      this.#events.warnSparingly({ code: 'FLYBALL_SAMPLER_FAILED', message });
      // What it says was allocated has been counted.
      this.last &&= { ...this.last, heapPromoted: 0, buffersAllocated: 0 };
    }
    return this.last ?? { cpu: 0, heap: 0 };
  }

  /** One reading that leaves nothing running. */
  glance(): Reading {
    const reading = this.read({ refresh: false });
    this.rest();
    return reading;
  }

  taskStarts(): void {
    this.#sampler.taskStarts?.();
  }

  rest(): void {
    this.#sampler.rest?.();
  }
}
