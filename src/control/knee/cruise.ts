import type { LawSettings } from '../law.ts';
import { Baseline } from './baseline.ts';
import { Licence } from './licence.ts';
import { Probe, swingAt } from './probe.ts';
import { REASONS } from './reasons.ts';
import type { Finding, Lead } from './search.ts';
import { Setpoint } from './setpoint.ts';
import type { Plan, Step } from './step.ts';
import { type Appointment, beatMs, LONG_PERIOD_MS, nextProbe } from './timetable.ts';
import type { Reading } from './window.ts';

/** Beats after a search over which the latency that it settled on is measured. */
const SETTLING_BEATS = 6;
/** A bound that cut a search short may soon give way, so the first beats after it are short. */
const EAGER_BEATS = 12;
const EAGER_MS = 10;
/** A probe waits at most this many beats for its slow calls, so as to be ready for the next. */
const FOLLOW_UP_BEATS = 3.5;

/** Holds the limit that a search found, and probes around it, until something calls for a new search. */
export class Cruise {
  setpoint!: Setpoint;
  readonly #settings: LawSettings;
  readonly #baseline = new Baseline();
  readonly #licence = new Licence();
  #knee: Finding['knee'] = 'unknown';
  #keepsLicence = false;
  #last!: Reading;
  /** Probes of a downstream that thrashes cost throughput and have much to see, so they narrow. */
  #width = 1;

  constructor(settings: LawSettings) {
    this.#settings = settings;
  }

  *run(finding: Finding, cause: Lead['cause']): Plan<Lead> {
    const [baseline, licence] = [this.#baseline, this.#licence];
    const setpoint = (this.setpoint = new Setpoint(finding, this.#settings, baseline, licence));
    this.#knee = finding.knee;
    this.#keepsLicence = cause === 'room';
    this.#last = yield setpoint.step;
    baseline.restart(this.#last);
    this.#fixLicence();
    // What has just changed may change back, and a long probe would be slow to notice.
    const quickUntil = cause === 'change' ? this.#last.now + LONG_PERIOD_MS : -Infinity;
    for (;;) {
      const { now, full } = this.#last;
      const longPeriodMs = !full || now < quickUntil ? Infinity : LONG_PERIOD_MS * (licence.inDoubt ? 1 : 2);
      const appointment = nextProbe(now, this.#settings.wall(), baseline.responseMs, longPeriodMs);
      const startsAt = appointment.pivot - appointment.beatMs;
      const lead = (yield* this.#hold(setpoint.step, startsAt)) ?? (yield* this.#probe(appointment));
      if (lead) return lead;
    }
  }

  /** Holds a step, a beat at a time, watching for a reason to search. */
  *#hold(step: Step, until: number): Plan<Lead | undefined> {
    const baseline = this.#baseline;
    const offset = Math.abs(Math.log(step.limit / Math.round(this.setpoint.limit)));
    do {
      const before = this.#last;
      const eager = this.#knee === 'unknown' && before.busy && baseline.beats < EAGER_BEATS;
      const beat = eager ? Math.max(EAGER_MS, 2 * baseline.responseMs) : beatMs(baseline.responseMs);
      const reading = yield { ...step, until: until - before.now < 1.5 * beat ? until : before.now + beat };
      this.#last = reading;
      // Latency under light load says nothing about latency at the limit.
      if (!reading.busy) continue;
      if (this.#knee === 'unknown' && reading.full && offset === 0) {
        return { from: reading, factor: 2, cause: 'demand', reason: REASONS.waiting };
      }
      if (baseline.isSurprising(reading, offset) || baseline.isOtherWork(reading)) {
        const lead = yield* this.#lookAgain();
        if (lead) return lead;
      } else if (offset === 0) {
        baseline.add(before, reading);
        this.#fixLicence();
      }
    } while (this.#last.now < until);
    return undefined;
  }

  /** A surprising beat may have been a hiccup, and at best holds calls from both sides of the change. */
  *#lookAgain(): Plan<Lead | undefined> {
    const baseline = this.#baseline;
    const from = (this.#last = yield this.setpoint.step);
    if (!from.busy) return undefined;
    if (!baseline.isSurprising(from)) {
      return baseline.isOtherWork(from) ? { from, factor: 2, cause: 'change', reason: REASONS.otherWork } : undefined;
    }
    const rise = Math.exp(from.typical.value - baseline.level.typical);
    const evidence = { latencyMs: from.latencyMs, usualLatencyMs: baseline.latencyMs };
    const [factor, reason] = rise > 1 ? [1 / Math.max(2, rise), REASONS.rose] : [2, REASONS.fell];
    return { from, factor, cause: 'change', reason, evidence };
  }

  *#probe(appointment: Appointment): Plan<Lead | undefined> {
    const [before, baseline, setpoint] = [this.#last, this.#baseline, this.setpoint];
    const { pivot, beatMs: beat } = appointment;
    const canGrow = before.full && setpoint.limit < this.#settings.max;
    const late = before.now > pivot - beat / 2;
    if (!before.busy || late || (!canGrow && setpoint.isKnownRoomy) || setpoint.audit()) return undefined;

    const centre = before.full ? setpoint.limit : Math.min(setpoint.limit, before.limit);
    const swing = swingAt(centre) * this.#width;
    const lower = setpoint.clamp(Math.round(Math.min(centre - 1, centre * Math.exp(-swing))));
    const higher = setpoint.clamp(
      Math.round(canGrow ? Math.max(centre + 1, centre * Math.exp(swing)) : setpoint.limit),
    );
    if (!canGrow && lower >= before.limit) return undefined;

    const probe = new Probe(appointment, baseline.latencyMs);
    const { cohorts } = probe;
    let lead = yield* this.#hold({ limit: lower, reason: REASONS.probeDown, cohorts }, pivot);
    const down = this.#last;
    lead ??= yield* this.#hold({ limit: higher, reason: REASONS.probeUp, cohorts }, pivot + beat);
    const up = this.#last;
    const restBeat = beatMs(baseline.responseMs);
    const followUpMs = Math.max(restBeat, Math.min(FOLLOW_UP_BEATS * restBeat, baseline.occupyingMs));
    lead ??= yield* this.#hold({ ...setpoint.step, cohorts }, up.now + followUpMs);
    if (lead || !down.busy) return lead;

    const after = this.#last;
    const result = probe.result([before, down, up, after], baseline.noise(beat / restBeat), baseline.noise().typical);
    if (!result) return undefined;
    this.#width += result.thrashed ? (1 / 2 - this.#width) / 2 : (1 - this.#width) / 16;
    return setpoint.weigh(result, { ...appointment, centre, swing, canGrow }, after);
  }

  #fixLicence(): void {
    if (this.#keepsLicence || this.setpoint.moved || this.#baseline.beats > SETTLING_BEATS) return;
    this.#licence.restart(this.#baseline.level.typical, this.#knee === 'soft');
  }
}
