import type { Clock } from '../support/clock.ts';
import type { Budget } from '../support/budget.ts';
import type { Events } from './events.ts';
import type { Mode } from '../support/mode.ts';

export interface PoolSnapshot {
  readonly name: string;
  /** The pool's greatest number of connections. */
  readonly size: number;
  readonly safetyMargin: number;
  /** Connections reserved for tasks. */
  readonly reserved: number;
  /** Connections checked out, by anyone. */
  readonly inUse: number;
  /** Callers waiting inside the pool for a connection. */
  readonly waiters: number;
  /** `inUse` over `size`. */
  readonly utilisation: number;
}

/** A lane that asks to use a pool. */
export interface PoolApplicant {
  readonly lane: string;
  readonly mode: Mode;
  /** With defaults filled in. */
  readonly concurrency: number;
  /** Only the numbers that the user gave. */
  readonly given: {
    readonly concurrency?: number | undefined;
    readonly minConcurrency?: number | undefined;
    readonly maxConcurrency?: number | undefined;
  };
  readonly clock: Clock;
  readonly events: Events;
}

export interface PoolSeat {
  /** The lane's starting (or fixed) limit, after a default has given way to the pool. */
  readonly concurrency: number;
  /** Called once, when the lane closes. */
  leave(): void;
}

/** What `linkPool` returns. Its members are flyball's own, and no part of the public interface. */
export interface PoolLink {
  /** In connections, less the safety margin. One for each pool, however often it is linked. */
  readonly budget: Budget;
  readonly connectionsPerTask: number;
  /** Throws if the lane does not fit. */
  join(applicant: PoolApplicant): PoolSeat;
  snapshot(): PoolSnapshot;
}
