// What the law knows of failures, as plain data. refusals.ts has the diagram.
import type { Sample } from '../law.ts';
import { firstSpan, type RateSpan } from './accepted-rate.ts';
import { type Alarm, type Failure, quietAlarm } from './alarm.ts';
import { FOREVER } from './constants.ts';
import { type Futility, noFutility } from './futility.ts';
import { noRestraint, type Restraint } from './restraint.ts';

export interface Refusals {
  readonly restraint: Restraint;
  readonly alarm: Alarm;
  futility: Futility;
  /** The successes so far when cuts were given up, until the alarm next rings, and how often that proved wrong. */
  readonly givenUp: { at: number | undefined; mistakes: number };
  span: RateSpan;
  /** When the last cut was made, and the calls accepted since. */
  cutAt: number;
  acceptedSinceCut: number;
  /** The highest rate that was measured since the lane was last `clear`. */
  highestPerSecond: number;
  spell: Spell;
  /** A burst of failures at a safe load. It counts as background once a call has been accepted after it. */
  burst: Failure | undefined;
  /** When the last failed call started. */
  failedAt: number;
  /** When the last failure ended, and about how many other failing calls were in flight as it started. */
  readonly failing: { endedAt: number; calls: number };
  /** How many calls were in flight as each success started, since the last cut. */
  readonly inFlight: { calls: number; mean: number; variance: number };
  successes: number;
  /** The successes since the lane last ran out of work. */
  readonly busy: { since: number; calls: number };
  /** The share of its slots that a full lane's handlers fill. A polled worker's are also taken by polls. */
  fill: number;
}

/** A run of refusals with no call accepted in it. */
export interface Spell {
  readonly since: number;
  /** The rate that was being accepted before it. */
  readonly perSecond: number;
  /** The calls in flight at its first refusal, or 0 if that was no more than usual. */
  readonly inFlight: number;
  /** Cuts after its first. */
  cuts: number;
}

export const noRefusals = (): Refusals => ({
  restraint: noRestraint(),
  alarm: quietAlarm(),
  futility: noFutility(),
  givenUp: { at: undefined, mistakes: 0 },
  span: firstSpan(),
  cutAt: -FOREVER,
  acceptedSinceCut: 0,
  highestPerSecond: 0,
  spell: { since: 0, perSecond: 0, inFlight: 0, cuts: 0 },
  burst: undefined,
  failedAt: 0,
  failing: { endedAt: -FOREVER, calls: 0 },
  inFlight: { calls: 0, mean: 0, variance: 0 },
  successes: 0,
  busy: { since: 0, calls: 0 },
  fill: 1,
});

export const inFlightAtStart = (sample: Sample): number => sample.inFlightAtStart ?? sample.inFlight;

/** True if the call started beside more calls than the accepted ones, by so many standard deviations. */
export function isCrowded({ inFlight: { mean, variance } }: Refusals, sample: Sample, deviations: number): boolean {
  // The third of a call keeps a mean that is nearly whole from counting as less.
  return inFlightAtStart(sample) > Math.max(1, mean + deviations * Math.sqrt(variance)) + 1 / 3;
}
