// Keeps a fleet from flooding its downstream. One instance of ten that steps up gains what the other nine lose, so it
// sees almost no crowding. But cost has risen since it was lowest, which is the mark. So a lane grows past the user's
// number, and stays there, only while cost is near the mark, or while its own steps account for most of the load.
import { clamp } from '../../support/numbers.ts';
import { TUNING } from './constants.ts';
import type { Noise } from './noise.ts';
import { blend, type Cost, type Reading, type Rise, riseFrom } from './reading.ts';
import type { Finding, Trial } from './trial.ts';

/** Blocks that make a mark firm, and that must be plainly above it before it is given up. */
const MARK_BLOCKS = 4;

export class Mark {
  /** Cost follows this lane's own steps up, so its trials can be trusted. */
  isInControl = false;
  #cost: Cost;
  /** The limit from which growth is counted. */
  #limit: number;
  #blocks = 1;
  /** Blocks in a row that were above it. One that is only a little above counts as a small part of a block. */
  #staleBlocks = 0;
  #tail = Infinity;
  /** Others have shown. Below this limit the lane grows one step at a time, so that they grow as fast, and all see it. */
  #waryBelow = 0;
  readonly #start: number;
  readonly #noise: Noise;

  constructor(reading: Reading, start: number, noise: Noise) {
    this.#noise = noise;
    this.#cost = reading;
    this.#limit = reading.limit;
    this.#start = start;
  }

  /** Up to here a lane is no worse than it was told to be, and needs no check. It is whole, so a limit can reach it. */
  get base(): number {
    return Math.max(this.#start, Math.round(this.#limit));
  }

  isWaryAt(limit: number): boolean {
    return limit < this.#waryBelow && !this.isInControl;
  }

  beWary(limit: number): void {
    this.#waryBelow = TUNING.waryFactor * limit;
  }

  /** A lane's first calls are few, and the quickest are seen first. They stay the mark only if plainly cheaper. */
  confirm(second: Reading): void {
    this.#tail = this.#noise.tail;
    const { rise, error } = this.#since(second);
    if (Math.abs(rise) < 2 * error + TUNING.flat) this.#cost = blend(this.#cost, second, 1 / ++this.#blocks);
    else if (rise < 0) this.#set(second, second.limit);
  }

  /** For each later reading at the incumbent limit. Returns true if it is the new mark. */
  see(reading: Reading): boolean {
    const { drift, usualDrift, tail } = this.#noise;
    const { rise, error } = this.#since(reading);
    this.#limit = Math.min(this.#limit, reading.limit);
    // A fleet that has given back its growth cannot keep cost up for long. So the calls themselves have changed.
    const mayBeStale = this.isInControl || reading.limit <= this.base;
    // A lane in control may have caused a smaller rise itself.
    const staleness = Math.min(1, rise / TUNING.stale) ** 2;
    this.#staleBlocks = mayBeStale && rise > (this.isInControl ? TUNING.stale : 0) ? this.#staleBlocks + staleness : 0;
    // The first blocks may have ended before any call of the slowest kind.
    const hasNewTail = mayBeStale && tail > TUNING.stride * this.#tail;
    if (hasNewTail) this.#tail = tail;
    if (!reading.full && !reading.backlogged) this.#set(reading, Math.min(reading.limit, Math.exp(reading.load)));
    else if (hasNewTail || this.#staleBlocks > MARK_BLOCKS) {
      this.#set(reading, reading.limit);
      // A smaller rise may still be a fleet's.
      if (rise < TUNING.stale) this.beWary(reading.limit);
      else this.#waryBelow = 0;
    } else if (rise < -3 * error - TUNING.flat / 2) this.#set(reading, this.#limit);
    else if (this.#blocks < MARK_BLOCKS && rise < (reading.limit <= this.#limit ? 2.5 : 1) * error)
      this.#cost = blend(this.#cost, reading, 1 / ++this.#blocks);
    else if (rise - 2 * error > TUNING.flat && usualDrift > 0 && drift > TUNING.flat ** 2 && !this.isInControl)
      this.beWary(reading.limit);
    return this.#cost === reading;
  }

  mustYield(cost: Cost, limit: number, tolerance: number): boolean {
    const { rise, error } = this.#since(cost);
    return !this.isInControl && limit > this.base && rise - TUNING.downErrors * error > tolerance;
  }

  /** `isInStep`: instances that started together would be making the same trial, so crowding may be their doing. */
  hear({ isUp, incumbent }: Trial, { crowding, error }: Finding, isInStep: boolean): void {
    const isCrowded = crowding - error > TUNING.majority;
    if (isUp) this.isInControl = crowding + (this.isInControl ? 2 : -2) * error > TUNING.majority;
    if (isCrowded && isInStep && (isUp || !this.isInControl)) this.beWary(incumbent);
    else if (isCrowded && isUp) this.#waryBelow = 0;
  }

  /** The highest limit that a trial upward may lead to. */
  reach(trial: Trial, { crowding, error, span }: Finding): number {
    const { low, high } = trial;
    if (low * high <= this.base ** 2) return high;
    const isWary = low < this.#waryBelow;
    const earned = Math.min(TUNING.mostRise, TUNING.majority * Math.log(high / Math.min(low, this.#limit)));
    const isMajority =
      this.isInControl && !isWary ? crowding > TUNING.majority : !trial.isPair && crowding - error > TUNING.majority;
    const allowed = isMajority ? earned : isWary ? TUNING.flat / 3 : TUNING.freeRise;
    // What it gains by adding to a queue that is mostly others', they lose.
    const hasShare = !isMajority && crowding - error > TUNING.share && this.#rise(trial.meanOf(1)) > 0;
    // Having grown that far for nothing, it has more likely met the knee.
    const wasFree = low >= TUNING.waryFactor * this.#limit && this.#rise(trial.meanOf(0)) < TUNING.flat;
    if (hasShare && !wasFree) return clamp(this.#start, low, high);
    const own = Math.max(Number.EPSILON, crowding * span);
    const left = allowed - Math.max(this.#rise(trial.meanOf(0)), this.#rise(trial.meanOf(1)) - own);
    return Math.round(low * (high / low) ** clamp(left / own, 0, 1));
  }

  /** A block with few of the slowest calls understates its own error, and such a block is apt to become the mark. */
  #since(cost: Cost): Rise {
    const { rise, error } = riseFrom(this.#cost, cost);
    return { rise, error: error * Math.cbrt(this.#noise.tail) };
  }

  /** The least that cost is likely to have risen. */
  #rise(cost: Cost): number {
    const { rise, error } = this.#since(cost);
    return rise - error;
  }

  #set(cost: Cost, limit: number): void {
    [this.#cost, this.#limit, this.#blocks, this.#staleBlocks] = [cost, limit, 1, 0];
  }
}
