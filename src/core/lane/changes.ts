import * as check from '../../support/option-checks.ts';
import { LANE_RULES, type LaneOptions, MAY_IGNORE, pickLaneOptions } from './options.ts';

/** What `update` may change. A `rate` of Infinity removes the rate, and an empty list the quotas or ceilings. */
export type LaneChanges = Pick<
  LaneOptions,
  'mode' | 'concurrency' | 'minConcurrency' | 'maxConcurrency' | 'rate' | 'quotas' | 'keepUnder'
>;

export const UNSET: unique symbol = Symbol('unset');

/** A config file can also take a number away, after which its default applies. */
export type Revision = LaneChanges & { readonly [UNSET]?: readonly (keyof LaneChanges)[] };

const CHANGE_RULES: check.Rules<LaneChanges> = {
  mode: LANE_RULES.mode,
  concurrency: LANE_RULES.concurrency,
  minConcurrency: LANE_RULES.minConcurrency,
  maxConcurrency: LANE_RULES.maxConcurrency,
  rate: check.orInfinity(LANE_RULES.rate),
  quotas: LANE_RULES.quotas,
  keepUnder: LANE_RULES.keepUnder,
};

/** The user's `concurrency`, while that is one which was given as the first limit of `enforce`. */
export const FIRST_LIMIT: unique symbol = Symbol('first limit');

export type RevisedOptions = LaneOptions & { [FIRST_LIMIT]?: number | undefined };

/** The options that a lane would have been created with, had it known of these changes. */
export function applyChanges(given: RevisedOptions, changes: Revision): RevisedOptions {
  check.checkOptions<LaneChanges>('update', changes, CHANGE_RULES);
  const options: RevisedOptions = {
    ...given,
    ...pickLaneOptions(changes),
    ...(changes.mode && { [MAY_IGNORE]: true }),
  };
  for (const key of changes[UNSET] ?? []) options[key] = undefined;
  if (options.rate === Infinity) options.rate = undefined;
  const { mode, concurrency, minConcurrency = 1, maxConcurrency = Infinity } = options;
  const first = given[FIRST_LIMIT] ?? ([mode, given.mode].includes('enforce') ? given.concurrency : undefined);
  const stands = first !== undefined && concurrency !== undefined && (changes.concurrency ?? first) === first;
  options[FIRST_LIMIT] = stands ? first : undefined;
  // A first limit gives way to a new range, for as long as that range holds.
  if (stands && changes.concurrency === undefined) {
    options.concurrency = Math.min(maxConcurrency, Math.max(minConcurrency, first));
  }
  return options;
}
