import { Comparison, type ComparisonResult, type Ratio } from '../laws/comparison.ts';
import type { Outcome } from '../laws/law.ts';
import { FlyballError } from '../support/errors.ts';
import * as check from '../support/option-checks.ts';
import { Timer } from '../support/timer.ts';
import type { LaneView } from './gates/gate.ts';
import type { TaskTiming, TaskWatcher } from './lane/task-timing.ts';

export interface CompareOptions {
  /** The fixed number. Default: the lane's `concurrency`. */
  concurrency?: number | undefined;
  /** Ends the comparison early, with what it has. */
  signal?: AbortSignal | undefined;
}

/** The lane as it is, over a fixed number. */
export interface CompareResult {
  /** The fixed number. */
  readonly concurrency: number;
  /** Successes a second. Above 1, the lane as it is does more. */
  readonly throughput: Ratio;
  /** How long a success ran. Below 1, the lane as it is is quicker. */
  readonly latency: Ratio;
  /** False if there was too little work to tell, or the intervals are too wide to say anything. */
  readonly conclusive: boolean;
  /** The finding in plain words, or why there is none. */
  readonly reason: string;
  /** When it ended, in epoch ms. */
  readonly at: number;
}

/** The lane, as a comparison sees it. */
interface Compared extends LaneView {
  readonly timing: TaskTiming;
  /** The lane's `concurrency`, and its `maxConcurrency`. */
  readonly comparable: { readonly concurrency: number; readonly max: number };
  comparing: LaneComparison | undefined;
  lastComparison: CompareResult | undefined;
  /** Runs at this number in place of its own limit and pace, or with nothing goes back to them. */
  tryLimit(concurrency: number | undefined): void;
}

/** It is fixed in advance, since stopping at the first clear interval would make intervals lie. */
const TURNS = 12;
const PULSE_MS = 1000;
/** It gives up on a lane that has had no work for this long, or that has finished none for the longer time. */
const IDLE_MS = 10_000;
const STUCK_MS = 600_000;
/** Unless work waited after this share of calls, the limits were not what set the throughput. */
const LEAST_BACKLOG = 0.25;
/** An interval within this factor of 1 says that the two are alike. */
const ALIKE = 1.15;

const differs = ({ low, high }: Ratio): boolean => low > 1 || high < 1;
const isAlike = ({ low, high }: Ratio): boolean => low > 1 / ALIKE && high < ALIKE;
const times = ({ ratio, low, high }: Ratio): string =>
  `${ratio.toFixed(2)} times${high < Infinity ? ` (${low.toFixed(2)} to ${high.toFixed(2)})` : ''}`;

/** Alternates a lane as it is with a fixed number, on live work. */
export class LaneComparison implements TaskWatcher {
  readonly done: Promise<CompareResult>;
  readonly #lane: Compared;
  readonly #concurrency: number;
  readonly #comparison: Comparison;
  readonly #pulse: Timer;
  readonly #signal: AbortSignal | undefined;
  #resolve!: (result: CompareResult) => void;
  #calls = 0;
  #callsWithBacklog = 0;
  #busyAt: number;
  #endedAt: number;
  #ownSince = Infinity;

  constructor(lane: Compared, options: CompareOptions) {
    check.checkOptions('compare', options, { concurrency: check.count, signal: check.signal });
    const { concurrency = lane.comparable.concurrency, signal } = options;
    check.checkOrder('compare', { concurrency, maxConcurrency: lane.comparable.max }, 'concurrency', 'maxConcurrency');
    if (lane.comparing !== undefined) {
      throw new FlyballError(
        'FLYBALL_COMPARING',
        `Lane "${lane.name}" is being compared already. Wait for that result.`,
      );
    }
    this.#lane = lane;
    this.#concurrency = concurrency;
    this.#signal = signal;
    this.#busyAt = this.#endedAt = lane.clock.now();
    this.#comparison = new Comparison(this.#busyAt);
    this.#pulse = new Timer(lane.clock, () => this.#look());
    this.done = new Promise((resolve) => (this.#resolve = resolve));
    lane.comparing = this;
    lane.timing.watch(this);
    signal?.addEventListener('abort', this.#onAbort);
    this.#pulse.set(PULSE_MS);
    if (signal?.aborted) this.#onAbort();
    else lane.tryLimit(concurrency);
  }

  /** The law hears only of calls that ran wholly at its own limit. */
  isLawsOwn(startedAt: number): boolean {
    return startedAt >= this.#ownSince;
  }

  taskEnded(outcome: Outcome, latencyMs: number, now: number): void {
    if (outcome === 'ignore') return;
    this.#busyAt = this.#endedAt = now;
    this.#calls++;
    if (this.#lane.feeder.waiting() > 0) this.#callsWithBacklog++;
    if (this.#comparison.record({ now, latencyMs, outcome })) this.#changeSide(now);
  }

  /** `cause` completes "It ended early, since ...". */
  end(cause?: string, isDamaging = false): void {
    const lane = this.#lane;
    if (lane.comparing !== this) return;
    lane.comparing = undefined;
    lane.timing.unwatch(this);
    this.#pulse.clear();
    this.#signal?.removeEventListener('abort', this.#onAbort);
    const result = this.#comparison.result(isDamaging);
    const { throughput, latency } = result;
    const finding = isDamaging
      ? { conclusive: true, reason: this.#describeDamage(result) }
      : this.#judge(result, cause);
    lane.lastComparison = { concurrency: this.#concurrency, throughput, latency, ...finding, at: lane.clock.wall() };
    this.#resolve(lane.lastComparison);
    lane.tryLimit(undefined);
  }

  readonly #onAbort = (): void => this.end('its signal was aborted');

  #look(): void {
    const { clock, inFlight, feeder } = this.#lane;
    const now = clock.now();
    if (inFlight + feeder.waiting() > 0) this.#busyAt = now;
    if (now - this.#busyAt >= IDLE_MS) return this.end('the lane had no work');
    if (now - this.#endedAt >= STUCK_MS) return this.end('no call has ended for ten minutes');
    this.#pulse.set(PULSE_MS);
    if (this.#comparison.advance(now)) this.#changeSide(now);
  }

  #changeSide(now: number): void {
    const comparison = this.#comparison;
    if (comparison.plainlyWorse === 'incumbent') return this.end(undefined, true);
    if (comparison.result().turns >= TURNS) return this.end();
    const isOwn = comparison.side === 'challenger';
    this.#ownSince = isOwn ? now : Infinity;
    this.#lane.tryLimit(isOwn ? undefined : this.#concurrency);
  }

  #judge({ throughput, latency }: ComparisonResult, cause?: string): Pick<CompareResult, 'conclusive' | 'reason'> {
    const early = cause === undefined ? '' : ` It ended early, since ${cause}.`;
    if (throughput.high === Infinity)
      return { conclusive: false, reason: `There was too little work to tell.${early}` };
    if (this.#callsWithBacklog < LEAST_BACKLOG * this.#calls) {
      return {
        conclusive: false,
        reason: `There was too little work to tell: it seldom had to wait for a slot.${early}`,
      };
    }
    const conclusive = differs(throughput) || differs(latency) || (isAlike(throughput) && isAlike(latency));
    const figures = `Beside a fixed ${this.#concurrency}, the lane as it is has ${times(throughput)} the throughput and ${times(latency)} the latency.`;
    return {
      conclusive,
      reason: `${figures}${conclusive ? '' : ' That is too uncertain to tell them apart.'}${early}`,
    };
  }

  #describeDamage({ incumbent }: ComparisonResult): string {
    const failed = `${Math.round(100 * incumbent.failedShare)}%`;
    return `It ended early, since a fixed ${this.#concurrency} was doing damage: each success cost at least twice the time, with no more done. ${failed} of its calls failed.`;
  }
}
