// Weighs every shape of curve, at every capacity, by how well it explains the comparisons: Bayes' rule on a grid.
import type { Comparison } from './comparisons.ts';
import { TUNING } from './constants.ts';
import { type Curve, curves, MIDDLE, STEP } from './curves.ts';

/** In table entries: capacities are tried every other entry, this far each way from the present load. */
const REACH = 60;
/** In table entries: the moves that are considered, and the span over which crowding is taken. */
const MOST_DOWN = 40;
const MOST_UP = 20;
const SPAN = 4;
/** Log of odds. A candidate this much less likely than the best is left out. */
const NEGLIGIBLE = 6;

interface Candidate {
  readonly curve: Curve;
  /** The curve's entry for the present load. */
  readonly at: number;
  chance: number;
}

export interface Fit {
  /** The move, as a log, that is expected to be worth the most. */
  readonly best: number;
  /** The move that is as likely to be too far as not far enough. */
  readonly median: number;
  readonly crowding: number;
  /** How much latency would rise at another load. Both are logs. */
  riseTo(load: number): number;
  /** The chance that a load, as a log, is too low to be good; and that it is too high. */
  tooLow(load: number): number;
  tooHigh(load: number): number;
}

/** A log as a number of table entries, kept within the tables. */
const entries = (log: number): number => Math.max(REACH - MIDDLE, Math.min(MIDDLE - REACH, Math.round(log / STEP)));

/** The likely candidates, and the log of the chance of these comparisons under all candidates together. */
function weigh(
  known: readonly Comparison[],
  load: number,
  skew: number,
  expected = load,
): { likely: Candidate[]; support: number } {
  const rows = known.map(({ low, high, rise, variance }) => {
    const [from, to, width] = [entries(low - load), entries(high - load), high - low];
    const { misfit, misfitPerLoad, misfitPerThrash } = TUNING;
    const error = Math.hypot(
      Math.sqrt(variance),
      misfit,
      misfitPerLoad * width,
      misfitPerThrash * Math.max(0, rise - width),
    );
    // The scale makes up for rounding the loads to entries.
    return { from, to, rise: rise / error, scale: to > from ? width / ((to - from) * STEP) / error : 0 };
  });
  const { outlier, priorWidth } = TUNING;
  const all: Candidate[] = [];
  let top = -Infinity;
  for (const curve of curves()) {
    const { rise, evened, goodFrom } = curve;
    const prior = Math.log((curve.chance * STEP) / priorWidth);
    for (let at = MIDDLE - REACH; at <= MIDDLE + REACH; at += 2) {
      let odds = prior - Math.abs((at - goodFrom) * STEP + expected - load) / priorWidth;
      for (let i = rows.length - 1; i >= 0 && odds > top - NEGLIGIBLE; i--) {
        const row = rows[i]!;
        const [from, to] = [at + row.from, at + row.to];
        const off = Math.abs(row.rise - row.scale * (rise[to]! - rise[from]! + skew * (evened[to]! - evened[from]!)));
        odds -= off < outlier ? (off * off) / 2 : outlier * (off - outlier / 2);
      }
      if (odds > top - NEGLIGIBLE) all.push({ curve, at, chance: odds });
      top = Math.max(top, odds);
    }
  }
  const likely = all.filter(({ chance }) => chance > top - NEGLIGIBLE);
  const total = likely.reduce((sum, { chance }) => sum + Math.exp(chance - top), 0);
  for (const candidate of likely) candidate.chance = Math.exp(candidate.chance - top) / total;
  return { likely, support: top + Math.log(total) };
}

/** True if two curves explain the old and the recent comparisons far better than one explains both. */
export function hasChanged(
  old: readonly Comparison[],
  recent: readonly Comparison[],
  load: number,
  skew: number,
): boolean {
  const support = (known: readonly Comparison[]): number => weigh(known, load, skew).support;
  return support(old) + support(recent) - support([...old, ...recent]) > TUNING.changeOdds;
}

/** Takes logs: of the present load, of mean over geometric mean latency, and of where the knee was `expected`. */
export function fit(known: readonly Comparison[], load: number, skew: number, expected: number): Fit {
  const { likely } = weigh(known, load, skew, expected);
  const mean = (of: (curve: Curve, at: number) => number): number =>
    likely.reduce((sum, { curve, at, chance }) => sum + chance * of(curve, at), 0);

  const worth = new Float64Array(MOST_DOWN + MOST_UP + 1);
  for (const { curve, at, chance } of likely) {
    for (let i = 0; i < worth.length; i++) worth[i]! += chance * curve.worth[at + i - MOST_DOWN]!;
  }
  const most = Math.max(...worth);

  const moveFor = ({ curve, at }: Candidate): number => ((curve.goodFrom + curve.goodTo) / 2 - at) * STEP;
  let seen = 0;
  const median = likely.sort((a, b) => moveFor(b) - moveFor(a)).find(({ chance }) => (seen += chance) > 0.5)!;

  return {
    best: (worth.indexOf(most) - MOST_DOWN) * STEP,
    median: moveFor(median),
    crowding: mean(({ rise }, at) => (rise[at + SPAN]! - rise[at - SPAN]!) / (2 * SPAN * STEP)),
    riseTo: (other) =>
      mean(({ rise, evened }, at) => {
        const to = at + entries(other - load);
        return rise[to]! - rise[at]! + skew * (evened[to]! - evened[at]!);
      }),
    tooLow: (other) => mean(({ goodFrom }, at) => Number(at + (other - load) / STEP < goodFrom)),
    tooHigh: (other) => mean(({ goodTo }, at) => Number(at + (other - load) / STEP > goodTo)),
  };
}
