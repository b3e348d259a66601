import type { Service } from './downstream.ts';

export interface Phase extends Service {
  seconds: number;
  /** Processes that share the service, each with a limiter of its own. Default 1. */
  instances?: number;
  /** Calls a second over all instances, at random times. Left out, there is a standing backlog. */
  arrivals?: number | undefined;
}

export interface Scenario {
  /** The limit to start from. Default 16. */
  start?: number;
  /** The ceiling. Default 1,000. */
  max?: number;
  /** Each instance's wall clock is off by up to this much. Default 20. */
  skewMs?: number;
  /** Each phase inherits the fields of the one before it. */
  phases: readonly [Phase, ...Partial<Phase>[]];
}

export type Scenarios = Readonly<Record<string, Scenario>>;

/** The phases with their inherited fields filled in. */
export function phasesOf({ phases }: Scenario): Phase[] {
  let phase = phases[0];
  return phases.map((change) => (phase = { ...phase, ...change }));
}

export const scenarios: Scenarios = {
  steady: { phases: [{ seconds: 300, servers: 40, ms: 100 }] },
  narrow: { phases: [{ seconds: 300, servers: 3, ms: 20 }] },
  wide: { phases: [{ seconds: 300, servers: 600, ms: 800 }] },
  'short-job': { phases: [{ seconds: 15, servers: 150, ms: 120 }] },
  unbounded: { max: 400, phases: [{ seconds: 300, servers: Infinity, ms: 500 }] },
  'soft-knee': { phases: [{ seconds: 300, servers: 50, ms: 100, softness: 0.5 }] },
  // These two follow curves measured on PostgreSQL: latency rises from the first connection on.
  database: { phases: [{ seconds: 300, servers: 2, ms: 4, softness: 1, thrash: 0.01 }] },
  'hot-rows': { phases: [{ seconds: 300, servers: 4, ms: 7, cv: 1, softness: 0.7, thrash: 0.003 }] },
  thrashing: { phases: [{ seconds: 300, servers: 30, ms: 80, thrash: 1 }] },
  'born-flooded': { start: 500, phases: [{ seconds: 300, servers: 12, ms: 40 }] },
  'hour-of-backlog': { phases: [{ seconds: 3600, servers: 20, ms: 400 }] },
  'capacity-drop': {
    phases: [
      { seconds: 120, servers: 80, ms: 150 },
      { seconds: 120, servers: 10 },
      { seconds: 120, servers: 80 },
    ],
  },
  'latency-shift': {
    phases: [
      { seconds: 120, servers: 60, ms: 80 },
      { seconds: 120, ms: 400 },
      { seconds: 120, ms: 80 },
    ],
  },
  'mixed-calls': { phases: [{ seconds: 300, servers: 50, ms: 20, slow: [0.1, 50] }] },
  'cache-hits': { phases: [{ seconds: 300, servers: 50, ms: 1, slow: [0.6, 200] }] },
  'rare-stragglers': { phases: [{ seconds: 300, servers: 16, ms: 10, slow: [0.01, 200] }] },
  'wandering-latency': { phases: [{ seconds: 300, servers: 80, ms: 150, wander: 0.5 }] },
  'noisy-neighbour': {
    phases: [
      { seconds: 100, servers: 60, ms: 120 },
      { seconds: 100, neighbours: 45 },
      { seconds: 100, neighbours: 0 },
    ],
  },
  'heavy-tail': { phases: [{ seconds: 300, servers: 60, ms: 150, cv: 2 }] },
  'slow-jobs': { phases: [{ seconds: 7200, servers: 100, ms: 20_000, cv: 0.6 }] },
  'fast-rejects': { phases: [{ seconds: 300, servers: Infinity, ms: 100, rejectAbove: 45 }] },
  'rate-limited': { phases: [{ seconds: 300, servers: Infinity, ms: 200, perSecond: 300, status: 429 }] },
  'tiny-quota': { phases: [{ seconds: 600, servers: Infinity, ms: 40, perSecond: 10, status: 429 }] },
  timeouts: { start: 200, phases: [{ seconds: 300, servers: 20, ms: 100, timeoutMs: 500 }] },
  'flaky-errors': { phases: [{ seconds: 300, servers: 100, ms: 200, errorRate: 0.1, status: 503 }] },
  outage: {
    phases: [
      { seconds: 100, servers: 60, ms: 150 },
      { seconds: 30, errorRate: 1, status: 503 },
      { seconds: 100, errorRate: 0 },
    ],
  },
  'quiet-then-burst': {
    phases: [
      { seconds: 120, servers: 50, ms: 100, thrash: 0.5, arrivals: 40 },
      { seconds: 60, arrivals: undefined },
      { seconds: 120, arrivals: 40 },
      { seconds: 60, arrivals: undefined },
    ],
  },
  fleet: { phases: [{ seconds: 400, servers: 120, ms: 250, instances: 8 }] },
  'skewed-fleet': { skewMs: 250, phases: [{ seconds: 600, servers: 160, ms: 400, instances: 16 }] },
  latecomers: {
    phases: [
      { seconds: 150, servers: 90, ms: 200, instances: 1 },
      { seconds: 150, instances: 2 },
      { seconds: 150, instances: 5 },
    ],
  },
};
