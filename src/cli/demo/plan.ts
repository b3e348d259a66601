import type { LimiterOptions } from '../../index.ts';

/** The service that each limiter has a copy of. */
export const SERVICE = {
  /** Calls that it works on at once, in the first and the last third of the run. */
  capacity: 40,
  /** The same, in the middle third. */
  lowCapacity: 8,
  meanMs: 100,
  /** A call that has queued this long is refused. */
  patienceMs: 1000,
};

/** Each guess is a reasonable one: the low guess suits the bad times, and the high one never leaves the service idle. */
export const ENTRANTS: readonly (LimiterOptions & { name: string })[] = [
  { name: 'low guess', mode: 'fixed', concurrency: SERVICE.lowCapacity },
  { name: 'high guess', mode: 'fixed', concurrency: 200 },
  { name: 'enforce', mode: 'enforce' },
];

export function capacityAt(second: number, seconds: number): number {
  return Math.floor((3 * second) / seconds) === 1 ? SERVICE.lowCapacity : SERVICE.capacity;
}

const callsPerSecond = (capacity: number): number => (capacity * 1000) / SERVICE.meanMs;

/** More than the service could finish or refuse in the time, so that no limiter runs out of work. */
export const backlogFor = (seconds: number): number => seconds * callsPerSecond(SERVICE.capacity);

/** The calls that a service which is never idle completes in the first `elapsed` seconds of the run. */
export function mostPossible(elapsed: number, seconds: number): number {
  let calls = 0;
  for (let second = 0; second < Math.min(elapsed, seconds); second++) {
    calls += Math.min(1, elapsed - second) * callsPerSecond(capacityAt(second, seconds));
  }
  return Math.round(calls);
}
