import type { TUNING } from '../../src/laws/knee/constants.ts';

/** The parts of the default law that can be switched off, and the constants that do it. */
export const MECHANISMS: Readonly<Record<string, Partial<typeof TUNING>>> = {
  'flooded-start': { floodedCrowding: Infinity },
  'early-bias': { earlyBias: 0 },
  surprise: { surprise: Infinity },
  'other-work': { otherSpread: Infinity },
  memory: { memory: 4 },
  forgetting: { changeOdds: Infinity },
  'search-check': { foretoldErrors: Infinity },
  'room-to-spare': { roomCrowding: -Infinity },
  'minority-caution': { minority: 0, majority: 0, queueing: Infinity, mostRise: Infinity },
  background: { mostFailures: 0.001, mostOverloads: 0.001, mostThrottled: 0.001, believedBackground: 0.001 },
  futility: { futileBursts: Infinity },
  doubt: { doubt: 1 },
  'fair-regrowth': { hasten: 1, cycleSlots: 0 },
  'refusals-in-flight': { overlap: 0 },
  'trial-backoff': { backoff: 0 },
  'slow-resume': { resumeFactor: Infinity },
  'spare-slots': { spareFactor: 0 },
};
