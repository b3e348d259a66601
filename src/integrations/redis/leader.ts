// One member at a time runs the law for the whole fleet, on the calls of all, as if they went through one lane.
//
// A law expects its advice to apply at once, but the fleet hears of it a few syncs later. So the law has a clock of its
// own, which stands still until then, and of the calls that start meanwhile it is told only of those that fill new
// slots. A lane starts those at once, and without them the law's first readings would be of the quickest calls alone.
import type { Advice, HeldBy, Law, LawSettings, Learned, Sample } from '../../laws/law.ts';
import { Heap } from '../../support/heap.ts';
import { clamp } from '../../support/numbers.ts';
import type { Batch, Ended, Started } from './call-log.ts';
import { SILENT_MS } from './protocol.ts';

const PULSE_MS = 1000;
/** A pace changes all the time, and only a change by more than this factor is worth stopping the law's clock for. */
const NOTABLE_PACE = 1.2;
/** The law is told of a call this many times at most, however many it stands for. */
const MOST_WEIGHT = 64;

/** What the leader tells the fleet. */
export interface FleetAdvice extends Advice {
  readonly learned?: Learned | undefined;
}

class Reporter {
  wants = 0;
  heldBy: HeldBy = 'demand';
  inFlight = 0;
  heardAt = 0;
  /** Its last event was a success. */
  hasSucceeded = false;
  /** By serial, oldest first. */
  readonly calls = new Map<number, ReportedCall>();
}

interface ReportedCall {
  readonly reporter: Reporter;
  /** On the law's clock. */
  readonly startedAt: number;
  readonly ordinal: number;
  readonly weight: number;
  readonly inFlightAtStart: number;
  readonly replacedSuccess: boolean;
  end?: Pick<Sample, 'latencyMs' | 'outcome' | 'retryAfterMs' | 'size'>;
}

export interface LeaderSettings extends Pick<LawSettings, 'start' | 'min' | 'max' | 'random' | 'learned'> {
  readonly create: (settings: LawSettings) => Law;
  readonly onFault: (error: unknown) => void;
}

export class Leader {
  advice: Advice;
  /** True until the advice has been sent. */
  hasNews = true;
  readonly #settings: LeaderSettings;
  readonly #law: Law | undefined;
  /** Members leave it when they fall silent. */
  readonly #reporters = new Map<string, Reporter>();
  /** What members have reported, by Redis's clock, and the calls that have ended, by the law's. */
  readonly #reports = new Heap<() => void>();
  readonly #ended = new Heap<ReportedCall>();
  /** Oldest first. */
  readonly #running = new Set<ReportedCall>();
  #now: number;
  /** How far the law's clock is behind Redis's, and the time on Redis's from which its advice applies. */
  #behindMs = 0;
  #appliesAt: number;
  /** Until then, the slots that were there before or have been filled since. */
  #filled = 0;
  #surplus = 0;
  #pulsedAt: number;
  /** Members join one by one, so the first successes are the quickest calls, and would set the law's floor too low. */
  #toPassOver: number;
  #ordinal = 0;
  #inFlight = 0;
  #wants = 0;
  readonly #heldBy: Record<HeldBy, number> = { limit: 0, pace: 0, demand: 0, ordering: 0, other: 0 };

  /** Its first limit applies from `reachesAt`, on Redis's clock. Until then, slots are still changing hands. */
  constructor(settings: LeaderSettings, reachesAt: number) {
    const { start, min, max, random, learned } = settings;
    this.#settings = settings;
    this.#toPassOver = start;
    this.#now = this.#appliesAt = this.#pulsedAt = reachesAt;
    this.advice = { limit: start, reason: 'Starting from the given concurrency, or from what was learned before.' };
    const [wall, runningSince] = [(): number => this.#now, (time: number): number => this.#runningSince(time)];
    this.#law = this.#guard(() =>
      settings.create({ start, min, max, observing: false, wall, random, runningSince, learned }),
    );
    this.#ask((law) => law.first, reachesAt);
  }

  /** As JSON, for the fleet. */
  takeNews(): string {
    this.hasNews = false;
    const learned = this.#guard(() => this.#law?.learned?.());
    return JSON.stringify({ ...this.advice, learned } satisfies FleetAdvice);
  }

  /** Times are Redis's. Advice given now will have reached all members at `reachesAt`. */
  hear(batches: readonly string[], heardUntil: number, reachesAt: number): void {
    for (const batch of batches) this.#guard(() => this.#file(batch));
    for (;;) {
      const [report, call] = [this.#reports.top, this.#ended.top];
      const [reportAt, callAt] = [report?.key ?? Infinity, (call?.key ?? Infinity) + this.#behindMs];
      const at = Math.min(reportAt, callAt);
      if (at > heardUntil) break;
      this.#now = Math.max(this.#now, at - this.#behindMs);
      if (reportAt <= callAt) {
        this.#reports.remove(report!);
        report!.item();
      } else {
        this.#ended.remove(call!);
        this.#record(call!.item, reachesAt);
      }
    }
    this.#now = Math.max(this.#now, heardUntil - this.#behindMs);
    for (const [id, reporter] of this.#reporters)
      if (heardUntil - reporter.heardAt > SILENT_MS) this.#forget(id, reporter);
    if (this.#now - this.#pulsedAt >= PULSE_MS) this.#pulse(reachesAt);
  }

  #file(text: string): void {
    const space = text.indexOf(' ');
    const at = Number(text.slice(0, space));
    const { id, spanMs, wants, heldBy, inFlight, events } = JSON.parse(text.slice(space)) as Batch;
    const reporter = this.#reporters.get(id) ?? this.#enrol(id);
    // Redis's clock ticks in whole ms and trips vary, yet a member's events must keep their order.
    let last = Math.max(reporter.heardAt, at - spanMs);
    const file = (time: number, action: () => void): void =>
      void this.#reports.push(action, (last = Math.max(last + 1e-3, time)));
    file(last, () => this.#setLoad(reporter, wants, heldBy));
    for (const event of events) {
      const time = at - event[0];
      file(time, () => (event.length === 4 ? this.#started(reporter, event, time) : this.#end(reporter, event)));
    }
    file(at, () => this.#setInFlight(reporter, inFlight));
    reporter.heardAt = last;
  }

  #enrol(id: string): Reporter {
    const reporter = new Reporter();
    this.#heldBy.demand++;
    this.#reporters.set(id, reporter);
    return reporter;
  }

  #forget(id: string, reporter: Reporter): void {
    this.#setLoad(reporter, 0, 'demand');
    this.#setInFlight(reporter, 0);
    this.#heldBy.demand--;
    this.#reporters.delete(id);
  }

  #setLoad(reporter: Reporter, wants: number, heldBy: HeldBy): void {
    this.#wants += wants - reporter.wants;
    this.#heldBy[reporter.heldBy]--;
    this.#heldBy[heldBy]++;
    [reporter.wants, reporter.heldBy] = [wants, heldBy];
  }

  #setInFlight(reporter: Reporter, inFlight: number): void {
    this.#inFlight += inFlight - reporter.inFlight;
    reporter.inFlight = inFlight;
    // The ends of some calls were lost.
    for (const [serial, call] of reporter.calls) {
      if (reporter.calls.size <= inFlight) break;
      reporter.calls.delete(serial);
      this.#running.delete(call);
    }
  }

  #started(reporter: Reporter, [, serial, inFlight, stands]: Started, at: number): void {
    this.#setInFlight(reporter, inFlight);
    const replacedSuccess = reporter.hasSucceeded;
    reporter.hasSucceeded = false;
    if (!this.#isSeenByLaw(at)) return;
    const weight = Math.min(MOST_WEIGHT, stands);
    const call = {
      reporter,
      startedAt: this.#now,
      ordinal: this.#ordinal + 1,
      weight,
      inFlightAtStart: this.#inFlight,
      replacedSuccess,
    };
    this.#ordinal += weight;
    reporter.calls.set(serial, call);
    this.#running.add(call);
  }

  #isSeenByLaw(at: number): boolean {
    if (at < this.#appliesAt) {
      if (this.#inFlight <= this.#filled) return false;
      this.#filled = this.#inFlight;
      this.#surplus++;
      return true;
    }
    // On the law's clock the new slots have only just been filled, so they cannot start further calls yet.
    if (this.#surplus === 0 || this.#running.size < this.#inFlight) return true;
    this.#surplus--;
    return false;
  }

  #end(reporter: Reporter, [, serial, inFlight, latencyMs, outcome, retryAfterMs, size]: Ended): void {
    const call = reporter.calls.get(serial);
    reporter.calls.delete(serial);
    reporter.hasSucceeded = outcome === 'success';
    this.#setInFlight(reporter, inFlight);
    if (call === undefined) return;
    if (outcome !== 'ignore') call.end = { latencyMs, outcome, retryAfterMs, size };
    this.#ended.push(call, call.startedAt + latencyMs);
  }

  #record(call: ReportedCall, reachesAt: number): void {
    const { reporter, ordinal: first, weight, inFlightAtStart, replacedSuccess, end } = call;
    this.#running.delete(call);
    // Only a success ends an outage, and its trial calls are too far apart to pass any over.
    const mayPassOver = end?.outcome === 'success' && this.advice.boundBy !== 'outage';
    if (end === undefined || (mayPassOver && (this.#toPassOver -= weight) >= 0)) return;
    const load = { now: this.#now, inFlight: this.#inFlight + 1, limit: this.advice.limit };
    const sample = { ...load, heldBy: this.#fleetHeldBy(reporter), ...end, inFlightAtStart, replacedSuccess };
    for (let ordinal = first; ordinal < first + weight; ordinal++)
      this.#ask((law) => law.record({ ...sample, ordinal }), reachesAt);
  }

  #pulse(reachesAt: number): void {
    const now = (this.#pulsedAt = this.#now);
    if (this.#wants === 0) return;
    const oldestMs = now - (this.#running.values().next().value?.startedAt ?? now);
    const load = { now, inFlight: this.#inFlight, limit: this.advice.limit, heldBy: this.#fleetHeldBy(), oldestMs };
    this.#ask((law) => law.pulse?.(load), reachesAt);
  }

  /** Work may wait on a member's share while the fleet has room. A higher limit would help that too. */
  #fleetHeldBy(reporter?: Reporter): HeldBy {
    const { pace, other, ordering, limit } = this.#heldBy;
    if (pace > limit) return 'pace';
    if (this.#wants > this.advice.limit || reporter?.heldBy === 'limit') return 'limit';
    if (pace > 0) return 'pace';
    return other > 0 ? 'other' : ordering > 0 ? 'ordering' : 'demand';
  }

  #runningSince(time: number): number {
    let count = 0;
    for (const { startedAt, weight } of this.#running) {
      if (startedAt > time) break;
      count += weight;
    }
    return count;
  }

  #ask(question: (law: Law) => Advice | undefined, reachesAt: number): void {
    const advice = this.#guard(() => this.#law && question(this.#law));
    if (!advice) return;
    const { min, max, onFault } = this.#settings;
    const { perSecond = Infinity } = advice;
    const inRange = (limit: number): number => clamp(Math.floor(limit), min, max);
    const limit = inRange(advice.limit);
    if (Number.isNaN(limit) || !(perSecond > 0))
      return onFault(`it advised ${advice.limit} at once, ${perSecond} a second`);
    const before = this.advice.perSecond ?? Infinity;
    if (limit !== this.advice.limit || Math.max(perSecond / before, before / perSecond) > NOTABLE_PACE) {
      this.#filled = Math.max(this.advice.limit, this.#inFlight);
      this.#surplus = 0;
      this.#appliesAt = Math.max(this.#appliesAt, reachesAt);
      this.#behindMs = this.#appliesAt - this.#now;
    }
    const pace = perSecond < Infinity ? perSecond : undefined;
    this.advice = { ...advice, limit, settled: inRange(advice.settled ?? limit), perSecond: pace };
    this.hasNews = true;
  }

  #guard<Value>(action: () => Value): Value | undefined {
    try {
      return action();
    } catch (error) {
      this.#settings.onFault(error);
      return undefined;
    }
  }
}
