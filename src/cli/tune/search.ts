// A survey raises the concurrency until throughput stops growing. Then a number below that knee takes turns with one
// above it. Below the knee throughput is in proportion to concurrency, so the knee is the lower number times their ratio.
import { Block } from '../../laws/block.ts';
import { Comparison, type ComparisonResult, type Totals } from '../../laws/comparison.ts';
import { sum } from '../../support/numbers.ts';
import { type TargetCall, LoadGenerator, type LoadOptions } from './load.ts';

export interface Level extends Totals {
  readonly concurrency: number;
}

export interface Finding {
  /** The least that gets the full throughput. */
  readonly concurrency: number | null;
  /** A 95% interval for it, if a comparison has found the knee. */
  readonly interval: readonly [low: number, high: number] | null;
  readonly reason: string;
  readonly levels: readonly Level[];
}

const SURVEY = { stride: 1.5, leastGain: 1.1, leastCalls: 6, partOfTime: 1 / 60 };
/** A few calls can be slow by chance. The survey ends after so many without a gain, or this far past the last gain. */
const FLAT = { calls: 80, factor: 2.5, leastConcurrency: 8 };
/** The two numbers of a comparison are this factor below and above the guess. */
const SPREAD = 1.4;
/** Turns are fixed in advance, since stopping at the first clear interval would make it lie. */
const TURNS = { most: 20, toMove: 2 };
/** A ratio within this factor of either end of its range puts the knee outside the two numbers. */
const MARGIN = 1.08;

export class TuneSearch {
  readonly #load: LoadGenerator;
  readonly #options: LoadOptions & { readonly max: number };
  readonly #onLevel: (level: Level) => void;
  /** The best-measured figures for each number. */
  readonly #levels = new Map<number, Level>();

  constructor(call: TargetCall, options: LoadOptions & { readonly max: number }, onLevel: (level: Level) => void) {
    this.#load = new LoadGenerator(call, options);
    this.#options = options;
    this.#onLevel = onLevel;
  }

  async run(): Promise<Finding> {
    const finding = await this.#find();
    this.#load.close();
    return { ...finding, levels: [...this.#levels.values()].sort((a, b) => a.concurrency - b.concurrency) };
  }

  async #find(): Promise<Omit<Finding, 'levels'>> {
    const [load, { max }] = [this.#load, this.#options];
    const tried = new Set<number>();
    let guess = await this.#survey();
    while (guess !== undefined && max > 1 && load.stoppedBy === undefined) {
      const upper = Math.min(max, Math.ceil(guess * SPREAD));
      const lower = Math.max(1, Math.min(upper - 1, Math.round(guess / SPREAD)));
      tried.add(guess);
      const moveFor = ({ throughput: { ratio } }: ComparisonResult): number | undefined => {
        const to = ratio < MARGIN ? lower : ratio * MARGIN > upper / lower ? upper : undefined;
        return to === undefined || to === max || tried.has(to) ? undefined : to;
      };
      const result = await this.#compare(lower, upper, (soFar) => moveFor(soFar) !== undefined);
      if (result.turns < TURNS.toMove) break;
      const next = load.stoppedBy === undefined ? moveFor(result) : undefined;
      const within = (ratio: number): number => Math.max(lower, Math.min(upper, Math.round(lower * ratio)));
      const { ratio, low, high } = result.throughput;
      guess = next ?? (ratio >= 0 ? within(ratio) : guess);
      if (next !== undefined) continue;
      if (load.harmfulAt < Infinity || high === Infinity) break;
      const isAbove = ratio * MARGIN > upper / lower;
      if (upper === max && isAbove) {
        return {
          concurrency: max,
          interval: null,
          reason: `Throughput still grew at --max ${max}. Raise it to look further.`,
        };
      }
      // With the knee outside the two numbers, the ratio's interval says nothing of where it is.
      const isOutside = (isAbove && within(ratio) === upper) || (within(ratio) === lower && lower > 1);
      const reason = `In ${result.turns} turns, ${upper} at once had ${ratio.toFixed(2)} times the throughput of ${lower}, and ${result.latency.ratio.toFixed(2)} times the latency.`;
      return { concurrency: guess, interval: isOutside ? null : [within(low), within(high)], reason };
    }
    const cause = load.stoppedBy ?? (max === 1 ? '--max is 1' : 'too few calls succeeded');
    const safe = [...this.#levels.keys()].filter((concurrency) => concurrency < load.harmfulAt);
    if (guess === undefined || safe.length === 0)
      return { concurrency: null, interval: null, reason: `There is no number, since ${cause}.` };
    const concurrency = guess < load.harmfulAt ? guess : Math.max(...safe);
    return { concurrency, interval: null, reason: `It is a rough figure, since ${cause}.` };
  }

  /** By Little's law, the knee is the best throughput times the latency of calls that did not queue. */
  async #survey(): Promise<number | undefined> {
    const { max } = this.#options;
    let best: Level | undefined;
    let flat = { from: 1, calls: 0 };
    for (let next = 1; ; next = Math.min(max, Math.ceil(next * SURVEY.stride))) {
      const level = await this.#measure(next);
      if (level === undefined) break;
      const hasGained = level.perSecond > SURVEY.leastGain * (best?.perSecond ?? 0);
      if (level.perSecond > (best?.perSecond ?? 0)) best = level;
      flat = hasGained ? { from: next, calls: 0 } : { from: flat.from, calls: flat.calls + level.calls };
      const isFar = next >= Math.max(FLAT.leastConcurrency, FLAT.factor * flat.from);
      if (next === max || isFar || flat.calls >= FLAT.calls) break;
    }
    if (best === undefined || this.#load.stoppedBy !== undefined) return best?.concurrency;
    const { concurrency, perSecond } = best;
    const below = [...this.#levels.values()].filter((level) => level.concurrency <= Math.max(1, concurrency / 2));
    const knee =
      (perSecond * sum(below, ({ calls }) => calls)) /
      sum(below, (level) => (level.calls * level.perSecond) / level.concurrency);
    return Math.max(1, Math.min(concurrency, Math.round(knee)));
  }

  async #measure(concurrency: number): Promise<Level | undefined> {
    const { clock, seconds } = this.#options;
    const until = clock.now() + 1000 * seconds * SURVEY.partOfTime;
    // The first calls open connections, and meet no queue.
    let block: Block | undefined;
    await this.#load.run((call) => {
      if (call === undefined) return concurrency;
      if ((block ??= new Block(call.now - call.latencyMs / 2)).has(call)) block.add(call);
      return call.now < until || block.calls < Math.max(SURVEY.leastCalls, concurrency) ? concurrency : 0;
    });
    if (block === undefined || block.successes === 0 || this.#load.harmfulAt < Infinity) return undefined;
    const { calls, successes, spentMs, successMs } = block;
    const figures = { latencyMs: successMs / successes, failedShare: 1 - successes / calls };
    return this.#note(concurrency, { calls, perSecond: (1000 * concurrency * successes) / spentMs, ...figures });
  }

  async #compare(
    lower: number,
    upper: number,
    isOutside: (soFar: ComparisonResult) => boolean,
  ): Promise<ComparisonResult> {
    const comparison = new Comparison(this.#options.clock.now());
    let isOver = false;
    await this.#load.run((call) => {
      if (call !== undefined && comparison.record(call) && !isOver) {
        const soFar = comparison.result();
        isOver = soFar.turns >= TURNS.most || (soFar.turns >= TURNS.toMove && isOutside(soFar));
      }
      return isOver ? 0 : comparison.side === 'incumbent' ? lower : upper;
    });
    // The last blocks may have been cut short by the stop.
    const result = comparison.result();
    this.#note(lower, result.incumbent);
    this.#note(upper, result.challenger);
    return result;
  }

  #note(concurrency: number, totals: Totals): Level {
    const level = { concurrency, ...totals };
    if (level.calls > (this.#levels.get(concurrency)?.calls ?? 0)) this.#levels.set(concurrency, level);
    if (level.calls > 0) this.#onLevel(level);
    return level;
  }
}
