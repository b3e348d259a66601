// Times one block. The limit stays as it is through all four stages, so no call runs on into the next limit.
//
//   settling  the step takes effect: surplus calls drain away, or a burst of calls fills the new slots
//   open      calls that start now belong to the block
//   closed    it waits for nearly all of them to end
//   read
import type { LawSettings, Sample } from '../law.ts';
import { clamp } from '../../support/numbers.ts';
import { TUNING } from './constants.ts';
import type { Noise } from './noise.ts';
import { type Reading } from './reading.ts';
import { SHORTEST_MS, Tally } from './tally.ts';

/** Counting the running calls takes a step for each, so it is done only this often in a turnover. */
const LOOKS = 16;

/** How the lane's limit differs from the search's. */
export interface Adjustment {
  /** Slots added for doomed calls, which put no load on the downstream. */
  readonly spare: number;
  /** Refusals hold the limit lower, so raising the search's would change nothing. */
  readonly capped: boolean;
  /** A quota is in force. Its refusals would make a lower limit look better than it is. */
  readonly paced: boolean;
}

export interface BlockPlan {
  /** When the limit was set, or -Infinity for a lane's first calls, and the slots that this added or took away. */
  readonly steppedAt: number;
  readonly added: number;
  /** A factor on the block's length. */
  readonly length: number;
  /** A reading at a lower limit. The block ends at once if it is plainly worse than that. */
  readonly lower?: Reading | undefined;
  /** It also ends at once if the calls that fill the new slots show room. Those may have got ahead of a queue. */
  readonly trustsBurst?: boolean;
}

export class Meter {
  tally: Tally | undefined = undefined;
  readonly #plan: BlockPlan;
  readonly #noise: Noise;
  readonly #settings: LawSettings;
  /** The calls that filled the new slots. */
  #burst: Tally | undefined = undefined;
  #limit = 0;
  #settledAt = 0;
  /** Calls that ended while the block was open. Each let another start. */
  #turnover = 0;
  /** All the calls that ended, whenever they started: their number, what held the lane, and their latencies. */
  #ends = 0;
  #full = 0;
  #backlogged = 0;
  #paced = 0;
  #successes = 0;
  #sumMs = 0;
  #squares = 0;

  constructor(plan: BlockPlan, noise: Noise, settings: LawSettings) {
    this.#plan = plan;
    this.#noise = noise;
    this.#settings = settings;
  }

  record(sample: Sample, adjustment: Adjustment): Reading | undefined {
    const { spare } = adjustment;
    const { now, inFlight, inFlightAtStart = inFlight } = sample;
    const tally = (this.tally ??= this.#open(sample));
    if (tally === undefined) return undefined;
    if (tally.from > -Infinity || this.#limit === 0) this.#limit = Math.max(1, sample.limit - spare);
    this.#note(sample, adjustment);
    if (now >= tally.from) this.#turnover++;
    if (tally.has(sample)) tally.count(sample, Math.max(1, inFlightAtStart - spare), this.#limit, this.#noise);
    // The first block is the calls that started together, unless they were too few.
    if (tally.from === -Infinity && tally.calls + inFlight > TUNING.fewestCalls)
      tally.to = Math.min(tally.to, now - SHORTEST_MS);
    const burst = this.#burst;
    if (burst?.has(sample)) {
      burst.count(sample, Math.max(1, inFlightAtStart - spare), this.#limit, this.#noise);
      if (this.#isPlainlyRoomy(burst))
        return this.#read(burst, Math.max(0, this.#plan.added - burst.calls), sample.latencyMs);
    }
    if (this.#ends % Math.ceil(this.#limit / LOOKS) !== 0 || tally.calls < 2) return undefined;

    const meanMs = tally.meanMs || this.#noise.latencyMs || sample.latencyMs;
    if (this.#isPlainlyWorse(tally, now)) return this.#read(tally, this.#running(tally.from, tally.to), meanMs);
    if (tally.to === Infinity && !this.#close(tally, now, meanMs)) return undefined;
    const running = this.#running(tally.from, tally.to);
    const ageMs = tally.from > -Infinity ? now - tally.to + Math.min(meanMs, tally.to - tally.from) / 2 : 0;
    const runningMs = Math.max(this.#slowMs, ageMs || sample.latencyMs);
    // The calls that still run are the slowest, and may be most of the cost. Doomed ones are not worth waiting for.
    const isPatient = spare === 0 && now - tally.to < TUNING.patience * Math.max(meanMs, this.#slowMs / 2);
    if (running > TUNING.unfinished * tally.calls) return undefined;
    if (isPatient && running * runningMs > TUNING.unfinished * tally.successMs) return undefined;
    return this.#read(tally, running, runningMs + (meanMs * Math.sqrt(Math.min(1, this.#noise.meanSpread))) / 2);
  }

  /** The latency of the call that a slot holds at a moment taken by chance. */
  get #slowMs(): number {
    const slowMs = Math.max(this.#squares / this.#sumMs, (this.#noise.tail * this.#sumMs) / this.#successes);
    return Math.min(slowMs, TUNING.slowest * this.tally!.meanMs) || 0;
  }

  #open({ now, inFlight, limit }: Sample): Tally | undefined {
    const { steppedAt, added } = this.#plan;
    if (steppedAt === -Infinity) return new Tally(-Infinity);
    if (now <= steppedAt || inFlight > limit) return undefined;
    // The margin absorbs rounding, for the call that starts at this very moment.
    this.#settledAt = now - SHORTEST_MS;
    // Slow calls gather in the slots by degrees, so the more there are, the longer a step takes to tell.
    const { tail, latencyMs } = this.#noise;
    if (this.#plan.lower && this.#plan.trustsBurst && tail < TUNING.alike) {
      this.#burst = new Tally(steppedAt - SHORTEST_MS);
      this.#burst.to = this.#settledAt;
    }
    return new Tally(this.#settledAt + (added === 0 ? 0 : TUNING.lag * (tail - 1) * latencyMs));
  }

  #note({ heldBy, inFlight, outcome, latencyMs }: Sample, { capped, paced }: Adjustment): void {
    this.#ends++;
    if (heldBy === 'pace') this.#paced++;
    else if (inFlight >= TUNING.usedShare * this.#limit) {
      if (heldBy === 'limit' && !capped) this.#full++;
      if ((heldBy === 'limit' || heldBy === 'other') && !paced) this.#backlogged++;
    }
    if (outcome !== 'success') return;
    this.#successes++;
    this.#sumMs += latencyMs;
    this.#squares += latencyMs ** 2;
  }

  #close(tally: Tally, now: number, meanMs: number): boolean {
    const { steppedAt, added, length } = this.#plan;
    const { spread, failureSpread } = this.#noise;
    const least = Math.max(TUNING.fewestCalls, Math.min(this.#limit, 2 * tally.load));
    const wanted = clamp((spread + failureSpread) / TUNING.precision ** 2, least, TUNING.mostTurnovers * least);
    const leastMs = Math.max(length * TUNING.shortestBlockMs, TUNING.lag * (this.#slowMs - meanMs));
    if (this.#turnover < length * wanted || now - tally.from < leastMs) return false;
    // While the calls in new slots wait, as for new connections, the downstream has not felt them yet.
    const isPatient = added > 0 && now - steppedAt < 2 * TUNING.patience * meanMs;
    if (isPatient && this.#running(steppedAt - SHORTEST_MS, this.#settledAt) > 0.6 * added) {
      if (tally.calls > this.#limit / 2) [this.tally, this.#turnover] = [new Tally(now - SHORTEST_MS), 0];
      return false;
    }
    tally.to = now - SHORTEST_MS;
    return true;
  }

  /** Where calls are alike, the burst is enough to show room. If it is slow, that may be only the cost of new slots. */
  #isPlainlyRoomy(burst: Tally): boolean {
    const { lower, added } = this.#plan;
    if (burst.successes < Math.max(0.75 * TUNING.fewestCalls, 0.9 * added)) return false;
    const error = Math.sqrt(lower!.variance + this.#noise.spread / burst.calls);
    return Math.abs(burst.leastCost(0) - lower!.cost) + error < TUNING.roomy * (Math.log(burst.load) - lower!.load);
  }

  /** Throughput has fallen, even if every call that still runs is quick, and succeeds. */
  #isPlainlyWorse(tally: Tally, now: number): boolean {
    const { lower, added } = this.#plan;
    if (lower === undefined || tally.calls < TUNING.fewestCalls / 2 || this.#turnover <= added) return false;
    const running = this.#running(tally.from, Math.min(now, tally.to));
    const ofFailures = tally.failureSpread(running) / (tally.successes + running + 0.5);
    const error = Math.sqrt(lower.variance + this.#noise.spread / tally.calls + ofFailures);
    return tally.leastCost(running) - lower.cost > Math.log(this.#limit / lower.limit) + TUNING.upErrors * error;
  }

  #running(from: number, to: number): number {
    const { runningSince } = this.#settings;
    return runningSince === undefined ? 0 : runningSince(to) - runningSince(from);
  }

  #read(tally: Tally, running: number, runningMs: number): Reading {
    const noise = this.#noise;
    const tail = Math.min(TUNING.slowest, (this.#squares * this.#successes) / this.#sumMs ** 2 || 1);
    noise.tail += (tail - noise.tail) / (noise.latencyMs > 0 ? 2 : 1);
    const isUnpaced = this.#paced < TUNING.fullShare * this.#ends;
    return {
      ...tally.read(noise, running, runningMs),
      limit: this.#limit,
      full: isUnpaced && this.#full >= TUNING.fullShare * this.#ends,
      backlogged: isUnpaced && this.#backlogged >= TUNING.backlogShare * this.#ends,
    };
  }
}
