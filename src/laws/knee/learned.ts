// What one run hands on to the next. It is a stored format: add fields, and never change the meaning of one.
import type { Learned } from '../law.ts';
import { TUNING } from './constants.ts';
import { FOREVER } from './reading.ts';
import type { Restraint } from './restraint.ts';
import type { Search } from './search-state.ts';

const VERSION = 1;

const rounded = (value: number): number => Number(value.toPrecision(4));
const isPositive = (value: unknown): value is number => typeof value === 'number' && value > 0 && value < Infinity;

export function summarise({ centre, rest, explored, reason }: Search, { state, level }: Restraint): Learned {
  const { usual } = rest;
  const hasKnee = explored && usual !== undefined && reason !== 'noKnee';
  return {
    knee: VERSION,
    ...(hasKnee && { atLimit: rounded(centre), typicalMs: rounded(Math.exp(usual)) }),
    ...(state === 'capped' && { refusedAbove: level }),
    ...(state === 'paced' && { perSecond: rounded(level) }),
  };
}

/** Passes over whatever it cannot read. */
export function resume(learned: Learned | undefined, search: Search, restraint: Restraint): void {
  const { knee, atLimit, typicalMs, refusedAbove, perSecond } = Object(learned) as Record<string, unknown>;
  if (knee !== VERSION) return;
  // The latency is known for that limit alone, and the lane may have started at another.
  if (
    isPositive(atLimit) &&
    isPositive(typicalMs) &&
    Math.abs(Math.log(search.limit / atLimit)) < 2 * TUNING.sameLoad
  ) {
    search.rest.usual = Math.log(typicalMs);
  }
  const level = isPositive(perSecond) ? perSecond : refusedAbove;
  if (!isPositive(level)) return;
  restraint.state = isPositive(perSecond) ? 'paced' : 'capped';
  restraint.level = level;
  restraint.isQuota = true;
  restraint.growsFrom = FOREVER;
  // The quota may have been lifted since, so it is put to the test soon.
  restraint.cycleCalls = TUNING.fewestCycleCalls;
}
