import type { Phase, Scenario, Scenarios } from '../scenarios.ts';

/** Wall clocks are up to an hour apart. */
const fleet = (first: Phase, ...later: Partial<Phase>[]): Scenario => ({
  skewMs: 3_600_000,
  phases: [first, ...later],
});

export const sizes: Scenarios = {
  two: fleet({ seconds: 200, servers: 40, ms: 100, instances: 2 }),
  five: fleet({ seconds: 200, servers: 60, ms: 200, instances: 5 }),
  eight: fleet({ seconds: 400, servers: 120, ms: 250, instances: 8 }),
  sixteen: fleet({ seconds: 400, servers: 160, ms: 400, instances: 16 }),
  forty: fleet({ seconds: 200, servers: 100, ms: 200, instances: 40 }),
  hundred: fleet({ seconds: 600, servers: 400, ms: 1500, instances: 100 }),
};

export const troubles: Scenarios = {
  latecomers: fleet({ seconds: 100, servers: 90, ms: 200, instances: 1 }, { instances: 2 }, { instances: 20 }),
  database: fleet({ seconds: 200, servers: 16, ms: 30, softness: 0.7, thrash: 0.02, instances: 12 }),
  'fewer-slots-than-members': fleet({ seconds: 200, servers: 10, ms: 100, instances: 30 }),
  'capacity-drops': fleet({ seconds: 100, servers: 120, ms: 200, instances: 6 }, { servers: 30 }, { servers: 120 }),
  rejects: fleet({ seconds: 300, servers: Infinity, ms: 200, rejectAbove: 60, status: 503, instances: 10 }),
  quota: fleet({ seconds: 300, servers: Infinity, ms: 200, perSecond: 200, status: 429, instances: 10 }),
  'retry-after': fleet({
    seconds: 300,
    servers: Infinity,
    ms: 200,
    perSecond: 100,
    window: 10,
    retryAfter: true,
    status: 429,
    instances: 10,
  }),
  'flaky-anyway': fleet({ seconds: 200, servers: 60, ms: 150, errorRate: 0.05, status: 503, instances: 6 }),
  outage: fleet(
    { seconds: 80, servers: 60, ms: 150, status: 503, instances: 6 },
    { seconds: 40, errorRate: 1 },
    { seconds: 80, errorRate: 0 },
  ),
  arrivals: fleet({ seconds: 200, servers: 80, ms: 200, arrivals: 250, instances: 8 }),
};
