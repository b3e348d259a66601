import type { TUNING } from '../../src/laws/knee/constants.ts';

/** The parts of the default law that can be switched off, and the constants that do it. */
export const MECHANISMS: Readonly<Record<string, Partial<typeof TUNING>>> = {
  lag: { lag: 0 },
  fullness: { fullness: 0 },
  skew: { skewShare: 1e-9 },
  burst: { alike: 0 },
  shift: { shift: 1e9 },
  homeward: { homeErrors: 3, homeWastes: 0.85, homeRests: 3 },
  mark: { flat: 1e9, mostRise: 1e9 },
  wariness: { waryFactor: 0 },
  lockout: { lockoutRest: 0 },
  background: { mostFailures: 0.001, mostOverloads: 0.001, mostThrottled: 0.001, believedBackground: 0.001 },
  futility: { futileBursts: Infinity },
  doubt: { doubt: 1 },
  'fair-regrowth': { hasten: 1, cycleSlots: 0 },
  'refusals-in-flight': { overlap: 0 },
  'trial-backoff': { backoff: 0 },
  'slow-resume': { resumeFactor: Infinity },
  'spare-slots': { spareFactor: 0 },
};
