// The search for the best limit. There is an incumbent, at first the user's number, and a challenger replaces it only
// by winning a trial. Nothing is assumed about the shape of the downstream.
//
//   opening --> trial --won--> trial, further the same way
//                 ^ |
//                 | lost
//                 | v
//                resting: until a trial is due, or cost shifts
import type { Evidence, LawSettings, Sample } from '../law.ts';
import { clamp } from '../../support/numbers.ts';
import { TUNING } from './constants.ts';
import { Mark } from './mark.ts';
import { type Adjustment, Meter } from './meter.ts';
import { Noise } from './noise.ts';
import { blend, type Cost, type Reading, riseFrom } from './reading.ts';
import type { Reason } from './reasons.ts';
import { Rest } from './rest.ts';
import { Slope } from './slope.ts';
import { type Finding, Trial } from './trial.ts';

export class Search {
  /** The incumbent, and the limit for this block. */
  level: number;
  limit: number;
  reason: Reason = 'opening';
  evidence: Evidence | undefined = undefined;
  /** The cost at the incumbent limit, while resting. */
  usual: Cost | undefined = undefined;
  /** An earlier run ended before it had settled, so this one goes on with a whole stride. */
  isResumed = false;
  readonly #settings: LawSettings;
  readonly #noise = new Noise();
  readonly #up = new Rest();
  readonly #down = new Rest();
  #meter: Meter;
  #firstCalls: Slope | undefined = new Slope();
  #mark: Mark | undefined = undefined;
  #trial: Trial | undefined = undefined;
  /** The incumbent is the challenger of a trial downward, so it may be below the knee. */
  #isDescending = false;
  #last: Reading | undefined = undefined;
  /** The cost at which the last trial upward was barred by the load of others. */
  #barredAt: Cost | undefined = undefined;
  #blocks = 0;
  /** The last higher limit gave less. */
  #thrashes = false;
  /** The incumbent has just won a trial upward. */
  #hasGrown = false;
  /** The last higher limit added to a queue. */
  #wasCrowded = false;
  #now = 0;
  #hungAt = 0;
  #staysUntil = -Infinity;

  constructor(settings: LawSettings) {
    this.#settings = settings;
    this.level = this.limit = settings.start;
    this.#meter = new Meter({ steppedAt: -Infinity, added: 0, length: 1 }, this.#noise, settings);
  }

  /** Returns true if the advice may have changed. */
  record(sample: Sample, adjustment: Adjustment): boolean {
    this.#now = sample.now;
    if (this.reason === 'hung') return this.#recover(sample);
    const reading = this.#meter.record(sample, adjustment);
    if (reading) this.#take(reading);
    else if (this.#firstCalls) return this.#leaveFlood(this.#firstCalls, sample);
    // A trial downward does not wait for the block's end, since others may be starting theirs.
    else if (!this.#trial && this.#blocks > 1 && this.#last?.limit === this.level && this.#isDue(false))
      this.#begin(this.#step(false));
    else return false;
    this.#startBlock(this.#trial?.limit ?? this.level);
    return true;
  }

  /** For a downstream that hangs. The incumbent returns once a later call has succeeded. */
  halve(now: number): void {
    this.#trial = this.#last = this.#firstCalls = undefined;
    this.limit = Math.max(this.#settings.min, Math.ceil(Math.min(this.level, this.limit) / 2));
    [this.reason, this.#hungAt] = ['hung', now];
  }

  /** Returns to the user's number, and tries no higher one for `stayMs`, whatever happens to cost. */
  goBack(now: number, stayMs: number): void {
    [this.#now, this.#firstCalls, this.#staysUntil] = [now, undefined, now + stayMs];
    this.level = Math.min(this.#settings.start, this.level);
    this.#rest(true);
    this.#startBlock(this.level);
  }

  #recover({ now, latencyMs, outcome }: Sample): boolean {
    if (outcome !== 'success' || now - latencyMs < this.#hungAt) return false;
    this.#stop();
    this.#startBlock(this.level);
    return true;
  }

  #startBlock(limit: number): void {
    const lower = this.#trial?.isUp && limit > this.level ? this.#last : undefined;
    // A lane that has long been settled can afford finer readings.
    const length = 1 + Math.min(this.#up.count, this.#down.count) / 2;
    const plan = { steppedAt: this.#now, added: limit - this.limit, length, lower, trustsBurst: !this.#wasCrowded };
    this.#meter = new Meter(plan, this.#noise, this.#settings);
    this.limit = limit;
  }

  /** If the first calls were the slower the more they started beside, a trial downward begins while the rest drain. */
  #leaveFlood(firstCalls: Slope, sample: Sample): boolean {
    const { tally } = this.#meter;
    if (sample.outcome === 'success' && tally?.has(sample)) firstCalls.add(sample);
    if (sample.heldBy === 'demand' || (firstCalls.leastCrowding ?? 0) < TUNING.flooded) return false;
    this.#firstCalls = undefined;
    this.#begin(Math.min(1 / TUNING.stride, Math.max(firstCalls.calls, tally!.load) / this.level));
    this.limit = this.#trial?.challenger ?? this.level;
    return true;
  }

  #take(reading: Reading): void {
    const trial = this.#trial;
    const earlier = trial?.readings.at(-2) ?? this.#last;
    if (earlier?.limit === reading.limit) this.#noise.compare(earlier, reading);
    [this.#last, this.#firstCalls] = [reading, undefined];
    this.#blocks++;
    const mark = (this.#mark ??= new Mark(reading, this.#settings.start, this.#noise));
    if (this.#blocks === 2 && this.limit === this.level) mark.confirm(reading);
    else if (this.#blocks > 1 && this.limit === this.level) {
      if (mark.see(reading)) this.#up.until = Math.min(this.#up.until, this.#now + this.#restMs);
      if (reading.full && mark.mustYield(reading, this.level, TUNING.mostRise)) return this.#yield(mark);
    }
    if (trial === undefined) return this.#watch(reading, earlier?.backlogged ?? true, mark);
    if (trial.readings.push(reading) > 1) this.#judge(trial, trial.find(this.#noise), mark);
    else if (!(trial.isUp ? reading.full : reading.backlogged)) this.#stop();
  }

  #watch(reading: Reading, wasBacklogged: boolean, mark: Mark): void {
    const { usual } = this;
    const { rise, error } = riseFrom(usual ?? reading, reading);
    const isShift = Math.abs(rise) > TUNING.shift + 2 * error;
    this.usual = usual && !isShift ? blend(usual, reading, 1 / 4) : reading;
    if (this.#blocks === 1 && !isShift) return void (this.usual = usual);
    if (isShift) for (const rest of [this.#up, this.#down]) rest.end();
    // Others may leave too slowly for any one block to show a shift.
    const since = this.#barredAt && riseFrom(this.#barredAt, this.usual);
    if (since && since.rise + 2 * since.error < -TUNING.flat) this.#up.end();
    if (
      usual &&
      !isShift &&
      reading.full &&
      mark.mustYield(this.usual, this.level, mark.isWaryAt(this.level) ? TUNING.flat : TUNING.freeRise)
    )
      this.#yield(mark);
    else if (isShift && rise > 0 && wasBacklogged && reading.backlogged) {
      // A reading that was picked for being high would flatter the challenger.
      if (rise < TUNING.stale) this.#last = undefined;
      // A block at a very low limit takes long.
      this.#begin(1 / clamp(Math.min(Math.exp(rise), this.level / 3), TUNING.step, TUNING.stride ** 2));
      this.reason = 'rose';
    } else if (this.#isDue(true)) this.#begin(this.#step(true));
    else if (this.#isDue(false)) this.#begin(this.#step(false));
  }

  #isDue(isUp: boolean): boolean {
    const last = this.#last;
    if (last === undefined) return false;
    return isUp ? last.full && this.#now >= this.#up.until : last.backlogged && this.#now >= this.#down.until;
  }

  /** As a factor: the shortest that the noise lets a trial tell apart. */
  #step(isUp: boolean): number {
    // Failures that grow with load can grow very fast.
    const isFirst = (isUp ? this.#up : this.#down).count === 0;
    if (isUp && this.#noise.failureSpread > TUNING.roomy / 2 && (this.#blocks === 2 || this.#thrashes))
      return TUNING.margin;
    if (isUp && this.isResumed && this.#blocks === 2) return TUNING.stride;
    const isUnsure = isUp && !this.#mark?.isInControl && !this.#mark?.isWaryAt(this.level);
    const least = isFirst || isUnsure ? TUNING.step : isUp ? TUNING.shortestStep : TUNING.margin;
    const step = clamp(Math.exp(TUNING.stepErrors * Math.sqrt(this.#last!.variance)), least, TUNING.longestStep);
    return isUp ? step : 1 / step;
  }

  #begin(step: number): void {
    const [last, isUp] = [this.#last, step > 1];
    const { min, start } = this.#settings;
    const max = this.#now < this.#staysUntil ? start : this.#settings.max;
    // Under another bound, a step down counts from there.
    const from = !isUp && last && !last.full ? Math.min(this.level, last.limit) : this.level;
    const wanted = Math.round(from * step);
    const challenger = clamp(isUp ? Math.max(from + 1, wanted) : Math.min(from - 1, wanted), min, max);
    if (isUp ? challenger <= from : challenger >= from) return this.#rest(isUp);
    this.#trial = new Trial(from, challenger);
    if (isUp) this.#barredAt = undefined;
    if (last?.limit === from) this.#trial.readings.push(last);
    this.reason = isUp ? 'tryingHigher' : 'tryingLower';
  }

  #judge(trial: Trial, finding: Finding, mark: Mark): void {
    const { isUp, low, high } = trial;
    const { crowding, error, span } = finding;
    this.evidence = { crowding, error, lowLimit: low, highLimit: high };
    if (isUp) this.#wasCrowded = crowding - error > TUNING.share;
    if (isUp) this.#thrashes = crowding - error > TUNING.pays;
    const reach = isUp ? mark.reach(trial, finding) : high;
    mark.hear(trial, finding, !isUp || this.#blocks <= TUNING.mostBlocks);
    const isBarred = reach < high && reach <= (1 + TUNING.flat) * low;
    const hasWon = trial.verdict(finding, this.#settings.start);
    if (hasWon && !isBarred) return this.#move(trial, finding, reach, mark);
    // Only a very fine reading of no crowding can lift the bar.
    const staysBarred =
      isBarred && (mark.isWaryAt(low) || crowding > TUNING.roomy || (!trial.isPair && error > TUNING.roomy));
    if (hasWon !== false && !staysBarred && trial.readings.length < TUNING.mostBlocks) return;

    if (this.#isDescending) {
      this.level = clamp(trial.enough(crowding - error / 2), this.level, Math.floor(TUNING.margin * this.level));
      this.#rest(false);
      this.usual = undefined;
    } else if (
      span > Math.log(TUNING.longestStep) &&
      error < TUNING.roomy &&
      crowding > TUNING.roomy &&
      crowding < TUNING.wastes
    ) {
      // The knee lies within a long stride.
      this.#begin(isUp ? TUNING.margin : 1 / TUNING.margin);
    } else {
      if (isBarred && mark.isWaryAt(low)) {
        this.#up.count += 2;
        this.#barredAt = trial.meanOf(0);
      }
      if (!isUp && high < this.#settings.start && crowding + error < TUNING.roomy) this.#up.end();
      // The last step may have passed the knee too.
      if (isUp && this.#hasGrown && this.#thrashes) this.#down.end();
      this.#hasGrown = false;
      this.#rest(isUp);
    }
  }

  #move(trial: Trial, { crowding, error }: Finding, reach: number, mark: Mark): void {
    const { isUp, low, high, challenger } = trial;
    if (isUp && crowding + error < TUNING.majority) mark.isInControl = false;
    this.#hasGrown = isUp;
    const goesOn = isUp ? crowding < TUNING.roomy : crowding - error > TUNING.pays;
    const between = isUp
      ? clamp(trial.enough(crowding), low + 1, high)
      : Math.min(trial.enough(crowding - error / 2), Math.floor(Math.sqrt(low * high)));
    this.level = Math.min(reach, goesOn ? challenger : between);
    for (const rest of [this.#up, this.#down]) rest.end();
    this.#rest(!isUp);
    this.usual = undefined;
    if (isUp && !this.#last!.full) return;
    if (isUp && this.level > mark.base && mark.isWaryAt(this.level)) return this.#rest(true);
    // If cost is steady, the challenger's last block can open the next trial.
    if (this.level === challenger && this.#noise.drift < TUNING.flat ** 2)
      this.#last = trial.readings.findLast((_, i) => i % 2 === 1);
    const isCrisp = this.level === challenger && goesOn && (isUp ? crowding + error < 0.65 : crowding - error > 0.6);
    this.#begin(isCrisp ? TUNING.stride ** (isUp ? 1 : -1) : this.#step(isUp));
    this.#isDescending = !isUp && goesOn && this.#trial !== undefined;
    if (this.#trial) this.reason = isUp ? 'grew' : 'shrank';
  }

  #yield(mark: Mark): void {
    this.level = Math.max(mark.base, Math.floor(this.level / TUNING.step));
    mark.beWary(this.level);
    this.#up.count = TUNING.mostRests;
    this.#rest(true);
    this.usual = undefined;
    this.reason = 'yielded';
  }

  get #restMs(): number {
    const few = Math.sqrt(Math.max(1, TUNING.fewestCalls / this.level));
    return Math.max(TUNING.shortestRestMs, TUNING.restLatencies * few * this.#noise.latencyMs);
  }

  #rest(isUp: boolean): void {
    // Below the user's number, the lane keeps looking for room.
    if (this.level < this.#settings.start) this.#up.count = Math.min(TUNING.homeRests, this.#up.count);
    if (isUp) this.#up.alone(this.#now, this.#restMs, this.#settings);
    // A block at too low a limit loses throughput, so those come half as often.
    else this.#down.together(this.#now, 2 * this.#restMs, this.#settings);
    this.#stop();
  }

  #stop(): void {
    this.usual = this.#trial?.readings.findLast((_, i) => i % 2 === 0) ?? this.usual;
    [this.#trial, this.#isDescending, this.reason] = [undefined, false, 'resting'];
  }
}
