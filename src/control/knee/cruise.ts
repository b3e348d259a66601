import type { Evidence, LawSettings } from '../law.ts';
import { Baseline } from './baseline.ts';
import { comparison, crowding, KNEE, ROOM } from './crowding.ts';
import { Probe, type Result } from './probe.ts';
import type { Finding, Lead } from './search.ts';
import type { Plan, Step } from './step.ts';
import { type Appointment, beatMs, nextProbe } from './timetable.ts';
import { Tolerance } from './tolerance.ts';
import { Trim } from './trim.ts';
import type { Reading } from './window.ts';

const SWING = 0.7;
const SWING_POWER = 0.35;
const WIDEST = 0.4;
const LONG_SWING = 1;
const AGAIN = 0.8;
const SURE = 1;
const AUDIT = 1.35;
const NARROW = 0.5;
const FOLLOW = 1;

/** Holds the limit that a search found, and trims it by probes, until something calls for a new search. */
export class Cruise {
  limit = 0;
  readonly #settings: LawSettings;
  readonly #baseline = new Baseline();
  readonly #tolerance = new Tolerance();
  #trim = new Trim();
  #reason = '';
  #evidence: Evidence | undefined;
  #last!: Reading;
  #proven = false;
  #width = 1;
  #fresh = false;
  #soft = false;
  #anchor = { limit: Infinity, level: 0 };
  /** The level of latency when the limit last moved. */
  #settledAt = 0;
  /** The level at which a probe found room that could not be used; no probe is needed until latency passes it. */
  #roomyUpTo = -Infinity;

  constructor(settings: LawSettings) {
    this.#settings = settings;
  }

  *run({ limit, knee }: Finding, keepTolerance: boolean): Plan<Lead> {
    this.limit = this.#clamp(limit);
    this.#proven = knee !== 'unknown';
    this.#reason = this.#proven
      ? 'This is near the knee: more concurrency would add latency, not throughput.'
      : 'No knee has been met so far.';
    this.#evidence = undefined;
    this.#fresh = !keepTolerance;
    this.#soft = knee === 'soft';
    this.#anchor = { limit: Infinity, level: 0 };
    this.#trim = new Trim();
    this.#roomyUpTo = -Infinity;
    this.#last = yield this.#hold();
    this.#baseline.restart(this.#last);
    this.#settledAt = this.#baseline.level;
    if (!keepTolerance) this.#tolerance.restart(this.#baseline.level, knee === 'soft');
    for (;;) {
      const probe = nextProbe(this.#last.now, this.#settings.wall(), this.#baseline.scaleMs);
      const lead = (yield* this.#keep(this.#hold(), probe.pivot - probe.beatMs)) ?? (yield* this.#probe(probe));
      if (lead) return lead;
    }
  }

  #clamp(limit: number): number {
    return Math.max(this.#settings.min, Math.min(this.#settings.max, limit));
  }

  #hold(): Step {
    return { limit: Math.round(this.limit), reason: this.#reason, evidence: this.#evidence };
  }

  *#keep(step: Step, until: number): Plan<Lead | undefined> {
    const baseline = this.#baseline;
    const offset = Math.abs(Math.log(step.limit / Math.round(this.limit)));
    do {
      const before = this.#last;
      const beat = beatMs(baseline.scaleMs);
      this.#last = yield { ...step, until: until - before.now < 1.5 * beat ? until : before.now + beat };
      if (!this.#last.busy) continue;
      if (!this.#proven && this.#last.full && offset === 0) {
        return { from: this.#last, factor: 2, reason: 'Work is waiting, so a higher limit is being tried.' };
      }
      if (!baseline.isSurprising(this.#last, offset)) {
        if (offset === 0) baseline.add(before, this.#last);
        if (this.#fresh && baseline.young && this.#trim.moved === 0)
          this.#tolerance.restart(baseline.level, this.#soft);
        continue;
      }
      const from = (this.#last = yield this.#hold());
      if (!from.busy || !baseline.isSurprising(from, 0)) continue;
      const rise = Math.exp(from.typical.value - baseline.level);
      const evidence = { latencyMs: from.latencyMs, usualLatencyMs: baseline.latencyMs };
      return rise > 1
        ? { from, factor: 1 / Math.max(2, rise), reason: 'Latency rose, so a lower limit is being tried.', evidence }
        : { from, factor: 2, reason: 'Latency fell, so a higher limit is being tried.', evidence };
    } while (this.#last.now < until);
    return undefined;
  }

  *#probe(appointment: Appointment): Plan<Lead | undefined> {
    const { pivot, beatMs: beat, long } = appointment;
    const [centre, baseline] = [this.#last, this.#baseline];
    const canGrow = centre.full && this.limit < this.#settings.max;
    if (!centre.busy || centre.now > pivot - beat / 2 || (!canGrow && baseline.level < this.#roomyUpTo))
      return undefined;

    const grown = Math.log(this.limit / this.#anchor.limit);
    const slowed = baseline.level - this.#anchor.level;
    if (grown > Math.log(AUDIT) && slowed - Math.sqrt(baseline.noise(1).typical) / 2 > KNEE * grown) {
      const back = grown - 0.1;
      this.limit *= Math.exp(-back);
      baseline.level -= Math.min(slowed, back);
      this.#anchor = { limit: Infinity, level: 0 };
      this.#trim = new Trim();
      this.#trim.moved = -1e-9;
      this.#reason = 'Growth did not pay.';
      return undefined;
    }
    if (grown <= 0 || (grown > Math.log(AUDIT) && slowed < 0.7 * grown))
      this.#anchor = { limit: this.limit, level: baseline.level };

    const base = centre.full ? this.limit : Math.min(this.limit, centre.limit);
    const swing = Math.min(WIDEST, SWING * base ** -SWING_POWER) * (long ? LONG_SWING : 1) * this.#width;
    const lower = this.#clamp(Math.round(Math.min(base - 1, base * Math.exp(-swing))));
    const higher = this.#clamp(Math.round(canGrow ? Math.max(base + 1, base * Math.exp(swing)) : this.limit));
    const probe = new Probe(appointment, baseline.latencyMs);
    const { cohorts } = probe;
    let lead = yield* this.#keep({ limit: lower, reason: 'Probing a lower limit.', cohorts }, pivot);
    const down = this.#last;
    lead ??= yield* this.#keep({ limit: higher, reason: 'Probing a higher limit.', cohorts }, pivot + beat);
    const up = this.#last;
    const restBeat = beatMs(baseline.scaleMs);
    lead ??= yield* this.#keep(
      { ...this.#hold(), cohorts },
      up.now + Math.max(restBeat, Math.min(3.5 * restBeat, FOLLOW * baseline.slowMs)),
    );
    if (lead || !down.busy) return lead;
    const rest = {
      ...centre,
      typical: { value: (centre.typical.value + this.#last.typical.value) / 2, variance: centre.typical.variance / 2 },
    };
    const result = probe.result(down, rest, up, baseline.noise(beat / restBeat), baseline.noise(1).typical);
    return result && this.#decide(result, appointment, base, swing, canGrow, beat > 1.5 * restBeat);
  }

  #decide(
    { low, high, found, steep }: Result,
    { long, shared }: Appointment,
    base: number,
    swing: number,
    canGrow: boolean,
    extra: boolean,
  ): Lead | undefined {
    const [baseline, tolerance] = [this.#baseline, this.#tolerance];
    this.#width += ((steep ? NARROW : 1) - this.#width) / (steep ? 2 : 16);
    const seen = crowding(found);
    if (!shared && seen.value - seen.error < KNEE) return undefined;
    if (!long && shared) tolerance.noteQuick(seen.value);

    const verdict = this.#trim.weigh(found, extra && !tolerance.trusting);
    if (!verdict) return undefined;
    const { value, error } = verdict;
    const { level } = baseline;
    if (extra && seen.value > KNEE) tolerance.contradict();
    if (value < KNEE && !canGrow) {
      this.#roomyUpTo = level + 0.1;
      return undefined;
    }
    const free = tolerance.trusting || level < tolerance.level;
    if (value < KNEE && !long && !free) return undefined;
    const evidence = comparison(low, high, value);
    if (
      value + SURE * error < ROOM &&
      free &&
      (this.#trim.moved > AGAIN * swing || this.#last.typical.value < this.#settledAt - 0.05)
    ) {
      const reason = 'A probe found room to spare, so a higher limit is being tried.';
      return {
        from: this.#last,
        factor: 2,
        reason,
        evidence,
        tolerated: tolerance.trusting ? undefined : tolerance.level,
      };
    }
    const move = this.#trim.move(verdict, swing, long);
    if (move > 0 && !free && !tolerance.raise(level, base, value, move)) return undefined;
    if (move < 0 && long) tolerance.lower(Math.max(level + move, low.typical.value));
    this.#trim.moved = move;
    this.limit = this.#clamp(base * Math.exp(move));
    baseline.level += move * Math.max(0, Math.min(1, value));
    this.#settledAt = baseline.level;
    this.#evidence = evidence;
    this.#reason =
      move > 0
        ? 'A probe showed that more concurrency gives more throughput.'
        : 'A probe showed that less concurrency loses next to no throughput.';
    return undefined;
  }
}
