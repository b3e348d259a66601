import type { Reading, Views } from './window.ts';

/** A shift in latency is a surprise past the first factor if noise does not explain it, and past the second anyway. */
const SURPRISE = 1.9;
const SHOCK = 2.6;
const SIGMAS = 4;
/** Beats over which levels are averaged, and figures that must hold still. */
const FEW_BEATS = 4;
const MANY_BEATS = 16;
/** One pair of beats counts for at most this many times the noise so far, so that a real shift is not taken for noise. */
const OUTLIER = 6;

/** A spread of calls over the first figure that falls by the second factor. */
const VARIED = 0.3;
const ALIKE = 8;

const spreadOf = ({ typical, calls }: Reading): number => Math.sqrt(typical.variance * calls);

const eachView = (figure: (view: keyof Views<number>) => number): Views<number> => ({
  mean: figure('mean'),
  typical: figure('typical'),
});

/** What latency does between probes. */
export class Baseline {
  /** Latency, as logarithms. */
  level = eachView(() => 0);
  latencyMs = 0;
  occupyingMs = 0;
  /** Since the last restart. */
  beats = 0;
  #noise = eachView(() => 0);
  #pairs = 0;
  /** The standard deviation of one call's log latency. */
  #spread = 0;

  /** How long a change of limit takes to show: a latency, or longer where a few slow calls hold most slots. */
  get responseMs(): number {
    return Math.max(this.latencyMs, this.occupyingMs / 3);
  }

  /** Starts over after a search. The noise belongs to the workload, and is kept. */
  restart(reading: Reading): void {
    this.beats = 0;
    this.#average(reading);
  }

  /** Two beats in a row at one limit are a probe without a change: they show what a probe finds by chance. */
  add(before: Reading, reading: Reading): void {
    this.#average(reading);
    if (before.limit !== reading.limit) return;
    const pairs = Math.min(MANY_BEATS, ++this.#pairs);
    this.#noise = eachView((view) => {
      const [noise, a, b] = [this.#noise[view], before[view], reading[view]];
      const square = Math.min((a.value - b.value) ** 2, OUTLIER * Math.max(noise, a.variance + b.variance));
      return noise + (square - noise) / pairs;
    });
  }

  /** Expects the change in latency that a move of the limit should cause. */
  shift(by: number): void {
    this.level = eachView((view) => this.level[view] + by);
  }

  /** The variance of the difference between two readings of this many beats each. */
  noise(beats = 1): Views<number> {
    return eachView((view) => this.#noise[view] / beats);
  }

  /** Calls that used to vary widely are now all alike: it is other work, even if it takes as long. */
  isOtherWork(reading: Reading): boolean {
    return this.#spread > VARIED && reading.calls >= 16 && spreadOf(reading) < this.#spread / ALIKE;
  }

  /** `allowance` is the shift that a probe under way may be causing. */
  isSurprising({ mean, typical }: Reading, allowance = 0): boolean {
    const chance = SIGMAS * Math.sqrt(Math.max(this.#noise.typical, typical.variance));
    const bar = allowance + Math.max(Math.log(SURPRISE), Math.min(chance, Math.log(SHOCK)));
    const shift = typical.value - this.level.typical;
    return Math.abs(shift) > bar && (mean.value - this.level.mean) / shift > 1 / 3;
  }

  #average(reading: Reading): void {
    const [few, many] = [Math.min(FEW_BEATS, ++this.beats), Math.min(MANY_BEATS, this.beats)];
    this.level = eachView((view) => this.level[view] + (reading[view].value - this.level[view]) / few);
    this.latencyMs += (reading.latencyMs - this.latencyMs) / Math.min(2 * FEW_BEATS, many);
    this.#spread += (spreadOf(reading) - this.#spread) / many;
    this.occupyingMs += (reading.occupyingMs - this.occupyingMs) / many;
  }
}
