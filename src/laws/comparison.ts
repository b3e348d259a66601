// Compares two ways of running the same work, usually two limits, by letting them take turns. Each of the challenger's
// blocks is set against the incumbent's two around it, which cancels drift, warming caches and sorted input.
import { sum } from '../support/numbers.ts';
import { Block, type Call } from './block.ts';

export type Side = 'incumbent' | 'challenger';

/** The challenger over the incumbent, with a 95% interval. With too little to go on it is 0 to Infinity. */
export interface Ratio {
  readonly ratio: number;
  readonly low: number;
  readonly high: number;
}

/** What one side did in its counted blocks. */
export interface Totals {
  readonly calls: number;
  readonly perSecond: number;
  /** The mean for calls that succeeded, or NaN. */
  readonly latencyMs: number;
  readonly failedShare: number;
}

export interface ComparisonResult {
  /** The challenger's blocks that have been set against their neighbours. */
  readonly turns: number;
  /** Successes a second. */
  readonly throughput: Ratio;
  /** Of calls that succeeded. */
  readonly latency: Ratio;
  readonly incumbent: Totals;
  readonly challenger: Totals;
}

/** Latencies. Calls that start in a block's head meet the queue that the other side left, and are not counted. */
const HEAD_LATENCIES = 1.5;
const BLOCK_LATENCIES = 5;
const LEAST_BLOCK_MS = 100;
/** A block waits for this many calls, but for no more than so many times its length. */
const BLOCK_CALLS = 20;
const LONGEST_BLOCK = 10;
/** Older blocks are dropped. */
const MOST_BLOCKS = 2000;
/** A factor on the cost of a success, and standard errors, that need no second look. */
const PLAIN = { factor: 2, errors: 3 };
const UNKNOWN: Ratio = { ratio: NaN, low: 0, high: Infinity };

const perSecond = ({ successes, from, to }: Block): number => (1000 * successes) / (to - from);
const meanMs = ({ spentMs, calls }: Block): number => spentMs / calls || 0;
const costOf = ({ spentMs, successes }: Block): number => spentMs / Math.max(0.5, successes);

/** Student's t at 95%, to within 2% from two degrees of freedom on. */
const tValue = (freedom: number): number => 1.96 + 2.4 / freedom + 4.6 / freedom ** 2;

/** The interval comes from how much the turns differ, so it takes in whatever else was going on. */
function ratioOf(blocks: readonly Block[], value: (block: Block) => number): Ratio {
  const turns: [before: number, middle: number, after: number][] = [];
  for (let i = 1; i + 1 < blocks.length; i += 2) {
    const turn: (typeof turns)[number] = [value(blocks[i - 1]!), value(blocks[i]!), value(blocks[i + 1]!)];
    if (turn.every(Number.isFinite)) turns.push(turn);
  }
  const totalAt = (place: number): number => sum(turns, (turn) => turn[place]!);
  const [before, middle, after] = [totalAt(0), totalAt(1), totalAt(2)];
  const ratio = (2 * middle) / (before + after);
  if (turns.length < 3 || before * middle * after === 0) return { ...UNKNOWN, ratio };
  // Turns share their outer blocks, so the error is that of pairs: a block beside one neighbour, not beside two.
  const squares = sum(turns, ([a, b, c]) => (b / middle - a / before) ** 2 + (b / middle - c / after) ** 2) / 2;
  const margin = tValue(turns.length - 1) * Math.sqrt((squares * turns.length) / (turns.length - 1));
  return { ratio, low: ratio * Math.exp(-margin), high: ratio * Math.exp(margin) };
}

function totalsOf(blocks: readonly Block[]): Totals {
  const [calls, successes] = [sum(blocks, (block) => block.calls), sum(blocks, (block) => block.successes)];
  return {
    calls,
    perSecond: (1000 * successes) / sum(blocks, ({ from, to }) => to - from) || 0,
    latencyMs: sum(blocks, (block) => block.successMs) / successes,
    failedShare: 1 - successes / calls || 0,
  };
}

/** The caller runs whichever `side` is named, and reports every call that ends. The incumbent goes first. */
export class Comparison {
  readonly #blocks: Block[] = [];
  readonly #openedAt: number;
  /** Calls before the first block. They tell how long a block should be. */
  readonly #opening = new Block(-Infinity);

  constructor(now: number) {
    this.#openedAt = now;
  }

  get side(): Side {
    return this.#blocks.length > 0 && this.#blocks.length % 2 === 0 ? 'challenger' : 'incumbent';
  }

  /** Like `advance`, it returns true if `side` has changed. */
  record(call: Call): boolean {
    const block = this.#blocks.length === 0 ? this.#opening : this.#blocks.findLast((each) => each.has(call));
    block?.add(call);
    return this.advance(call.now);
  }

  /** Call it about once a second too, in case one side finishes nothing. */
  advance(now: number): boolean {
    const blocks = this.#blocks;
    const current = blocks.at(-1) ?? this.#opening;
    // A block's own luck must not set its length, so its latency counts only where it is far higher.
    const earlier = blocks.length > 1 ? blocks.slice(-3, -1) : [this.#opening];
    const latencyMs = Math.max(meanMs(current) / 2, ...earlier.map(meanMs));
    if (latencyMs === 0 && this.#opening.calls === 0) return false;
    const lengths =
      (now - Math.max(this.#openedAt, current.from)) / Math.max(LEAST_BLOCK_MS, BLOCK_LATENCIES * latencyMs);
    if (lengths < (current.calls < BLOCK_CALLS && blocks.length > 0 ? LONGEST_BLOCK : 1)) return false;
    current.to = now;
    if (blocks.length >= MOST_BLOCKS) blocks.splice(0, 2);
    return blocks.push(new Block(now + HEAD_LATENCIES * latencyMs)) > 1;
  }

  /** The side on which a success costs at least twice as much, for no more successes a second. It needs one turn. */
  get plainlyWorse(): Side | undefined {
    const [before, middle] = this.#blocks.slice(-3, -1);
    if (before === undefined || middle === undefined) return undefined;
    const error = Math.sqrt(1 / Math.max(1, before.calls) + 1 / Math.max(1, middle.calls));
    const isWorse = (a: Block, b: Block): boolean =>
      costOf(a) > PLAIN.factor * Math.exp(PLAIN.errors * error) * costOf(b) && perSecond(a) <= perSecond(b);
    if (isWorse(before, middle)) return this.side;
    if (isWorse(middle, before)) return this.side === 'incumbent' ? 'challenger' : 'incumbent';
    return undefined;
  }

  /** Blocks are left out until the next has ended, since their slowest calls may still run. Not so once all `ended`. */
  result(ended = false): ComparisonResult {
    const blocks = this.#blocks.slice(0, ended ? -1 : -2);
    return {
      turns: Math.max(0, Math.floor((blocks.length - 1) / 2)),
      throughput: ratioOf(blocks, perSecond),
      latency: ratioOf(blocks, ({ successMs, successes }) => successMs / successes),
      incumbent: totalsOf(blocks.filter((_, i) => i % 2 === 0)),
      challenger: totalsOf(blocks.filter((_, i) => i % 2 === 1)),
    };
  }
}
