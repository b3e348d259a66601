import type { LawSettings } from '../law.ts';
import { Audit } from './audit.ts';
import type { Baseline } from './baseline.ts';
import { comparison, crowding, kneeAt, ROOM } from './crowding.ts';
import type { Licence } from './licence.ts';
import type { ProbeResult } from './probe.ts';
import { REASONS } from './reasons.ts';
import type { Finding, Lead } from './search.ts';
import type { Step } from './step.ts';
import type { Appointment } from './timetable.ts';
import { Trim } from './trim.ts';
import type { Estimate, Reading } from './window.ts';

/** How a probe was made. */
export interface Trial extends Appointment {
  readonly centre: number;
  readonly swing: number;
  readonly canGrow: boolean;
}

/** A change in a level of latency that is more than noise, as a logarithm. */
const DRIFT = 0.1;

/** The limit that a search found, as the probes since have moved it. */
export class Setpoint {
  /** Kept fractional, so that small moves add up. */
  limit: number;
  moved = false;
  readonly #range: Pick<LawSettings, 'min' | 'max'>;
  readonly #baseline: Baseline;
  readonly #licence: Licence;
  readonly #audit = new Audit();
  #trim: Trim;
  #why: Omit<Step, 'limit'>;
  #movedAtLevel: number | undefined;
  #foundRoom = false;
  #roomyUpTo = -Infinity;

  constructor({ limit, knee }: Finding, range: Pick<LawSettings, 'min' | 'max'>, baseline: Baseline, licence: Licence) {
    this.#range = range;
    this.#baseline = baseline;
    this.#licence = licence;
    this.limit = this.clamp(limit);
    this.#trim = new Trim(knee === 'soft');
    this.#why = { reason: knee === 'unknown' ? REASONS.noKnee : REASONS.atKnee };
  }

  get step(): Step {
    return { limit: Math.round(this.limit), ...this.#why };
  }

  /** A probe found room that another bound keeps out of reach, and latency has not risen since. */
  get isKnownRoomy(): boolean {
    return this.#baseline.level.typical < this.#roomyUpTo;
  }

  clamp(limit: number): number {
    return Math.max(this.#range.min, Math.min(this.#range.max, limit));
  }

  /** Takes back growth that has not paid. True if it did. */
  audit(): boolean {
    const baseline = this.#baseline;
    this.#movedAtLevel ??= baseline.level.typical;
    const back = this.#audit.check(this.limit, baseline.level.mean, Math.sqrt(baseline.noise(4).mean));
    if (back === undefined) return false;
    this.#trim = new Trim(true);
    this.#move(this.limit, back, 1, { reason: REASONS.unpaid, evidence: { latencyMs: baseline.latencyMs } });
    return true;
  }

  /** Moves the limit if the probes so far call for it, or asks for a search from the `latest` reading. */
  weigh({ low, high, slopes }: ProbeResult, trial: Trial, latest: Reading): Lead | undefined {
    const { kind, shared, centre } = trial;
    const [licence, level, knee] = [this.#licence, this.#baseline.level.typical, kneeAt(centre)];
    const seen = crowding(slopes);
    // A probe made without the rest of a fleet can only understate crowding.
    if (!shared && seen.value - seen.error < knee) return undefined;
    if (kind === 'quick' && shared) licence.noteQuickProbe(seen.value);
    const missed = kind === 'long' ? licence.missedBy(seen.value) : 0;
    const corrected = ({ value, variance }: Estimate): Estimate => ({ value: value + missed, variance });
    const verdict = this.#trim.weigh({ mean: corrected(slopes.mean), typical: corrected(slopes.typical) }, knee);
    if (!verdict) return undefined;

    const growing = verdict.value < knee;
    if (growing && !trial.canGrow) {
      this.#roomyUpTo = level + DRIFT;
      return undefined;
    }
    const evidence = comparison(low, high, verdict.value);
    // One probe can find room by chance. A second, or a fall in latency, confirms it.
    const confirmed = this.#foundRoom || latest.typical.value < (this.#movedAtLevel ?? level) - DRIFT / 2;
    this.#foundRoom = verdict.value + verdict.error < ROOM;
    if (this.#foundRoom && confirmed) {
      const cause = licence.lapse() ? 'change' : licence.covers(level) ? 'room' : undefined;
      if (cause) return { from: latest, factor: 2, cause, reason: REASONS.room, evidence };
    }

    const unlicensed = growing && !licence.covers(level);
    if (unlicensed && kind === 'quick') return undefined;
    const move = this.#trim.move(verdict, knee, trial.swing);
    if (unlicensed && !licence.extend(level, centre, verdict.value, move)) return undefined;
    if (!growing && kind !== 'quick') licence.tighten(Math.max(level + move, low.typical.value));
    this.#move(centre, move, verdict.value, { reason: growing ? REASONS.grew : REASONS.shrank, evidence });
    return undefined;
  }

  #move(from: number, move: number, crowded: number, why: Omit<Step, 'limit'>): void {
    this.limit = this.clamp(from * Math.exp(move));
    this.moved = true;
    this.#why = why;
    this.#baseline.shift(Math.log(this.limit / from) * Math.max(0, Math.min(1, crowded)));
    this.#movedAtLevel = this.#baseline.level.typical;
  }
}
