import type { Scenarios } from './scenarios.ts';

const api = { servers: Infinity, status: 429 };

/** Ordinary situations that the standard set leaves out. */
export const everyday: Scenarios = {
  // A few calls hang until a gateway gives up, whatever the load.
  'slow-errors': { phases: [{ seconds: 300, servers: 50, ms: 100, errorRate: 0.05, errorMs: 10_000, status: 504 }] },
  // Quotas as real APIs count them.
  'window-minute': { phases: [{ seconds: 1200, ...api, ms: 300, perSecond: 10, window: 60 }] },
  'window-minute-told': { phases: [{ seconds: 1200, ...api, ms: 300, perSecond: 10, window: 60, retryAfter: true }] },
  'window-quarter-hour': { phases: [{ seconds: 10_800, ...api, ms: 400, perSecond: 1, window: 900 }] },
  'window-second': { phases: [{ seconds: 300, ...api, ms: 150, perSecond: 50, window: 1 }] },
  'bucket-told': { phases: [{ seconds: 300, ...api, ms: 150, perSecond: 40, retryAfter: true }] },
  'refusals-count': { phases: [{ seconds: 600, ...api, ms: 200, perSecond: 30, burst: 10, refusalsCount: true }] },
  'small-quota-503': { phases: [{ seconds: 3600, ...api, ms: 300, perSecond: 1 / 3, window: 60, status: 503 }] },
  'concurrent-429': { phases: [{ seconds: 300, ...api, ms: 400, cv: 0.8, rejectAbove: 25 }] },
  '429-storm': {
    phases: [
      { seconds: 100, ...api, servers: 40, ms: 200 },
      { seconds: 240, errorRate: 1 },
      { seconds: 300, errorRate: 0 },
    ],
  },
  // Few calls, or slow ones, leave little to learn from.
  'model-batch': { phases: [{ seconds: 300, servers: 200, ms: 12_000, cv: 0.8 }] },
  'five-seconds': { phases: [{ seconds: 5, servers: 100, ms: 150 }] },
  'ten-minute-jobs': { phases: [{ seconds: 21_600, servers: 200, ms: 600_000, cv: 0.5 }] },
  'few-noisy': { phases: [{ seconds: 300, servers: 4, ms: 500, cv: 1.5 }] },
  // A lightly used service has nothing to gain from a limit, and must lose nothing to it.
  'light-bad-input': { phases: [{ seconds: 600, servers: 50, ms: 200, arrivals: 10, errorRate: 0.03 }] },
  'light-much-bad-input': { phases: [{ seconds: 600, servers: 50, ms: 200, arrivals: 10, errorRate: 0.3 }] },
  'light-stray-429': { phases: [{ seconds: 600, ...api, servers: 50, ms: 200, arrivals: 20, errorRate: 0.005 }] },
  // Others use the service too.
  'fleet-on-database': { phases: [{ seconds: 200, servers: 16, ms: 30, softness: 0.7, thrash: 0.02, instances: 12 }] },
  'fleet-rejects': {
    phases: [{ seconds: 300, servers: Infinity, ms: 200, rejectAbove: 60, status: 503, instances: 10 }],
  },
  'hundred-instances': { phases: [{ seconds: 600, servers: 400, ms: 1500, instances: 100 }] },
  'clocks-a-minute-apart': { skewMs: 60_000, phases: [{ seconds: 600, servers: 120, ms: 400, instances: 8 }] },
  'heavy-neighbour': { phases: [{ seconds: 300, servers: 40, ms: 150, neighbours: 120 }] },
  // The service misbehaves.
  flapping: {
    phases: [
      { seconds: 15, servers: 60, ms: 120 },
      ...Array.from({ length: 19 }, (_, i) => ({ servers: i % 2 ? 60 : 15 })),
    ],
  },
  cliff: { phases: [{ seconds: 300, servers: 40, ms: 120, thrash: 6 }] },
  'pauses-then-burst': {
    phases: [
      { seconds: 150, servers: 40, ms: 100, pause: [10_000, 800], arrivals: 30 },
      { seconds: 100, arrivals: undefined },
    ],
  },
};
