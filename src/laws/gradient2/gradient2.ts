import type { Advice, Evidence, Law, LawFactory, LawSettings, Load, Pulse, Sample } from '../law.ts';
import { ALLOWANCE, Baseline, gradientOf, isUsed, nextLimit, TOLERANCE } from './rule.ts';
import { type Summary, Window } from './window.ts';

/** Growth is frozen when at least this share of a window's calls fail. */
const FAILING_SHARE = 0.05;
const PROBE_DOWN = {
  /** The share of the limit that is held for one window. */
  share: 0.7,
  /** Latency lower by this share, or this share of calls no longer failing, means that the limit was too high. */
  relief: 0.2,
  /** Calls that end within this many latencies of the step still met the old load. */
  settleLatencies: 1.5,
  /** The first comes early, since the lane may have been born in a flood. */
  firstAfterWindows: 5,
  everyWindows: 30,
};
/** Calls hang when none has finished for this long, and for this many baselines. */
const HANG = { ms: 1000, baselines: 5 };

const REASONS = {
  healthy: `Latency is within ${TOLERANCE} times its baseline, so there is room for more.`,
  slow: `Latency is over ${TOLERANCE} times its baseline.`,
  failing: 'Calls are failing, so the limit does not grow, whatever latency says.',
  starved: 'Less than half of the limit is in use, so there is nothing to learn.',
  probeUp: 'Less than half of the limit is in use, so a little more is offered in case the limit is the cause.',
  probeDown: 'Trying a lower limit, to see whether the downstream is flooded.',
  flooded: 'Latency or failures fell with the limit, so the downstream was flooded.',
  restored: 'The lower limit showed no gain, so the earlier one is back.',
  ordering: 'Work waits behind busy keys, which says nothing about the downstream.',
  hanging: 'No call has finished for far longer than calls usually take.',
} as const;
type Cause = keyof typeof REASONS;

/** What held before a probe down. */
interface Probe {
  readonly settledAt: number;
  readonly limit: number;
  readonly summary: Summary;
}

class Gradient2 implements Law {
  readonly #settings: LawSettings;
  readonly #baseline = new Baseline();
  #window = new Window();
  /** Fractional, because the rule moves by less than one at a time. */
  #limit: number;
  /** The last limit that was really used. Probes up are bounded by it. */
  #usedLimit: number;
  #cause: Cause | undefined;
  #probe: Probe | undefined;
  #windowsToProbe = PROBE_DOWN.firstAfterWindows;
  #lastSampleAt = -Infinity;

  constructor(settings: LawSettings) {
    this.#settings = settings;
    this.#limit = this.#usedLimit = settings.start;
  }

  record(sample: Sample): Advice | undefined {
    this.#lastSampleAt = sample.now;
    if (this.#probe && sample.now < this.#probe.settledAt) return undefined;
    const summary = this.#window.add(sample);
    if (!summary) return undefined;
    return this.#probe ? this.#endProbe(this.#probe, summary, sample) : this.#update(summary, sample);
  }

  pulse(pulse: Pulse): Advice | undefined {
    const baselineMs = this.#baseline.ms;
    const silentMs = Math.min(pulse.oldestMs, pulse.now - this.#lastSampleAt);
    if (baselineMs === undefined || silentMs < Math.max(HANG.ms, HANG.baselines * baselineMs)) return undefined;
    if (pulse.heldBy === 'ordering' || !isUsed(pulse.inFlight, pulse.limit)) return undefined;
    this.#probe = undefined;
    const from = this.#stepFrom(pulse);
    const to = Math.min(from, nextLimit(from, gradientOf(baselineMs, silentMs)));
    return this.#advise(to, 'hanging', { silentMs, baselineMs, inFlight: pulse.inFlight });
  }

  #update(summary: Summary, load: Load): Advice | undefined {
    const { heldByOrdering, ...figures } = summary;
    const { latencyMs, failedShare } = summary;
    const failing = failedShare >= FAILING_SHARE;
    // The latency of an incident must not become the norm.
    const baselineMs = failing ? (this.#baseline.ms ?? latencyMs) : this.#baseline.learn(latencyMs);
    const gradient = gradientOf(baselineMs, latencyMs);
    const evidence = { ...figures, baselineMs, gradient };
    if (heldByOrdering) return this.#advise(this.#limit, 'ordering', evidence);

    const from = this.#stepFrom(load);
    if (!wasUsed(summary, load)) {
      if (failing) return this.#advise(this.#limit, 'failing', evidence);
      const bound = Math.min(this.#settings.max, Math.max(this.#settings.start, this.#usedLimit) + ALLOWANCE);
      if (from >= bound) return this.#advise(this.#limit, 'starved', evidence);
      return this.#advise(Math.min(bound, from + 1), 'probeUp', evidence);
    }

    this.#usedLimit = from;
    const probeIsDue = --this.#windowsToProbe <= 0;
    if (probeIsDue && this.#canProbe(from)) return this.#startProbe(from, summary, load, 'probeDown', evidence);

    let to = nextLimit(from, gradient);
    if (failing && to >= from) return this.#advise(from, 'failing', evidence);
    // A fraction is not carried over from a limit that is not the law's own, so it would never add up to a step.
    if (to > from && this.#isOverruled(load)) to = Math.ceil(to);
    return this.#advise(to, gradient < 1 ? 'slow' : 'healthy', evidence);
  }

  /** An observer's probe would never take effect. */
  #canProbe(limit: number): boolean {
    return !this.#settings.observing && Math.floor(limit) > this.#settings.min;
  }

  #startProbe(limit: number, summary: Summary, load: Load, cause: Cause, evidence: Evidence): Advice | undefined {
    this.#probe = { settledAt: load.now + PROBE_DOWN.settleLatencies * summary.latencyMs, limit, summary };
    this.#windowsToProbe = PROBE_DOWN.everyWindows;
    this.#window = new Window();
    return this.#advise(Math.floor(limit * PROBE_DOWN.share), cause, evidence);
  }

  #endProbe(before: Probe, summary: Summary, load: Load): Advice | undefined {
    this.#probe = undefined;
    const { heldByOrdering, ...figures } = summary;
    const { latencyMs, failedShare } = summary;
    const evidence = { ...figures, latencyBeforeMs: before.summary.latencyMs };
    // Only successes under load can show relief: an outage is fast too.
    const isFair = !heldByOrdering && failedShare < 1 && wasUsed(summary, load);
    if (!isFair || !showsRelief(before.summary, summary)) return this.#advise(before.limit, 'restored', evidence);
    this.#baseline.lowerTo(latencyMs);
    const from = this.#stepFrom(load);
    if (!this.#canProbe(from)) return this.#advise(from, 'flooded', evidence);
    return this.#startProbe(from, summary, load, 'flooded', evidence);
  }

  #isOverruled(load: Load): boolean {
    return this.#settings.observing || load.limit < Math.floor(this.#limit);
  }

  /** Stepping from advice that is not in force would run open-loop. */
  #stepFrom(load: Load): number {
    return this.#isOverruled(load) ? load.limit : this.#limit;
  }

  #advise(limit: number, cause: Cause, evidence: Evidence): Advice | undefined {
    const before = Math.floor(this.#limit);
    this.#limit = Math.min(this.#settings.max, Math.max(this.#settings.min, limit));
    if (Math.floor(this.#limit) === before && cause === this.#cause) return undefined;
    this.#cause = cause;
    return { limit: Math.floor(this.#limit), reason: REASONS[cause], evidence };
  }
}

function showsRelief(before: Summary, after: Summary): boolean {
  if (before.failedShare - after.failedShare > PROBE_DOWN.relief) return true;
  const noiseMs = 2 * Math.hypot(before.latencyErrorMs, after.latencyErrorMs);
  return before.latencyMs - after.latencyMs > Math.max(PROBE_DOWN.relief * before.latencyMs, noiseMs);
}

function wasUsed({ medianInFlight, inFlightSpread }: Summary, { limit }: Load): boolean {
  return isUsed(medianInFlight + inFlightSpread, limit);
}

/**
 * Netflix's Gradient2 rule (see rule.ts), applied once a window, with four guards: use is judged by the median
 * in-flight count, failures freeze growth, a starved lane probes up, and a busy one probes down.
 */
export const gradient2: LawFactory = (settings) => new Gradient2(settings);
