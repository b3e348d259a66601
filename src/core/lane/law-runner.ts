import type { Advice, Law, Learned, Outcome } from '../../laws/law.ts';
import { messageOf } from '../../support/errors.ts';
import { clamp } from '../../support/numbers.ts';
import { checkValue, withMethods } from '../../support/option-checks.ts';
import type { LaneView } from '../gates/gate.ts';
import type { SharedGate } from '../gates/shared-gate.ts';
import { MeanInFlight } from './mean-in-flight.ts';
import type { LaneSettings } from './options.ts';
import type { Slot } from './slot.ts';

const STARTING = 'Starting from the given concurrency, with nothing learned yet.';

/** The lane, as its law sees it. */
interface LawOwner extends LaneView {
  readonly settings: LaneSettings;
  readonly feeder: LaneView['feeder'] & { readonly roundTripMs?: number };
  readonly gates: LaneView['gates'] & { readonly shared: SharedGate | undefined };
}

/** All that passes between a lane and its law. It holds advice within the user's range, and survives a faulty law. */
export class LawRunner {
  advice: Advice;
  target: number;
  #law: Law;
  #hasSucceeded = false;
  readonly #lane: LawOwner;
  readonly #meanInFlight: MeanInFlight | undefined;

  constructor(lane: LawOwner) {
    this.#lane = lane;
    this.#meanInFlight = lane.feeder.fetches ? new MeanInFlight() : undefined;
    this.target = lane.settings.concurrency;
    this.advice = { limit: this.target, reason: STARTING };
    this.#law = this.#create(this.target);
    checkValue("The law function's result", this.#law, withMethods('an object with a record method', 'record'));
    this.#accept(this.#law.first);
  }

  /** The limit that the law believes in, which a probe leaves as it is. */
  get settled(): number {
    return this.#inRange(this.advice.settled ?? this.target);
  }

  /** Like `ending`, it comes before the lane's count changes. */
  starting(slot: Slot, now: number): void {
    slot.inFlightAtStart = this.#lane.inFlight + 1;
    slot.replacedSuccess = this.#hasSucceeded;
    this.#hasSucceeded = false;
    if (this.#meanInFlight !== undefined) slot.areaAtStartMs = this.#meanInFlight.advance(this.#lane.inFlight, now);
  }

  ending(now: number): void {
    this.#meanInFlight?.advance(this.#lane.inFlight, now);
  }

  /** Like `pulse`, it returns true if there is new advice. */
  record(slot: Slot, outcome: Exclude<Outcome, 'ignore'>, retryAfterMs: number, now: number): boolean {
    const lane = this.#lane;
    const inFlight = this.#meanInFlight?.during(slot, lane.inFlight, now) ?? lane.inFlight;
    // Brief jobs that came together wait for each other, which looks like crowding. But with fewer, each only waits for its poll.
    const latencyMs = Math.max(now - slot.startedAt, (outcome === 'success' && lane.feeder.roundTripMs) || 0);
    const { serial: ordinal, inFlightAtStart, replacedSuccess, size } = slot;
    const { limit } = lane;
    const heldBy = lane.heldBy(now);
    const sample = {
      now,
      inFlight,
      limit,
      heldBy,
      latencyMs,
      outcome,
      retryAfterMs,
      size,
      ordinal,
      inFlightAtStart,
      replacedSuccess,
    };
    this.#hasSucceeded = outcome === 'success';
    try {
      return this.#accept(this.#law.record(sample));
    } catch (error) {
      return this.#fault(error);
    }
  }

  pulse(now: number): boolean {
    const lane = this.#lane;
    const { inFlight, limit } = lane;
    const pulse = { now, inFlight, limit, heldBy: lane.heldBy(now), oldestMs: lane.oldestMs(now) };
    try {
      return this.#accept(this.#law.pulse?.(pulse));
    } catch (error) {
      return this.#fault(error);
    }
  }

  learned(): Learned | undefined {
    try {
      return this.#law.learned?.();
    } catch (error) {
      return void this.#fault(error);
    }
  }

  /** Forgets what was learned, and starts again from `start`, with what an earlier law knew if that is given. */
  restart(start: number, reason: string, learned?: Learned): void {
    this.#accept({ limit: start, reason });
    try {
      this.#law = this.#create(this.target, learned);
      this.#accept(this.#law.first);
    } catch (error) {
      this.#fault(error);
    }
  }

  #create(start: number, learned?: Learned): Law {
    const { settings, clock, random } = this.#lane;
    const { law, min, max, mode } = settings;
    const wall = (): number => clock.wall();
    const runningSince = (time: number): number => this.#lane.runningSince(time);
    const create = (mode === 'enforce' && this.#lane.gates.shared?.law) || law;
    return create({ start, min, max, observing: mode === 'observe', wall, random, runningSince, learned });
  }

  #accept(advice: Advice | undefined): boolean {
    if (!advice) return false;
    const { limit, perSecond = Infinity } = advice;
    if (typeof limit !== 'number' || Number.isNaN(limit)) throw new TypeError(`it advised a limit of ${limit}`);
    if (!(perSecond > 0)) throw new TypeError(`it advised ${perSecond} starts a second`);
    this.advice = advice;
    this.target = this.#inRange(limit);
    return true;
  }

  #inRange(limit: number): number {
    return clamp(Math.floor(limit), this.#lane.settings.min, this.#lane.settings.max);
  }

  #fault(error: unknown): false {
    this.#lane.reportFault('law', messageOf(error));
    return false;
  }
}
