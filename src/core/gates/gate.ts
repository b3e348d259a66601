import type { Explanation, HeldBy } from '../../laws/law.ts';
import type { Clock } from '../../support/clock.ts';
import type { ErrorCode } from '../../support/error-codes.ts';
import type { Events } from '../events.ts';
import type { FullVerdict } from '../outcomes/classify.ts';
import type { Cost } from '../quotas/quotas.ts';
import type { Holder } from '../../capacity/memory/account.ts';

/** What a slot is wanted for. Every gate sees the same ticket, from `admits` to `giveBack`. */
export interface Ticket {
  /**
   * - `work`: a call, a job or a record;
   * - `standby`: a long poll of an idle queue, which waits in no line and sets no timer when it is refused;
   * - `drain`: work already fetched, while its lane closes.
   */
  readonly purpose: 'work' | 'standby' | 'drain';
  /** Left out where it is not given, or not yet known. */
  readonly cost?: Cost | undefined;
  /** For an HTTP request, its method and path. */
  readonly route?: string | undefined;
}

export interface AnsweredCall {
  readonly ticket: Ticket;
  /** Its place among the lane's starts, from 1. */
  readonly serial: number;
  readonly startedAt: number;
  readonly size: number | undefined;
}

export const TICKETS: Readonly<Record<'work' | 'standby', Ticket>> = {
  work: { purpose: 'work' },
  standby: { purpose: 'standby' },
};

/**
 * A lane asks its gates in this order. One order for all lanes keeps those that share two budgets from deadlock.
 * - `time`: opens with time or from outside, so a wait at it is no stall;
 * - `process`: the process's slots;
 * - `shared`: anything else that opens when a task of some lane ends.
 */
export const GATE_KINDS = ['time', 'process', 'shared'] as const;

/** One condition for starting a task. A lane takes from all its gates, or from none. */
export interface Gate {
  readonly kind: (typeof GATE_KINDS)[number];
  /** Takes nothing. After a no, the gate must wake its lane when it may have room; the lane's own releases do too. */
  admits(ticket: Ticket, now: number): boolean;
  /** Why it refused. Nothing leaves the explanation to the lane's limit. */
  explain(now: number): Explanation | undefined;

  /** Every gate has just admitted the ticket. */
  take?(ticket: Ticket, now: number): void;
  /** The slot's handler starts. From here on a `standby` ticket is given as a `work` one. */
  started?(ticket: Ticket, now: number): void;
  /** The handler has ended or timed out. */
  answered?(call: AnsweredCall, verdict: FullVerdict, now: number): void;
  /** Once for each `take`, even if the gate has left the lane since. To wake other lanes here, use `wakeLater`. */
  giveBack?(ticket: Ticket, used: boolean, now: number): void;

  /** True to let a finished slot go straight to the next ticket, whatever it is, with no `giveBack`, `admits` or `take`. */
  readonly mayPassOn?: boolean;

  /** True while it is shut by the user's pause, so that a wait at it is no deadlock. */
  readonly isPaused?: boolean;
  /** What the law is told when this gate has refused. Default `other`. */
  heldBy?(now: number): HeldBy;
  /** The least time before it admits a ticket that has `ahead` others before it. */
  leastWaitMs?(ahead: number, now: number): number;
  /** True while the lane waits for a turn at something shared. */
  readonly isInLine?: boolean;
  /** The lane has started all that it can. `inLaterLine` says that it waits for a turn at a later gate. */
  afterWake?(inLaterLine: boolean): void;
  /** Nothing waits any longer: drop any place in line. */
  withdraw?(): void;
}

/** The lane, as its gates and its other parts see it. `Lane` says what each member means. */
export interface LaneView extends Holder {
  readonly name: string;
  readonly clock: Clock;
  readonly events: Events;
  readonly feeder: { readonly fetches: boolean; waiting(): number };
  readonly gates: {
    readonly shut: Gate | undefined;
    /** For a gate that has refused, and opens with time. The timer keeps the process alive. */
    wakeIn(ms: number, now: number): void;
  };
  readonly random: () => number;
  readonly starts: number;
  heldBy(now: number): HeldBy;
  oldestMs(now: number): number;
  runningSince(time: number): number;
  follow(): void;
  refit(why?: Explanation): void;
  wake(): void;
  warn(code: ErrorCode, message: string): void;
  reportFault(part: 'law' | 'classifier', message: string): void;
  reportAnomaly(): void;
}
