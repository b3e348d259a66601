// Scores a phase against the best fixed limit chosen with hindsight; docs/benchmarks.md explains the factors.
import { meanMs, slowdown } from './downstream.ts';
import type { Phase } from './scenarios.ts';

/** The knee is the least concurrency that gives this share of the peak throughput. */
const KNEE = 0.8;
/** Latency may be this many times the knee's before it costs any score. */
const TOLERANCE = 1.5;
/** Calls that may fail unpunished in an outage: some to notice it, some a second to see it end. */
const OUTAGE = { toNotice: 500, perSecond: 10 };

export interface Tally {
  ok: number;
  failed: number;
  tookMs: number;
  ownMs: number;
}

interface Performance {
  /** Successes a second. */
  readonly rate: number;
  /** Latency over the unloaded latency. */
  readonly stretch: number;
}

export function scorePhase(phase: Phase, tally: Tally, doneByInstance: number[], max: number): number {
  const { errorRate = 0, seconds } = phase;
  const { ok, failed, tookMs, ownMs } = tally;
  if (errorRate === 1) return Math.min(1, (OUTAGE.toNotice + OUTAGE.perSecond * seconds) / failed);
  if (ok === 0) return 0;

  const fixed = everyFixedLimit(phase, max * doneByInstance.length);
  const peak = Math.max(...fixed.map(({ rate }) => rate));
  const allowed = TOLERANCE * fixed.find(({ rate }) => rate >= KNEE * peak)!.stretch;
  const worth = ({ rate, stretch }: Performance): number => rate * Math.min(1, allowed / stretch);
  const ideal = Math.max(...fixed.map(worth)) * (1 - errorRate);
  const got = worth({ rate: ok / seconds, stretch: tookMs / ownMs }) * (ok / (ok + failed));
  return Math.min(1, got / ideal) * fairness(doneByInstance);
}

function everyFixedLimit(phase: Phase, ceiling: number): Performance[] {
  const { rejectAbove = Infinity, perSecond = Infinity, arrivals = Infinity, errorRate = 0, neighbours = 0 } = phase;
  return Array.from({ length: Math.min(ceiling, rejectAbove) }, (_, below) => {
    const stretch = slowdown(phase, below + 1 + neighbours);
    const served = (1000 * (below + 1)) / (meanMs(phase) * stretch);
    return { rate: Math.min(served, perSecond, arrivals * (1 - errorRate)), stretch };
  });
}

/** Jain's index: 1 when every instance finished the same amount of work. */
function fairness(counts: number[]): number {
  const total = counts.reduce((a, b) => a + b, 0);
  return total ** 2 / (counts.length * counts.reduce((a, b) => a + b * b, 0));
}
