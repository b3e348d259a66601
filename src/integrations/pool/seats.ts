import { Budget } from '../../support/budget.ts';
import { FlyballError } from '../../support/errors.ts';
import { atOnce } from '../../support/option-checks.ts';
import type { Events, PoolApplicant, PoolSeat, PoolSnapshot } from '../../core/index.ts';
import type { CustomPool, PoolUsage } from './gauges.ts';
import { PoolMonitor, type MonitoredLane } from './monitor.ts';
import {
  type ConnectionNeed,
  connectionsOf,
  DEFAULT_SAFETY_MARGIN,
  defaultMargin,
  describeMisfit,
  type Wording,
} from './sizing.ts';

/** What a lane's link says about its use of the pool. */
type Terms = Omit<MonitoredLane, 'lane'> & { readonly safetyMargin?: number | undefined };

interface SeatedLane extends MonitoredLane {
  readonly safetyMargin: number | undefined;
  readonly claim: ConnectionNeed;
  /** A fixed number that the user gave: it must fit beside the others of its kind, not only alone. */
  readonly firm: boolean;
}

const IN_CODE: Wording = {
  size: "the pool's size",
  margin: 'safetyMargin',
  connections: 'connectionsPerTask',
  autoSize: 'create the pool with the size that autoPoolSize() gives',
};

/** The greatest number of tasks that the user asked for and that the lane's mode uses. */
function claimOf({ lane, mode, given }: PoolApplicant, connectionsPerTask: number): ConnectionNeed {
  const ceiling = mode === 'fixed' ? [] : (['maxConcurrency'] as const);
  const setting = [...ceiling, 'concurrency' as const, 'minConcurrency' as const].find(
    (key) => given[key] !== undefined,
  );
  return { owner: `lane "${lane}"`, setting, tasks: (setting && given[setting]) ?? 1, connectionsPerTask };
}

let unnamedPools = 0;

/** One pool's budget, and the lanes that share it. */
export class PoolSeats {
  readonly budget: Budget;
  readonly #pool: CustomPool;
  readonly #size: number;
  readonly #members = new Set<SeatedLane>();
  /** One for each controller that has a lane here. */
  readonly #monitors = new Map<Events, PoolMonitor>();
  #name: string | undefined;

  constructor(pool: CustomPool) {
    this.#pool = pool;
    this.#size = pool.size;
    this.budget = new Budget(this.#size);
  }

  /** Takes note of a new link. The first to give a name names the pool. */
  register({ name, safetyMargin, connectionsPerTask = 1 }: Partial<Terms> & { name?: string | undefined }): void {
    this.#name ??= name;
    if (this.#members.size > 0) return;
    const margin = safetyMargin ?? defaultMargin(this.#size, connectionsPerTask);
    this.budget.resize(Math.max(0, this.#size - margin));
  }

  seat(applicant: PoolApplicant, terms: Terms): PoolSeat {
    const { lane, mode, given, events } = applicant;
    const { connectionsPerTask, safetyMargin } = terms;
    const widest = claimOf(applicant, connectionsPerTask);
    const firm = mode !== 'enforce' && given.concurrency !== undefined;
    const claim = firm ? { ...widest, setting: 'concurrency', tasks: applicant.concurrency } : widest;
    const member: SeatedLane = { ...terms, lane, safetyMargin, claim, firm };

    const others = [...this.#members];
    const margin = this.#marginFor([...others, member]);
    const firmClaims = others.filter((other) => other.firm).map((other) => other.claim);
    this.#demandFit(lane, margin, claim, firm ? firmClaims : []);
    this.#demandFit(lane, margin, widest, []);
    if (margin > this.#margin) {
      // A wider margin takes room from the lanes that are here already.
      for (const other of others) {
        this.#demandFit(lane, margin, other.claim, other.firm ? firmClaims.filter((one) => one !== other.claim) : []);
      }
    }

    this.#members.add(member);
    this.budget.resize(this.#size - margin);
    this.#warnOfSmallPool(events);
    const stopWatching = this.#watch(applicant, member);
    const room = Math.floor((this.budget.size - connectionsOf(firmClaims)) / connectionsPerTask);
    return {
      concurrency: given.concurrency ?? Math.min(applicant.concurrency, Math.max(room, given.minConcurrency ?? 1)),
      leave: () => {
        if (!this.#members.delete(member)) return;
        stopWatching();
        // The margin may narrow, but never widens under lanes that were checked against it.
        if (this.#members.size === 0) return;
        this.budget.resize(this.#size - Math.min(this.#margin, this.#marginFor([...this.#members])));
      },
    };
  }

  snapshot(): PoolSnapshot {
    const { inUse, waiters } = this.#usage();
    return {
      name: this.name,
      size: this.#size,
      safetyMargin: this.#margin,
      reserved: this.budget.used,
      inUse,
      waiters,
      utilisation: inUse / this.#size,
    };
  }

  get name(): string {
    this.#name ??= ++unnamedPools === 1 ? 'pool' : `pool-${unnamedPools}`;
    return this.#name;
  }

  /** A custom pool that throws must not break every snapshot; the monitor reports it. */
  #usage(): PoolUsage {
    try {
      return atOnce('usage', this.#pool.usage());
    } catch {
      return { inUse: 0, waiters: 0 };
    }
  }

  get #margin(): number {
    return this.#size - this.budget.size;
  }

  /** The greatest margin that a lane's link gives, or else the default. */
  #marginFor(members: readonly SeatedLane[]): number {
    const given = members.flatMap(({ safetyMargin }) => safetyMargin ?? []);
    if (given.length > 0) return Math.max(...given);
    return defaultMargin(this.#size, Math.max(...members.map((member) => member.connectionsPerTask)));
  }

  #demandFit(lane: string, margin: number, claim: ConnectionNeed, beside: readonly ConnectionNeed[]): void {
    const misfit = describeMisfit({ size: this.#size, margin, claim, beside }, IN_CODE);
    if (misfit)
      throw new FlyballError('FLYBALL_POOL_TOO_SMALL', `Lane "${lane}" does not fit "${this.name}". ${misfit}`);
  }

  #warnOfSmallPool(events: Events): void {
    const chosen = [...this.#members].some(({ safetyMargin }) => safetyMargin !== undefined);
    if (chosen || this.#margin === DEFAULT_SAFETY_MARGIN) return;
    events.warnSparingly({
      code: 'FLYBALL_POOL_MARGIN_REDUCED',
      message:
        `"${this.name}" has a size of ${this.#size}, too small for the default safety margin of ${DEFAULT_SAFETY_MARGIN}, ` +
        `so it keeps ${this.#margin} and leaves tasks ${this.budget.size}. Enlarge the pool, or set safetyMargin.`,
    });
  }

  #watch({ clock, events }: PoolApplicant, watcher: MonitoredLane): () => void {
    const watched = {
      budget: this.budget,
      usage: () => atOnce('usage', this.#pool.usage()),
      snapshot: () => this.snapshot(),
    };
    const monitor = this.#monitors.get(events) ?? new PoolMonitor(watched, clock, events);
    this.#monitors.set(events, monitor);
    monitor.add(watcher);
    return () => {
      monitor.remove(watcher);
      if (monitor.isIdle) this.#monitors.delete(events);
    };
  }
}

const seatsByPool = new WeakMap<CustomPool, PoolSeats>();

export function seatsOf(pool: CustomPool): PoolSeats {
  const seats = seatsByPool.get(pool) ?? new PoolSeats(pool);
  seatsByPool.set(pool, seats);
  return seats;
}
