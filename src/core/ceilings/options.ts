import { BOUNDS } from '../../laws/law.ts';
import * as check from '../../support/option-checks.ts';

/** A ceiling on any figure that the lane's work drives up. */
export interface ReadingCeiling {
  /** What `boundBy` says while it holds the lane back. */
  readonly name: string;
  readonly max: number;
  /** It is called only while the lane has work. */
  readonly read: () => number | PromiseLike<number>;
  /** Default 1,000. */
  readonly everyMs?: number | undefined;
}

/** A ceiling on how long the lane's own handlers run. */
export interface LatencyCeiling {
  /** Such as 99. */
  readonly latencyPercentile: number;
  /** In ms. */
  readonly max: number;
  /** Default: such as `p99 latency`. */
  readonly name?: string | undefined;
}

export type Ceiling = ReadingCeiling | LatencyCeiling;

export const NO_CEILINGS: readonly Ceiling[] = [];

export const ceilingsRule: check.Rule = check.rule(
  'an array such as [{ latencyPercentile: 99, max: 250 }]',
  Array.isArray,
);

const name = check.rule(
  `a name that is none of ${BOUNDS.join(', ')}, such as 'replica lag'`,
  (value) => check.text.accepts(value) && !BOUNDS.some((bound) => bound === value),
);
const READING_RULES: check.Rules<ReadingCeiling> = {
  name,
  max: check.positive,
  read: check.callback,
  everyMs: check.duration,
};
const LATENCY_RULES: check.Rules<LatencyCeiling> = {
  name,
  max: check.positive,
  latencyPercentile: check.numberRule(
    'a percentile from 1 to 99.9, such as 99',
    (value) => value >= 1 && value <= 99.9,
  ),
};

export const isOnLatency = (ceiling: Ceiling): ceiling is LatencyCeiling => 'latencyPercentile' in Object(ceiling);

export const nameOf = (ceiling: Ceiling): string =>
  isOnLatency(ceiling) ? (ceiling.name ?? `p${ceiling.latencyPercentile} latency`) : ceiling.name;

/** Returns a copy, which the caller's later changes do not reach. */
export function checkCeilings(owner: string, ceilings: readonly Ceiling[]): Ceiling[] {
  const names = new Set<string>();
  return Array.from(ceilings, (ceiling, index) => {
    const place = `${owner}: keepUnder[${index}]`;
    if (isOnLatency(ceiling)) check.checkOptions(place, ceiling, LATENCY_RULES, ['latencyPercentile', 'max']);
    else check.checkOptions(place, ceiling, READING_RULES, ['name', 'max', 'read']);
    if (names.has(nameOf(ceiling)))
      throw check.badOption(`${place} is the second named "${nameOf(ceiling)}". Give it another name.`);
    names.add(nameOf(ceiling));
    return { ...ceiling };
  });
}
