import type { Evidence, LawSettings } from '../law.ts';
import { Baseline } from './baseline.ts';
import { comparison, crowding, KNEE, ROOM, slopes } from './crowding.ts';
import type { Finding, Lead } from './search.ts';
import type { Plan, Step } from './step.ts';
import { type Appointment, beatMs, nextProbe } from './timetable.ts';
import { Tolerance } from './tolerance.ts';
import { Trim } from './trim.ts';
import { type Reading, Window } from './window.ts';

const SWING = 0.7;
const SWING_POWER = 0.35;
const LONG_SWING = 1;
const MARGIN = 0.2;
const CLIP = 2;
const AFRESH = 1;
const AGAIN = 0.8;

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
    this.#trim = new Trim();
    this.#roomyUpTo = -Infinity;
    this.#last = yield this.#hold();
    this.#baseline.restart(this.#last);
    this.#settledAt = this.#baseline.level;
    if (!keepTolerance) this.#tolerance.restart(this.#baseline.level, knee === 'soft');
    for (;;) {
      const probe = nextProbe(this.#last.now, this.#settings.wall(), this.#baseline.latencyMs);
      const lead = (yield* this.#rest(probe.pivot - probe.beatMs)) ?? (yield* this.#probe(probe));
      if (lead) return lead;
    }
  }

  #clamp(limit: number): number {
    return Math.max(this.#settings.min, Math.min(this.#settings.max, limit));
  }

  #hold(): Step {
    return { limit: Math.round(this.limit), reason: this.#reason, evidence: this.#evidence };
  }

  *#rest(until: number, cohorts?: readonly Window[]): Plan<Lead | undefined> {
    const baseline = this.#baseline;
    do {
      const before = this.#last;
      const beat = beatMs(baseline.latencyMs);
      this.#last = yield {
        ...this.#hold(),
        cohorts,
        until: until - before.now < 1.5 * beat ? until : before.now + beat,
      };
      if (!this.#last.busy) continue;
      if (!this.#proven && this.#last.full) {
        return { from: this.#last, factor: 2, reason: 'Work is waiting, so a higher limit is being tried.' };
      }
      if (!baseline.isSurprising(this.#last)) {
        baseline.add(before, this.#last);
        continue;
      }
      const from = (this.#last = yield this.#hold());
      if (!from.busy || !baseline.isSurprising(from)) continue;
      const rise = Math.exp(from.typical.value - baseline.level);
      const evidence = { latencyMs: from.latencyMs, usualLatencyMs: baseline.latencyMs };
      return rise > 1
        ? { from, factor: 1 / Math.max(2, rise), reason: 'Latency rose, so a lower limit is being tried.', evidence }
        : { from, factor: 2, reason: 'Latency fell, so a higher limit is being tried.', evidence };
    } while (this.#last.now < until);
    return undefined;
  }

  *#probe({ pivot, beatMs: beat, long, shared }: Appointment): Plan<Lead | undefined> {
    const [centre, baseline, tolerance] = [this.#last, this.#baseline, this.#tolerance];
    const canGrow = centre.full && this.limit < this.#settings.max;
    if (!centre.busy || centre.now > pivot - beat / 2 || (!canGrow && baseline.level < this.#roomyUpTo))
      return undefined;

    const base = centre.full ? this.limit : Math.min(this.limit, centre.limit);
    const swing = SWING * base ** -SWING_POWER * (long ? LONG_SWING : 1);
    const margin = beat * MARGIN;
    const tail = Math.max(margin, Math.min(2 * margin, baseline.latencyMs));
    const cohorts = [
      new Window(pivot - beat + margin, pivot - tail),
      new Window(pivot + margin, pivot + beat - tail),
    ] as const;
    const lower = this.#clamp(Math.round(base * Math.exp(-swing)));
    const higher = this.#clamp(Math.round(canGrow ? base * Math.exp(swing) : this.limit));
    const down = yield { limit: lower, reason: 'Probing a lower limit.', until: pivot, cohorts };
    const up = yield { limit: higher, reason: 'Probing a higher limit.', until: pivot + beat, cohorts };
    this.#last = up;
    const restBeat = beatMs(baseline.latencyMs);
    for (let beats = 0, seen = -1; beats < 3 && seen < cohorts[1].calls; beats++) {
      seen = cohorts[1].calls;
      const lead = yield* this.#rest(this.#last.now + restBeat, cohorts);
      if (lead) return lead;
    }
    if (cohorts.some(({ calls }) => calls < 2) || !down.busy || (!up.busy && !canGrow)) return undefined;
    const low = { ...cohorts[0].read(down.now, down.limit), inFlight: down.inFlight };
    const high = { ...cohorts[1].read(up.now, up.limit), inFlight: up.inFlight };
    const noise = baseline.noise(beat / restBeat);
    let found = slopes(low, high, noise);
    if (!found) return undefined;
    const middle = (centre.typical.value + this.#last.typical.value) / 2;
    const excess =
      high.typical.value -
      middle -
      Math.log(high.limit / centre.limit) -
      CLIP * Math.sqrt(Math.max(baseline.noise(1).typical, 2 * high.typical.variance));
    if (excess > 0)
      found = {
        ...found,
        typical: { ...found.typical, value: found.typical.value - excess / Math.log(high.limit / low.limit) },
      };
    if (!shared && crowding(found).value - crowding(found).error < KNEE) return undefined;

    const verdict = this.#trim.weigh(found, long && beat > restBeat && !!AFRESH);
    if (!verdict) return undefined;
    const { value, error } = verdict;
    const { level } = baseline;
    if (value < KNEE && !canGrow) {
      this.#roomyUpTo = level + 0.1;
      return undefined;
    }
    if (value < KNEE && !long && level > tolerance.level) return undefined;
    const evidence = comparison(low, high, value);
    if (
      value + 2 * error < ROOM &&
      level < tolerance.level &&
      (this.#trim.moved > AGAIN * swing || level < this.#settledAt - 0.05)
    ) {
      const reason = 'A probe found room to spare, so a higher limit is being tried.';
      return { from: this.#last, factor: 2, reason, evidence, tolerated: tolerance.level };
    }
    const move = this.#trim.move(verdict, swing, long);
    if (move > 0 && level > tolerance.level && !tolerance.raise(level, base, value, move)) return undefined;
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
