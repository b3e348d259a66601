import * as check from '../support/option-checks.ts';
import type { Explanation } from '../laws/law.ts';

export interface CloseOptions {
  /** How long to wait for work to finish. */
  timeoutMs?: number | undefined;
}

/** What was left when a close ended: all zero unless it, or a task, timed out. */
export interface CloseReport {
  /** Handlers still running; their signals are aborted. */
  readonly running: number;
  /** Work accepted but never started. */
  readonly waiting: number;
}

export function checkCloseOptions(options: CloseOptions): void {
  check.checkOptions('close', options, { timeoutMs: check.orInfinity(check.durationOrZero) });
}

/** What feeds a lane with work: a limiter, a polled queue or a log. */
export interface Feeder {
  /** True if it takes work from outside, false if callers in this process wait on it. */
  readonly fetches: boolean;
  /** True if it tries refused work again. Its lane then honours a Retry-After in every mode. */
  readonly retries?: boolean;
  /** If set, the lane lets the event loop turn after starting tasks for this long, in every mode. */
  readonly sliceMs?: number;
  /** How long a slot spends fetching its work, beside running it. */
  readonly roundTripMs?: number;
  /** How much work could start if there were slots: a credible estimate, in O(1). It weighs the lane's share. */
  waiting(): number;
  /** Work that is in a retry delay. */
  retrying?(): number;
  /** True if work is waiting that `waiting` leaves out, because its keys are busy. */
  behindKeys?(): boolean;
  /** In an outage, the fewest trial calls a second that it needs, whatever the law advises. */
  leastTrialRate?(): number;
  /** Polls made so far, by what they brought. */
  polls?(): PollCounts;
  /** True while it cannot reach the source of its work. */
  cannotPoll?(now: number): boolean;
  /** True while the source does not take the results of its work. */
  cannotReport?(now: number): boolean;
  /**
   * A slot may be free. Reserve before returning: a turn at a shared budget lasts only that long.
   * It may be called from within `release`, never from within itself, and must not throw. `now` saves a clock reading.
   */
  wake(now: number): void;
  /** Has the last word on what holds up its waiting work. */
  explain?(byLane: Explanation): Explanation;
  /** Resolves once the work accepted so far has finished; nothing if there is none. */
  flush?(): Promise<void> | undefined;
  /** Drains, then calls `lane.close()`. Calling it again is harmless. */
  close(options: CloseOptions): Promise<CloseReport>;
}

export interface PollCounts {
  readonly delivered: number;
  readonly empty: number;
  readonly failed: number;
}
