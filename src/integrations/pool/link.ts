import type { Budget } from '../../support/budget.ts';
import * as check from '../../support/option-checks.ts';
import type { PoolApplicant, PoolLink, PoolSeat, PoolSnapshot } from '../../core/index.ts';
import { gaugeOf } from './gauges.ts';
import { type PoolSeats, seatsOf } from './seats.ts';

export interface LinkOptions {
  /** Shown in snapshots, metrics and warnings. Default `pool`, then `pool-2` and so on. */
  name?: string | undefined;
  /** Connections that no task may take, kept for heartbeats and other system queries. Default 5. */
  safetyMargin?: number | undefined;
  /** The most connections that one task holds at the same time. Default 1. */
  connectionsPerTask?: number | undefined;
  /** Time between heartbeat notices, or Infinity for none. Default 30,000. */
  heartbeatMs?: number | undefined;
  /** How long a full pool may hand out nothing to its waiters before a deadlock is reported. Default 5,000. */
  deadlockMs?: number | undefined;
}

const LINK_RULES: check.Rules<LinkOptions> = {
  name: check.text,
  safetyMargin: check.wholeFrom(0),
  connectionsPerTask: check.count,
  heartbeatMs: check.orInfinity(check.duration),
  deadlockMs: check.duration,
};

export class LinkedPool implements PoolLink {
  readonly budget: Budget;
  readonly connectionsPerTask: number;
  readonly #seats: PoolSeats;
  readonly #options: LinkOptions;

  constructor(seats: PoolSeats, options: LinkOptions) {
    this.#seats = seats;
    this.#options = { ...options };
    this.budget = seats.budget;
    this.connectionsPerTask = options.connectionsPerTask ?? 1;
  }

  join(applicant: PoolApplicant): PoolSeat {
    return this.#seats.seat(applicant, { ...this.#options, connectionsPerTask: this.connectionsPerTask });
  }

  snapshot(): PoolSnapshot {
    return this.#seats.snapshot();
  }

  /** Another link to the same pool, for a config file's settings to win over the code's. */
  with({ safetyMargin, connectionsPerTask }: LinkOptions): LinkedPool {
    return new LinkedPool(this.#seats, {
      ...this.#options,
      safetyMargin: safetyMargin ?? this.#options.safetyMargin,
      connectionsPerTask: connectionsPerTask ?? this.connectionsPerTask,
    });
  }
}

/**
 * Ties lanes to a connection pool: pass the result as a lane's `pool` option.
 * `pool` is a pg Pool, a mysql2 pool, a knex instance or a `CustomPool`. All links to one pool share one budget.
 */
export function linkPool(pool: object, options: LinkOptions = {}): PoolLink {
  check.checkOptions('linkPool', options, LINK_RULES);
  const seats = seatsOf(gaugeOf(pool));
  seats.register(options);
  return new LinkedPool(seats, options);
}
