// One challenger against the incumbent, in turns. It measures crowding: the share of the added concurrency that turned
// into cost. At 0 the downstream has room, at 1 it is full, and over 1 it thrashes.
import { clamp } from '../../support/numbers.ts';
import { TUNING } from './constants.ts';
import type { Noise } from './noise.ts';
import { type Cost, combine, type Reading, riseOf } from './reading.ts';

export interface Finding {
  readonly crowding: number;
  readonly error: number;
  /** The logarithm of the higher load over the lower. */
  readonly span: number;
}

const widen = (cost: Cost, by: number): Cost => ({ ...cost, variance: cost.variance + by });

export class Trial {
  readonly incumbent: number;
  readonly challenger: number;
  readonly isUp: boolean;
  readonly low: number;
  readonly high: number;
  /** By turns, the incumbent's first. */
  readonly readings: Reading[] = [];

  constructor(incumbent: number, challenger: number) {
    this.incumbent = incumbent;
    this.challenger = challenger;
    this.isUp = challenger > incumbent;
    this.low = Math.min(incumbent, challenger);
    this.high = Math.max(incumbent, challenger);
  }

  /** For the next block. */
  get limit(): number {
    return this.readings.length % 2 === 0 ? this.incumbent : this.challenger;
  }

  /** It has one block of each, so nothing has cancelled drift yet. */
  get isPair(): boolean {
    return this.readings.length === 2;
  }

  /** Side 0 is the incumbent. */
  meanOf(side: 0 | 1): Cost {
    const some = this.readings.filter((_, i) => i % 2 === side);
    return combine(
      some,
      some.map(() => 1 / some.length),
    );
  }

  find(noise: Noise): Finding {
    const contrasts = this.#contrasts(noise);
    const count = contrasts.length;
    const weight = contrasts.reduce((sum, { variance }) => sum + 1 / variance, 0);
    const pooled = combine(
      contrasts,
      contrasts.map(({ variance }) => 1 / variance / weight),
    );
    const scatter = contrasts.reduce((sum, each) => sum + (each.cost - pooled.cost) ** 2 / each.variance, 0) / weight;
    const sign = this.isUp ? 1 : -1;
    // A higher limit that there is too little work to fill does no harm.
    const span = Math.max(sign * pooled.load, Math.log(this.high / this.low) / 2);
    const { rise, error } = riseOf(pooled, span);
    const crowding = (sign * rise) / span;
    // Neighbouring contrasts share blocks, so they are not independent.
    const overlap = Math.sqrt((8 * count) / (3 * count + 5));
    const sampled = (overlap * Math.max(error, Math.sqrt(scatter / Math.max(1, count - 1)))) / span;
    // More load does not make calls cheaper, and seldom much dearer than it adds. Such a result is a change in the tasks.
    const odd = Math.max(0, -crowding, this.isPair && !this.isUp ? crowding - 1 - TUNING.roomy : 0);
    return { crowding, error: Math.hypot(sampled, 1.5 * odd), span };
  }

  /** Whether the challenger has won, or nothing while the trial should go on. `start` is the user's number. */
  verdict({ crowding, error, span }: Finding, start: number): boolean | undefined {
    const { isUp, isPair } = this;
    // When in doubt, the user's number is right. So a move toward it needs little proof.
    const isBelow = this.low * this.high < start ** 2;
    const isHomeward = !isPair && isUp === isBelow;
    // Small losses of throughput add up, so the further below that number, the less a step may lose.
    const full = 1 - (1 - TUNING.wastes) / clamp(Math.log2(start / this.low), 1, TUNING.mostHalvings);
    // Over a long stride down, the lower limit may be below the knee though the higher is far above it.
    const wastes = isHomeward ? TUNING.homeWastes : Math.min(full, ((full / TUNING.wastes) * 0.9 * Math.LN2) / span);
    const lead =
      (isUp ? (isHomeward ? full : isBelow ? TUNING.wastes : TUNING.pays) - crowding : crowding - wastes) / error;
    const proof = (isUp ? 1 - crowding : crowding - TUNING.roomy) / error - (isPair ? 0.5 : 0);
    const wanted = isHomeward ? TUNING.homeErrors : isUp ? TUNING.upErrors : TUNING.downErrors;
    if (lead > (isUp && !isHomeward ? 0.5 : 0) && proof > wanted) return true;
    // A block at too high a limit costs more than one at too low, so a lower challenger gets more benefit of the doubt.
    const benefit = isUp ? (isPair ? 0.3 : 0) : isPair ? 1.3 : 0.3;
    const isHopeless = this.readings.length >= TUNING.mostBlocks || (!isPair && error > TUNING.pays);
    return lead < -benefit || isHopeless ? false : undefined;
  }

  /** By Little's law, the least concurrency that gives the throughput of the higher limit, and some to spare. */
  enough(crowding: number): number {
    return Math.round(TUNING.margin * this.low * (this.high / this.low) ** clamp(1 - crowding, 0, 1));
  }

  /** The challenger less the incumbent: each block against the two around it, which cancels a steady drift. */
  #contrasts({ drift, usualDrift }: Noise): Cost[] {
    const { readings } = this;
    if (this.isPair) return [widen(combine(readings, [-1, 1]), Math.max(drift, usualDrift))];
    return readings.slice(2).map((after, i) => {
      const [before, sign] = [readings[i]!, i % 2 === 0 ? 1 : -1];
      const contrast = combine([before, readings[i + 1]!, after], [-sign / 2, sign, -sign / 2]);
      // If the outer two disagree, something else has changed, and this contrast counts for less.
      const unsteady = Math.max(0, (after.cost - before.cost) ** 2 - (after.variance + before.variance) / 2);
      return widen(contrast, TUNING.unsteadyShare * (unsteady + usualDrift));
    });
  }
}
