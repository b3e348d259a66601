// Yardsticks: the three laws of Netflix's concurrency-limits, written here from their formulas. This is not Netflix's
// code. Each has its default constants, but the scenario's start and ceiling, and a floor of 1.
import { Baseline, gradientOf, isUsed, nextLimit } from '../../src/laws/gradient2/rule.ts';

export interface Call {
  readonly endedAt: number;
  readonly latencyMs: number;
  /** When the call began, counting itself. */
  readonly inFlight: number;
  readonly dropped: boolean;
}

/** Returns the next limit, which may be fractional. */
export type Rule = (limit: number, call: Call) => number;

/** The plain rule, with none of the guards of flyball's `gradient2`. It ignores drops. */
export function gradient2(): Rule {
  const baseline = new Baseline();
  return (limit, { latencyMs, inFlight }) => {
    const baselineMs = baseline.learn(latencyMs);
    return isUsed(inFlight, limit) ? nextLimit(limit, gradientOf(baselineMs, latencyMs)) : limit;
  };
}

/** Estimates the downstream's queue from the least latency seen, which it forgets every 15 to 30 limits of samples. */
export function vegas(random: () => number): Rule {
  const drawSpan = (): number => 15 * (1 + random());
  let span = drawSpan();
  let age = 0;
  let leastMs = Infinity;
  return (limit, { latencyMs, inFlight, dropped }) => {
    if (++age >= span * limit) [span, age, leastMs] = [drawSpan(), 0, Infinity];
    if (latencyMs < leastMs) {
      leastMs = latencyMs;
      return limit;
    }
    const step = Math.max(1, Math.floor(Math.log10(limit)));
    const queued = Math.ceil(limit * (1 - leastMs / latencyMs));
    if (dropped) return limit - step;
    if (!isUsed(inFlight, limit)) return limit;
    if (queued <= step) return limit + 6 * step;
    if (queued < 3 * step) return limit + step;
    return queued > 6 * step ? limit - step : limit;
  };
}

export function aimd(): Rule {
  return (limit, { latencyMs, inFlight, dropped }) => {
    if (dropped || latencyMs > 5000) return Math.floor(limit * 0.9);
    return isUsed(inFlight, limit) ? limit + 1 : limit;
  };
}

/** Netflix's wrapper: one update a second, from the mean latency and the peak in flight of at least ten calls. */
export function windowed(rule: Rule): Rule {
  const empty = { calls: 0, totalMs: 0, inFlight: 0, dropped: false };
  let window = { ...empty };
  let closesAt = -Infinity;
  return (limit, { endedAt, latencyMs, inFlight, dropped }) => {
    if (latencyMs < 0.1) return limit;
    window.calls++;
    window.totalMs += latencyMs;
    window.inFlight = Math.max(window.inFlight, inFlight);
    window.dropped ||= dropped;
    if (endedAt <= closesAt) return limit;
    const { calls, totalMs, ...rest } = window;
    window = { ...empty };
    closesAt = endedAt + 1000;
    return calls < 10 ? limit : rule(limit, { endedAt, latencyMs: totalMs / calls, ...rest });
  };
}
