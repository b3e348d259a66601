import { sum } from '../../../support/numbers.ts';
import { Durations } from './durations.ts';

const SHORT_SPAN_MS = 10_000;
/** Longest first. */
const LONGER_SPANS_MS = [300_000, 60_000] as const;
/**
 * A lane gets a longer span if twice that span holds fewer calls than this. Twice, so that a busy lane that has
 * slowed down or stopped is not judged by its busy past.
 */
const FEW = 40;

/** What ended between two samples. */
export interface Step {
  readonly from: number;
  readonly to: number;
  readonly succeeded: number;
  /** Every outcome but `success` and `ignore`. */
  readonly failed: number;
  /** Of those, `overload` and `throttled`. */
  readonly refused: number;
  readonly shed: number;
  readonly durations: Durations | undefined;
}

/** A lane's figures over the last `spanMs`. The four counts are rates, per second. */
export interface Figures extends Pick<Step, 'succeeded' | 'failed' | 'refused' | 'shed'> {
  readonly spanMs: number;
  readonly medianMs: number | undefined;
  readonly p99Ms: number | undefined;
}

const callsOf = ({ succeeded, failed, shed }: Step): number => succeeded + failed + shed;

/** The steps of one lane that its figures can still need: ten seconds of them, and FEW more at most. */
export class RecentSteps {
  /** Newest first, and none of them empty. */
  #steps: Step[] = [];
  #since: number | undefined = undefined;

  add(step: Step): Figures {
    const now = step.to;
    this.#since ??= step.from;
    if (callsOf(step) > 0) this.#steps.unshift(step);
    let calls = 0;
    this.#steps = this.#steps.filter((kept) => {
      const isNeeded = now - kept.to < (calls < FEW ? 2 * LONGER_SPANS_MS[0] : SHORT_SPAN_MS);
      calls += callsOf(kept);
      return isNeeded;
    });
    const ageMs = now - this.#since;
    const isQuietFor = (ms: number): boolean =>
      sum(this.#within(2 * ms, now), callsOf) < FEW * Math.min(1, ageMs / (2 * ms));
    return this.#over(Math.min(LONGER_SPANS_MS.find(isQuietFor) ?? SHORT_SPAN_MS, ageMs), now);
  }

  #within(ms: number, now: number): Step[] {
    return this.#steps.filter(({ to }) => now - to < ms);
  }

  #over(wantedMs: number, now: number): Figures {
    const steps = this.#within(wantedMs, now);
    // A blocked event loop makes one long step, which counts whole.
    const spanMs = Math.max(wantedMs, now - (steps.at(-1)?.from ?? now));
    const rate = (key: 'succeeded' | 'failed' | 'refused' | 'shed'): number =>
      (1000 * sum(steps, (step) => step[key])) / spanMs || 0;
    const parts = steps.map(({ durations }) => durations).filter((part) => part !== undefined);
    const [medianMs, p99Ms] = Durations.quantiles(parts, [0.5, 0.99]);
    const [succeeded, failed, refused, shed] = [rate('succeeded'), rate('failed'), rate('refused'), rate('shed')];
    return { spanMs, succeeded, failed, refused, shed, medianMs, p99Ms };
  }
}
