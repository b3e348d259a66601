import type { Evidence, LawSettings } from '../law.ts';
import { Audit } from './audit.ts';
import { Baseline } from './baseline.ts';
import { comparison, crowding, kneeAt, ROOM } from './crowding.ts';
import { Licence } from './licence.ts';
import { Probe, type ProbeResult, swingAt } from './probe.ts';
import { REASONS } from './reasons.ts';
import type { Finding, Lead } from './search.ts';
import type { Plan, Step } from './step.ts';
import { type Appointment, beatMs, LONG_PERIOD_MS, nextProbe } from './timetable.ts';
import { Trim } from './trim.ts';
import type { Estimate, Reading } from './window.ts';

/** Beats after a search over which the latency that it settled on is measured. */
const SETTLING_BEATS = 6;
const EAGER_MS = 10;
/** A change in a level of latency that is more than noise, as a logarithm. */
const FLOOR = 0.7;
const DRIFT = 0.1;

interface Trial {
  readonly appointment: Appointment;
  readonly centre: number;
  readonly swing: number;
  readonly canGrow: boolean;
}

/** Holds the limit that a search found, and trims it by probes, until something calls for a new search. */
export class Cruise {
  /** Kept fractional, so that small moves add up. */
  limit = 0;
  readonly #settings: LawSettings;
  readonly #baseline = new Baseline();
  readonly #licence = new Licence();
  #trim = new Trim(false);
  #audit = new Audit();
  #knee: Finding['knee'] = 'unknown';
  #why: { reason: string; evidence?: Evidence } = { reason: REASONS.noKnee };
  #last!: Reading;
  /** The licence is yet to be fixed, from the first beats. */
  #settling = false;
  /** Probes of a downstream that thrashes cost throughput and have much to see, so they narrow. */
  #width = 1;
  #movedAtLevel = 0;
  #floor = 0;
  #foundRoom = false;
  /** A probe found room that could not be used; no other is needed until latency passes this level. */
  #roomyUpTo = -Infinity;

  constructor(settings: LawSettings) {
    this.#settings = settings;
  }

  *run({ limit, knee }: Finding, cause: Lead['cause']): Plan<Lead> {
    const baseline = this.#baseline;
    this.limit = this.#clamp(limit);
    this.#knee = knee;
    this.#why = { reason: knee === 'unknown' ? REASONS.noKnee : REASONS.atKnee };
    [this.#trim, this.#audit] = [new Trim(knee === 'soft'), new Audit()];
    [this.#settling, this.#foundRoom, this.#roomyUpTo] = [cause !== 'room', false, -Infinity];
    this.#last = yield this.#hold();
    baseline.restart(this.#last);
    this.#movedAtLevel = this.#floor = baseline.level.typical;
    this.#settle();
    // What has just changed may change back, and a long probe would be slow to notice.
    const quickUntil = cause === 'change' ? this.#last.now + LONG_PERIOD_MS : 0;
    for (;;) {
      const { now, full } = this.#last;
      const longPeriodMs = !full || now < quickUntil ? Infinity : LONG_PERIOD_MS * (this.#licence.inDoubt ? 1 : 2);
      const appointment = nextProbe(now, this.#settings.wall(), baseline.responseMs, longPeriodMs);
      const lead =
        (yield* this.#keep(this.#hold(), appointment.pivot - appointment.beatMs)) ?? (yield* this.#probe(appointment));
      if (lead) return lead;
    }
  }

  /** Holds a step, a beat at a time, watching for a reason to search. */
  *#keep(step: Step, until: number): Plan<Lead | undefined> {
    const baseline = this.#baseline;
    const offset = Math.abs(Math.log(step.limit / Math.round(this.limit)));
    do {
      const before = this.#last;
      // A bound that cut a search short may soon give way.
      const eager = this.#knee === 'unknown' && before.busy && baseline.beats < 2 * SETTLING_BEATS;
      const beat = eager ? Math.max(EAGER_MS, 2 * baseline.responseMs) : beatMs(baseline.responseMs);
      let from = (this.#last = yield { ...step, until: until - before.now < 1.5 * beat ? until : before.now + beat });
      // Latency under light load says nothing about latency at the limit.
      if (!from.busy) continue;
      if (this.#knee === 'unknown' && from.full && offset === 0) {
        return { from, factor: 2, cause: 'demand', reason: REASONS.waiting };
      }
      if (!baseline.isSurprising(from, offset)) {
        if (offset === 0) baseline.add(before, from);
        this.#settle();
        continue;
      }
      // That beat may have been a hiccup, and at best holds calls from both sides of the change.
      from = this.#last = yield this.#hold();
      if (!from.busy || !baseline.isSurprising(from)) continue;
      const rise = Math.exp(from.typical.value - baseline.level.typical);
      const evidence = { latencyMs: from.latencyMs, usualLatencyMs: baseline.latencyMs };
      const [factor, reason] = rise > 1 ? [1 / Math.max(2, rise), REASONS.rose] : [2, REASONS.fell];
      return { from, factor, cause: 'change', reason, evidence };
    } while (this.#last.now < until);
    return undefined;
  }

  *#probe(appointment: Appointment): Plan<Lead | undefined> {
    const [before, baseline] = [this.#last, this.#baseline];
    const { pivot, beatMs: beat } = appointment;
    const canGrow = before.full && this.limit < this.#settings.max;
    if (!before.busy || before.now > pivot - beat / 2) return undefined;
    if (!canGrow && baseline.level.typical < this.#roomyUpTo) return undefined;
    const back = this.#audit.check(this.limit, baseline.level.mean, Math.sqrt(baseline.noise(4).mean));
    if (back !== undefined) {
      this.#trim = new Trim(true);
      this.#move(this.limit, back, 1, { reason: REASONS.unpaid, evidence: { latencyMs: before.latencyMs } });
      return undefined;
    }

    const centre = before.full ? this.limit : Math.min(this.limit, before.limit);
    const swing = swingAt(centre) * this.#width;
    const lower = this.#clamp(Math.round(Math.min(centre - 1, centre * Math.exp(-swing))));
    const higher = this.#clamp(Math.round(canGrow ? Math.max(centre + 1, centre * Math.exp(swing)) : this.limit));
    const probe = new Probe(appointment, baseline.latencyMs);
    const { cohorts } = probe;
    let lead = yield* this.#keep({ limit: lower, reason: REASONS.probeDown, cohorts }, pivot);
    const down = this.#last;
    lead ??= yield* this.#keep({ limit: higher, reason: REASONS.probeUp, cohorts }, pivot + beat);
    const up = this.#last;
    const restBeat = beatMs(baseline.responseMs);
    const slowCallsMs = Math.max(restBeat, Math.min(3.5 * restBeat, baseline.occupyingMs));
    lead ??= yield* this.#keep({ ...this.#hold(), cohorts }, up.now + slowCallsMs);
    if (lead || !down.busy) return lead;
    const noise = baseline.noise(beat / restBeat);
    const result = probe.result([before, down, up, this.#last], noise, baseline.noise().typical);
    return result && this.#decide(result, { appointment, centre, swing, canGrow });
  }

  #decide({ low, high, slopes, thrashed }: ProbeResult, trial: Trial): Lead | undefined {
    const { centre, canGrow } = trial;
    const { kind, shared } = trial.appointment;
    const [licence, level, knee] = [this.#licence, this.#baseline.level.typical, kneeAt(centre)];
    this.#width += thrashed ? (1 / 2 - this.#width) / 2 : (1 - this.#width) / 16;
    const seen = crowding(slopes);
    // A probe made without the rest of a fleet can only understate crowding.
    if (!shared && seen.value - seen.error < knee) return undefined;
    if (kind === 'quick' && shared) licence.noteQuickProbe(seen.value);
    const missed = kind === 'long' ? licence.missedBy(seen.value) : 0;
    const corrected = ({ value, variance }: Estimate): Estimate => ({ value: value + missed, variance });
    const verdict = this.#trim.weigh({ mean: corrected(slopes.mean), typical: corrected(slopes.typical) }, knee);
    if (!verdict) return undefined;

    const growing = verdict.value < knee;
    if (growing && !canGrow) {
      this.#roomyUpTo = level + DRIFT;
      return undefined;
    }
    const evidence = comparison(low, high, verdict.value);
    const confirmed = this.#foundRoom || this.#last.typical.value < this.#movedAtLevel - DRIFT / 2;
    this.#foundRoom = verdict.value + verdict.error < ROOM;
    if (this.#foundRoom && confirmed) {
      const cause = licence.lapse() ? 'change' : licence.covers(level) ? 'room' : undefined;
      if (cause) return { from: this.#last, factor: 2, cause, reason: REASONS.room, evidence };
    }
    const unlicensed = growing && !licence.covers(level);
    if (unlicensed && kind === 'quick') return undefined;
    if (growing) this.#floor = low.typical.value;
    else this.#floor = Math.min(this.#floor, low.typical.value + Math.sqrt(low.typical.variance));
    let move = this.#trim.move(verdict, knee, trial.swing);
    if (!growing && verdict.value > 0.9)
      move = Math.max(
        -Math.LN2,
        Math.min(
          move,
          -FLOOR *
            (Math.min(level, this.#baseline.level.mean) - this.#floor - 0.35) *
            Math.exp(level - this.#baseline.level.mean),
        ),
      );
    if (unlicensed && !licence.extend(level, centre, verdict.value, move)) return undefined;
    if (!growing && kind !== 'quick') licence.tighten(Math.max(level + move, low.typical.value));
    this.#move(centre, move, verdict.value, { reason: growing ? REASONS.grew : REASONS.shrank, evidence });
    return undefined;
  }

  #move(from: number, move: number, crowded: number, why: { reason: string; evidence: Evidence }): void {
    this.limit = this.#clamp(from * Math.exp(move));
    this.#baseline.shift(move * Math.max(0, Math.min(1, crowded)));
    [this.#movedAtLevel, this.#settling, this.#why] = [this.#baseline.level.typical, false, why];
  }

  #settle(): void {
    if (this.#settling) this.#licence.restart(this.#baseline.level.typical, this.#knee === 'soft');
    if (this.#baseline.beats >= SETTLING_BEATS) this.#settling = false;
  }

  #hold(): Step {
    return { limit: Math.round(this.limit), ...this.#why };
  }

  #clamp(limit: number): number {
    return Math.max(this.#settings.min, Math.min(this.#settings.max, limit));
  }
}
