// What one run hands on to the next. It is a stored format: add fields, and never change the meaning of one.
import type { Learned } from '../law.ts';
import { FOREVER, TUNING } from './constants.ts';
import type { Restraint } from './restraint.ts';
import type { Search } from './search.ts';

const VERSION = 1;

const rounded = (value: number): number => Number(value.toPrecision(4));
const isPositive = (value: unknown): value is number => typeof value === 'number' && value > 0 && value < Infinity;

const fieldsOf = (learned: Learned | undefined): Record<string, unknown> => {
  const fields = Object(learned) as Record<string, unknown>;
  return fields['knee'] === VERSION ? fields : {};
};

export function summarise({ level: limit, usual, reason }: Search, { state, level }: Restraint): Learned {
  return {
    knee: VERSION,
    ...(usual && { atLimit: limit, typicalMs: rounded(Math.exp(usual.cost)) }),
    ...(reason === 'grew' && { growing: true }),
    ...(state === 'capped' && { refusedAbove: level }),
    ...(state === 'paced' && { perSecond: rounded(level) }),
  };
}

export function isRestrained(learned: Learned | undefined): boolean {
  const { refusedAbove, perSecond } = fieldsOf(learned);
  return isPositive(refusedAbove) || isPositive(perSecond);
}

/** Passes over whatever it cannot read. */
export function resume(learned: Learned | undefined, search: Search, restraint: Restraint): void {
  const { atLimit, typicalMs, growing, refusedAbove, perSecond } = fieldsOf(learned);
  search.isResumed = growing === true;
  // The latency is known for that limit alone, and the lane may have started at another.
  if (isPositive(atLimit) && isPositive(typicalMs) && Math.abs(Math.log(search.limit / atLimit)) < TUNING.flat) {
    search.usual = { load: Math.log(atLimit), cost: Math.log(typicalMs), variance: 0, skew: 0, skewVariance: 1 };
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
