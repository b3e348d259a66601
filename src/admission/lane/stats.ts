import type { Outcome } from '../../control/law.ts';

/** The means follow about this many of the latest tasks. */
const MEMORY = 64;

/** Counts and recent means of a lane's finished tasks. */
export class LaneStats {
  readonly outcomes: Record<Outcome, number> = { success: 0, failure: 0, overload: 0, throttled: 0, ignore: 0 };
  finished = 0;
  serviceMs = 0;
  residenceMs = 0;

  add(outcome: Outcome, serviceMs: number, residenceMs: number): void {
    if (outcome === 'success') this.outcomes.success++;
    else this.outcomes[outcome]++;
    const weight = 1 / Math.min(++this.finished, MEMORY);
    this.serviceMs += (serviceMs - this.serviceMs) * weight;
    this.residenceMs += (residenceMs - this.residenceMs) * weight;
  }
}
