import type { Reading, Views } from './window.ts';

/** A smaller shift is left to the probes. The rest of a fleet can cause one by its own trials. */
const SURPRISE = 1.9;
const SIGMAS = 4;
/** Beats over which the latency, and its noise, are averaged. */
const LEVEL_BEATS = 4;
const YOUNG = 6;
const SLOW_PART = 3;
const SLOW_BEATS = 8;
const NOISE_BEATS = 20;

/** What latency usually does between probes. */
export class Baseline {
  /** The typical latency, as a logarithm. */
  level = 0;
  latencyMs = 0;
  slowMs = 0;
  #beats = 0;
  #noise: Views<number> = { mean: 0, typical: 0 };
  #pairs = 0;

  get scaleMs(): number {
    return Math.max(this.latencyMs, this.slowMs / SLOW_PART);
  }

  get young(): boolean {
    return this.#beats < YOUNG;
  }

  /** Starts over at a new limit. The noise belongs to the workload, and is kept. */
  restart({ typical, latencyMs, slowMs }: Reading): void {
    this.level = typical.value;
    this.latencyMs = latencyMs;
    this.slowMs = slowMs;
    this.#beats = 1;
  }

  /** Two beats in a row at one limit are a probe without a change: they show what a probe finds by chance. */
  add(before: Reading, reading: Reading): void {
    this.level += (reading.typical.value - this.level) / LEVEL_BEATS;
    this.latencyMs += (reading.latencyMs - this.latencyMs) / Math.min(SLOW_BEATS, ++this.#beats);
    this.slowMs += (reading.slowMs - this.slowMs) / Math.min(NOISE_BEATS, this.#beats);
    if (before.limit !== reading.limit) return;
    const weight = 1 / Math.min(NOISE_BEATS, ++this.#pairs);
    const blend = (view: keyof Views<unknown>): number =>
      (1 - weight) * this.#noise[view] + weight * (reading[view].value - before[view].value) ** 2;
    this.#noise = { mean: blend('mean'), typical: blend('typical') };
  }

  /** The variance of the difference between two readings of this many beats each. */
  noise(beats: number): Views<number> {
    return { mean: this.#noise.mean / beats, typical: this.#noise.typical / beats };
  }

  isSurprising({ typical }: Reading, offset: number): boolean {
    const chance = SIGMAS * Math.sqrt(Math.max(this.#noise.typical, typical.variance));
    return Math.abs(typical.value - this.level) > offset + Math.max(Math.log(SURPRISE), chance);
  }
}
