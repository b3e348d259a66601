import type { LaneChanges } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { LIMITER_RULES, type LimiterOptions, RANK_RULES } from '../limiter/options.ts';

/** `name`, `pool`, `keepUnder` and `controller` are for the whole limiter. The other options of a limiter apply to each key. */
export interface KeyedLimiterOptions extends LimiterOptions {
  /** The most calls running over all keys. Default 1,000, or what the `pool` has room for. */
  maxTotal?: number | undefined;
  /** Beyond this many keys, those that have been idle longest are forgotten, unless a quota or a wait is in force. Default 10,000. */
  maxKeys?: number | undefined;
  /** After this long with only refusals or overload, a key's calls fail with `FLYBALL_OUTAGE`. Default 30,000. */
  giveUpAfterMs?: number | undefined;
}

export type KeyedChanges = LaneChanges & Pick<KeyedLimiterOptions, 'maxTotal'>;

export const DEFAULT_MAX_KEYS = 10_000;
export const DEFAULT_GIVE_UP_MS = 30_000;

export const KEYED_RULES: check.Rules<KeyedLimiterOptions> = {
  ...LIMITER_RULES,
  maxTotal: check.count,
  maxKeys: check.orInfinity(check.count),
};

export type Key = string | number;

/** 7 and '7' are one key. */
export function toKey(owner: string, key: Key): string {
  if (typeof key === 'string') return key;
  check.checkValue(owner, key, RANK_RULES.tenant);
  return String(key);
}
