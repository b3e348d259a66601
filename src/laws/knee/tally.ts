// A block's calls, summed so that they give its cost with an error. Latency is taken for each unit of size.
import { Block } from '../block.ts';
import type { Sample } from '../law.ts';
import { TUNING } from './constants.ts';
import type { Noise } from './noise.ts';
import type { Cost } from './reading.ts';

/** A latency of 0 has no logarithm, and clocks that tick in whole steps do report it. */
export const SHORTEST_MS = 0.001;
/** Calls over which the usual size is taken. Every call counts as a little larger, since even an empty one takes time. */
const SIZE_CALLS = 16;
/** Calls that weigh as much as all that was known of the noise. */
const NOISE_CALLS = 30;

function sizeOf({ size }: Sample, noise: Noise): number {
  if (size) noise.size += (size - noise.size) / (noise.size > 0 ? SIZE_CALLS : 1);
  return noise.size > 0 ? (size ?? noise.size) + noise.size / SIZE_CALLS : 1;
}

export class Tally extends Block {
  /** Failures, each weighted by how much of a call's time it wasted. */
  #lost = 0;
  #weight = 0;
  #load = 0;
  /** Weighted sums over successes: `w` is size, `t` is latency, and `y` the logarithm of the second over the first. */
  #w = 0;
  #ww = 0;
  #t = 0;
  #tt = 0;
  #tw = 0;
  #y = 0;
  #yy = 0;

  get load(): number {
    return this.#load / this.#weight;
  }

  /** NaN before a success. */
  get meanMs(): number {
    return this.successMs / this.successes;
  }

  /** A call that started in a lane that was far from full, as after a lull, says little about the limit. */
  count(sample: Sample, load: number, limit: number, noise: Noise): void {
    const weight = Math.min(1, load / limit) ** TUNING.fullness;
    this.add(sample);
    this.#weight += weight;
    this.#load += weight * load;
    if (sample.outcome === 'success') this.#sum(sample.latencyMs, sizeOf(sample, noise), weight, 1);
    else this.#lost += Math.min(1, Math.sqrt(sample.latencyMs / (noise.latencyMs || this.meanMs))) || 0;
  }

  /** The least that the cost will be, if the calls that still run succeed. NaN before a success. */
  leastCost(running: number): number {
    return this.#y / this.#w + this.#failureCost(running);
  }

  /** The variance that failures add to the cost, times the number of successes. */
  failureSpread(running: number): number {
    const share = this.#lost / (this.successes + running + 0.5 + this.#lost);
    const each = this.#lost / (this.calls - this.successes) || 0;
    return TUNING.failurePower ** 2 * share * (each * (1 - share) + share);
  }

  /** The calls that still run count as successes of `runningMs`. It also adds to what `noise` knows, so call it once. */
  read(noise: Noise, running: number, runningMs: number): Cost {
    const failureSpread = this.failureSpread(running);
    const weight = this.#weight / this.calls;
    // A call that still runs is likely to be a large one.
    const size = noise.size > 0 ? this.#ww / this.#w / weight || noise.size : 1;
    this.#sum(runningMs, size, weight, this.successes > 0 ? running : Math.max(1, running));

    const [unitMs, typical] = [this.#t / this.#w, this.#y / this.#w];
    const n = this.#w ** 2 / this.#ww;
    const unbiased = n / Math.max(1, n - 1);
    const spread = unbiased * Math.max(0, this.#yy / this.#w - typical ** 2);
    const squares = Math.max(0, this.#tt - 2 * unitMs * this.#tw + unitMs ** 2 * this.#ww);
    const meanSpread = (unbiased * n * squares) / this.#t ** 2;
    const news = noise.latencyMs > 0 ? n / (n + NOISE_CALLS) : 1;
    noise.spread += news * (spread - noise.spread);
    noise.meanSpread += news * (meanSpread - noise.meanSpread);
    noise.failureSpread += news * (failureSpread - noise.failureSpread);
    noise.latencyMs += news * ((this.meanMs || runningMs) - noise.latencyMs);

    const [ofTypical, ofMean] = [Math.max(spread, noise.spread) / n, Math.max(meanSpread, noise.meanSpread) / n];
    const ofFailures = Math.max(failureSpread, noise.failureSpread) / (this.successes + running + 0.5);
    return {
      load: Math.log(this.load),
      cost: typical + this.#failureCost(running),
      // Where some calls take next to no time, as cache hits do, the mean is the steadier of the two.
      variance: Math.min(ofTypical, 2 * ofMean) + ofFailures + TUNING.leastError ** 2,
      skew: Math.log(unitMs) - typical,
      skewVariance: Math.max(0, ofMean - ofTypical),
    };
  }

  #failureCost(running: number): number {
    return TUNING.failurePower * Math.log(1 + this.#lost / (this.successes + running + 0.5));
  }

  #sum(latencyMs: number, size: number, weight: number, times: number): void {
    const [t, w] = [weight * Math.max(SHORTEST_MS, latencyMs), weight * size];
    const y = Math.log(t / w);
    this.#w += times * w;
    this.#ww += times * w * w;
    this.#t += times * t;
    this.#tt += times * t * t;
    this.#tw += times * t * w;
    this.#y += times * w * y;
    this.#yy += times * w * y * y;
  }
}
