// The shapes that latency may take as load grows, each tabulated around a capacity of 1.

/** Log of load between two entries of a table. */
export const STEP = 0.05;
/** The entry for a load equal to the capacity. A table reaches as far each way. */
export const MIDDLE = 200;

/** The law's aim: the most throughput at up to this many times the latency that gives this share of the peak. */
const AIM = { latencyFactor: 1.5, throughputShare: 0.8 };
/** A load is good if it is worth this share of the best. */
const GOOD = 0.93;

interface Shape {
  /** At 0, latency is flat until a queue forms. At 1 it rises from the first call on, as in a database. */
  readonly softness: number;
  /** Extra slowdown for each capacity of excess load, so that throughput falls past the knee. */
  readonly thrash: number;
  /** How likely it is, before any evidence. */
  readonly chance: number;
}

const SHAPES: readonly Shape[] = [
  { softness: 0, thrash: 0, chance: 0.5 },
  { softness: 0, thrash: 0.3, chance: 0.12 },
  { softness: 0, thrash: 1, chance: 0.08 },
  { softness: 0, thrash: 4, chance: 0.02 },
  { softness: 0.22, thrash: 0, chance: 0.07 },
  { softness: 0.38, thrash: 0, chance: 0.07 },
  { softness: 0.62, thrash: 0, chance: 0.07 },
  { softness: 1, thrash: 0, chance: 0.07 },
];

export interface Curve {
  readonly chance: number;
  /** Log of mean latency over unloaded latency. */
  readonly rise: Float64Array;
  /** A queue adds the same wait to fast and slow calls. This is the share of their skew that it has evened out. */
  readonly evened: Float64Array;
  /** Throughput, less a penalty for latency beyond the aim, as a share of the best. */
  readonly worth: Float64Array;
  /** The first and last entries that are good. */
  readonly goodFrom: number;
  readonly goodTo: number;
}

function tabulate({ softness, thrash, chance }: Shape): Curve {
  const loads = Float64Array.from({ length: 2 * MIDDLE + 1 }, (_, entry) => Math.exp((entry - MIDDLE) * STEP));
  const latency = loads.map((load) => {
    const waiting = softness > 0 ? (1 + load ** (1 / softness)) ** softness : Math.max(1, load);
    return waiting * (1 + thrash * Math.max(0, load - 1));
  });
  const rates = loads.map((load, entry) => load / latency[entry]!);
  const enough = AIM.throughputShare * Math.max(...rates);
  const allowed = AIM.latencyFactor * latency[rates.findIndex((rate) => rate >= enough)]!;
  const results = rates.map((rate, entry) => rate * Math.min(1, allowed / latency[entry]!));
  const best = Math.max(...results);
  const worth = results.map((result) => result / best);
  return {
    chance,
    rise: latency.map(Math.log),
    evened: loads.map((load) => (softness > 0 || load < 1 ? 0 : 1 - load ** -2.5)),
    worth,
    goodFrom: worth.findIndex((share) => share > GOOD),
    goodTo: worth.findLastIndex((share) => share > GOOD),
  };
}

let tabulated: readonly Curve[] | undefined;

export const curves = (): readonly Curve[] => (tabulated ??= SHAPES.map(tabulate));
