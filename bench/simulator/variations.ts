import type { Scenarios } from './scenarios.ts';

const none = undefined;

/** Other sizes, latencies and mixtures than the main set's, and harder cases. The `knee` law was tuned on both. */
export const variations: Scenarios = {
  'one-server': { phases: [{ seconds: 200, servers: 1, ms: 30 }] },
  'two-servers': { phases: [{ seconds: 300, servers: 2, ms: 200, cv: 0.8 }] },
  'seven-servers': { phases: [{ seconds: 200, servers: 7, ms: 60, cv: 1 }] },
  'constant-calls': { phases: [{ seconds: 200, servers: 90, ms: 300, cv: 0 }] },
  microseconds: { phases: [{ seconds: 2, servers: 3, ms: 0.025 }] },
  'ten-minute-calls': { phases: [{ seconds: 86_400, servers: 70, ms: 600_000, cv: 0.4 }] },
  'slow-and-wide': { phases: [{ seconds: 1200, servers: 700, ms: 8000, cv: 0.5 }] },
  'short-and-narrow': { phases: [{ seconds: 20, servers: 6, ms: 50 }] },
  'softer-knee': { phases: [{ seconds: 300, servers: 25, ms: 60, softness: 0.8, cv: 0.6 }] },
  'firmer-knee': { phases: [{ seconds: 300, servers: 200, ms: 400, softness: 0.25 }] },
  'big-database': { phases: [{ seconds: 200, servers: 16, ms: 20, cv: 0.7, softness: 1, thrash: 0.03 }] },
  'one-hot-row': { phases: [{ seconds: 200, servers: 1, ms: 6, cv: 1, softness: 0.7, thrash: 0.002 }] },
  'database-switch': {
    phases: [
      { seconds: 30, servers: 2, ms: 1, softness: 1, thrash: 0.01 },
      { seconds: 30, servers: 4, ms: 7, cv: 1, softness: 0.7, thrash: 0.003 },
      { seconds: 30, servers: 250, ms: 50, cv: 0.05, softness: 0.2, thrash: 0 },
      { seconds: 30, servers: 2, ms: 1, cv: 0.3, softness: 1, thrash: 0.01 },
    ],
  },
  'hard-thrash': { phases: [{ seconds: 300, servers: 100, ms: 250, thrash: 2 }] },
  'mild-thrash': { phases: [{ seconds: 300, servers: 10, ms: 40, cv: 0.6, thrash: 0.3 }] },
  'flooded-at-ceiling': { start: 1000, phases: [{ seconds: 300, servers: 40, ms: 100, cv: 0.6 }] },
  'flooded-thrash': { start: 200, phases: [{ seconds: 300, servers: 25, ms: 60, thrash: 0.3 }] },
  'starts-at-one': { start: 1, phases: [{ seconds: 120, servers: 120, ms: 200 }] },
  'capacity-steps': {
    phases: [
      { seconds: 80, servers: 20, ms: 80, cv: 0.5 },
      { seconds: 80, servers: 100 },
      { seconds: 80, servers: 55 },
      { seconds: 80, servers: 5 },
    ],
  },
  'brief-dip': {
    phases: [
      { seconds: 15, servers: 40, ms: 100, cv: 0.17 },
      { seconds: 15, servers: 8 },
      { seconds: 15, servers: 40 },
    ],
  },
  'slower-and-wider': {
    phases: [
      { seconds: 100, servers: 20, ms: 50 },
      { seconds: 100, servers: 200, ms: 300 },
      { seconds: 100, servers: 30, ms: 100 },
    ],
  },
  'small-shifts': {
    phases: [
      { seconds: 80, servers: 40, ms: 100 },
      { seconds: 80, ms: 135 },
      { seconds: 80, ms: 180, servers: 70 },
      { seconds: 80, ms: 130 },
    ],
  },
  'few-slow-calls': { phases: [{ seconds: 300, servers: 24, ms: 15, slow: [0.04, 80] }] },
  'mostly-hits': { phases: [{ seconds: 300, servers: 30, ms: 2, slow: [0.2, 150] }] },
  'rarer-stragglers': { phases: [{ seconds: 300, servers: 40, ms: 40, slow: [0.003, 300] }] },
  'soft-and-mixed': { phases: [{ seconds: 300, servers: 20, ms: 20, softness: 0.5, slow: [0.1, 20] }] },
  'heavier-tail': { phases: [{ seconds: 300, servers: 25, ms: 80, cv: 3 }] },
  'fast-wander': { phases: [{ seconds: 300, servers: 20, ms: 40, wander: 0.6 }] },
  'slow-wander': { phases: [{ seconds: 400, servers: 150, ms: 600, wander: 0.4 }] },
  'soft-wander': { phases: [{ seconds: 200, servers: 4, ms: 8, softness: 0.8, wander: 0.4 }] },
  'few-neighbours': { phases: [{ seconds: 300, servers: 40, ms: 100, neighbours: 12 }] },
  'many-neighbours': {
    phases: [
      { seconds: 100, servers: 30, ms: 60 },
      { seconds: 100, neighbours: 60 },
      { seconds: 100, neighbours: 0 },
    ],
  },
  'rejects-503': { phases: [{ seconds: 300, servers: Infinity, ms: 250, rejectAbove: 130, status: 503 }] },
  'rejects-429': { phases: [{ seconds: 300, servers: Infinity, ms: 100, rejectAbove: 30, status: 429 }] },
  'rejects-above-two': { phases: [{ seconds: 300, servers: Infinity, ms: 80, rejectAbove: 2, status: 503 }] },
  'rejects-slow-calls': { phases: [{ seconds: 1200, servers: Infinity, ms: 3000, rejectAbove: 20 }] },
  'short-line': { phases: [{ seconds: 300, servers: 30, ms: 100, rejectAbove: 36, status: 503 }] },
  'moving-wall': {
    phases: [
      { seconds: 100, servers: Infinity, ms: 150, rejectAbove: 80, status: 503 },
      { seconds: 100, rejectAbove: 12 },
      { seconds: 100, rejectAbove: 120 },
    ],
  },
  'small-burst': { phases: [{ seconds: 300, servers: Infinity, ms: 120, perSecond: 100, burst: 0.05, status: 429 }] },
  'big-burst': { phases: [{ seconds: 600, servers: Infinity, ms: 100, perSecond: 50, burst: 30, status: 429 }] },
  'one-a-second': { phases: [{ seconds: 1800, servers: Infinity, ms: 150, perSecond: 1, burst: 3, status: 429 }] },
  'silent-quota': { phases: [{ seconds: 300, servers: Infinity, ms: 150, perSecond: 200 }] },
  'tiny-silent-quota': { phases: [{ seconds: 600, servers: Infinity, ms: 40, perSecond: 10 }] },
  'quota-503': { phases: [{ seconds: 600, servers: Infinity, ms: 130, perSecond: 20, status: 503 }] },
  'moving-quota': {
    phases: [
      { seconds: 120, servers: 100, ms: 150, perSecond: 200, status: 429 },
      { seconds: 120, perSecond: 40 },
      { seconds: 120, perSecond: none },
    ],
  },
  'tight-timeouts': { phases: [{ seconds: 300, servers: 50, ms: 200, timeoutMs: 450 }] },
  'deep-timeouts': { start: 600, phases: [{ seconds: 300, servers: 15, ms: 60, timeoutMs: 800 }] },
  'bad-input': { phases: [{ seconds: 300, servers: 50, ms: 100, errorRate: 0.3 }] },
  'rare-errors': { phases: [{ seconds: 300, servers: 30, ms: 80, errorRate: 0.03, status: 503 }] },
  'narrow-and-flaky': { phases: [{ seconds: 300, servers: 4, ms: 40, errorRate: 0.15, status: 503 }] },
  'stray-429s': { phases: [{ seconds: 300, servers: 60, ms: 150, errorRate: 0.05, status: 429 }] },
  'errors-come-and-go': {
    phases: [
      { seconds: 80, servers: 70, ms: 150, status: 503 },
      { seconds: 80, errorRate: 0.25 },
      { seconds: 80, errorRate: 0, rejectAbove: 40 },
    ],
  },
  'wide-outage': {
    phases: [
      { seconds: 100, servers: 300, ms: 600, status: 503 },
      { seconds: 60, errorRate: 1 },
      { seconds: 60, errorRate: 0 },
    ],
  },
  'born-in-outage': {
    phases: [
      { seconds: 20, servers: 40, ms: 100, errorRate: 1, status: 503 },
      { seconds: 100, errorRate: 0 },
    ],
  },
  'busy-arrivals': { phases: [{ seconds: 300, servers: 100, ms: 200, arrivals: 350 }] },
  'slow-arrivals': { phases: [{ seconds: 1800, servers: Infinity, ms: 5000, cv: 0, arrivals: 8 }] },
  'rising-arrivals': {
    phases: [
      { seconds: 100, servers: 80, ms: 120, cv: 0.6, arrivals: 50 },
      { seconds: 100, arrivals: 250 },
      { seconds: 100, arrivals: 500 },
    ],
  },
  pair: { phases: [{ seconds: 300, servers: 50, ms: 100, instances: 2 }] },
  'soft-fleet': { phases: [{ seconds: 300, servers: 20, ms: 40, softness: 0.7, instances: 6 }] },
  'big-fleet': { phases: [{ seconds: 400, servers: 200, ms: 300, instances: 40 }] },
  'hungry-fleet': { phases: [{ seconds: 300, servers: 500, ms: 600, instances: 4 }] },
  'fleet-2s-apart': { skewMs: 2000, phases: [{ seconds: 600, servers: 120, ms: 250, instances: 8 }] },
  'fleet-out-of-step': { skewMs: 60_000, phases: [{ seconds: 600, servers: 100, ms: 200, instances: 6 }] },
  'fast-skewed-fleet': { skewMs: 250, phases: [{ seconds: 300, servers: 40, ms: 50, instances: 5 }] },
  'fleet-capacity-drop': {
    phases: [
      { seconds: 150, servers: 150, ms: 250, instances: 6 },
      { seconds: 150, servers: 40 },
      { seconds: 150, servers: 150 },
    ],
  },
  'fleet-quota': { phases: [{ seconds: 300, servers: Infinity, ms: 150, perSecond: 300, status: 429, instances: 6 }] },
  'fleet-rejects': { phases: [{ seconds: 300, servers: Infinity, ms: 200, rejectAbove: 90, instances: 5 }] },
  'scale-out': {
    phases: [
      { seconds: 120, servers: 200, ms: 300, instances: 2 },
      { seconds: 120, instances: 3 },
      { seconds: 200, instances: 10 },
    ],
  },
};

/** Never used for tuning: the figures for these show how the law does on workloads that it has not met. */
export const heldOut: Scenarios = {
  'five-servers': { phases: [{ seconds: 240, servers: 5, ms: 350, cv: 0.5 }] },
  'two-hundred-servers': { phases: [{ seconds: 240, servers: 220, ms: 330, cv: 0.9 }] },
  'half-minute-job': { phases: [{ seconds: 30, servers: 70, ms: 200, cv: 0.5 }] },
  'low-ceiling': { max: 60, phases: [{ seconds: 200, servers: 90, ms: 140 }] },
  'minute-calls': { phases: [{ seconds: 14_400, servers: 35, ms: 60_000, cv: 0.8 }] },
  'gentle-knee': { phases: [{ seconds: 300, servers: 90, ms: 220, softness: 0.6 }] },
  'eight-core-database': { phases: [{ seconds: 200, servers: 8, ms: 9, softness: 0.9, thrash: 0.02 }] },
  'medium-thrash': { phases: [{ seconds: 300, servers: 55, ms: 130, thrash: 0.7 }] },
  'flooded-start': { start: 350, phases: [{ seconds: 300, servers: 18, ms: 70 }] },
  'capacity-dip': {
    phases: [
      { seconds: 100, servers: 130, ms: 220 },
      { seconds: 100, servers: 26 },
      { seconds: 100, servers: 95 },
    ],
  },
  'threefold-shift': {
    phases: [
      { seconds: 100, servers: 35, ms: 180 },
      { seconds: 100, ms: 60 },
      { seconds: 100, ms: 200 },
    ],
  },
  'quarter-slow': { phases: [{ seconds: 300, servers: 75, ms: 25, slow: [0.25, 30] }] },
  'odd-straggler': { phases: [{ seconds: 300, servers: 28, ms: 18, slow: [0.02, 120] }] },
  'long-tail': { phases: [{ seconds: 300, servers: 110, ms: 260, cv: 1.6 }] },
  drifting: { phases: [{ seconds: 300, servers: 45, ms: 95, wander: 0.4 }] },
  'passing-neighbours': {
    phases: [
      { seconds: 120, servers: 90, ms: 200 },
      { seconds: 120, neighbours: 50 },
      { seconds: 120, neighbours: 0 },
    ],
  },
  'rejects-above-nine': { phases: [{ seconds: 300, servers: Infinity, ms: 60, rejectAbove: 9, status: 503 }] },
  'middling-quota': { phases: [{ seconds: 300, servers: 200, ms: 450, perSecond: 75, burst: 0.3, status: 429 }] },
  'four-a-second': { phases: [{ seconds: 900, servers: Infinity, ms: 90, perSecond: 4, status: 429 }] },
  'late-timeouts': { start: 300, phases: [{ seconds: 300, servers: 35, ms: 150, timeoutMs: 900 }] },
  'fifth-fails': { phases: [{ seconds: 300, servers: 65, ms: 130, errorRate: 0.2, status: 503 }] },
  'two-outages': {
    phases: [
      { seconds: 60, servers: 25, ms: 70, status: 503 },
      { seconds: 15, errorRate: 1 },
      { seconds: 60, errorRate: 0 },
      { seconds: 45, errorRate: 1 },
      { seconds: 60, errorRate: 0 },
    ],
  },
  'lull-and-rush': {
    phases: [
      { seconds: 90, servers: 85, ms: 160, thrash: 0.3, arrivals: 100 },
      { seconds: 90, arrivals: none },
      { seconds: 90, arrivals: 100 },
      { seconds: 90, arrivals: none },
    ],
  },
  'fleet-of-twelve': { phases: [{ seconds: 400, servers: 100, ms: 180, instances: 12 }] },
  'fleet-1s-apart': { skewMs: 1000, phases: [{ seconds: 600, servers: 220, ms: 450, instances: 10 }] },
  'three-then-seven': {
    phases: [
      { seconds: 200, servers: 140, ms: 280, instances: 3 },
      { seconds: 200, instances: 7 },
    ],
  },
};
