import type { Budget } from '../../support/budget.ts';
import type { ErrorCode } from '../../support/error-codes.ts';
import { messageOf } from '../../support/errors.ts';
import type { Events, PoolSnapshot } from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';
import type { Clock } from '../../support/clock.ts';
import { Timer } from '../../support/timer.ts';
import type { PoolUsage } from './gauges.ts';
import { describeDeadlock, describeHighUse, describeUse, type LinkedLane } from './reports.ts';

/** A lane on the pool. Where lanes differ, the shortest time that one gives applies. */
export interface MonitoredLane extends LinkedLane {
  readonly heartbeatMs?: number | undefined;
  readonly deadlockMs?: number | undefined;
}

interface MonitoredPool {
  readonly budget: Budget;
  usage(): PoolUsage;
  snapshot(): PoolSnapshot;
}

const DEFAULT_MS = { heartbeatMs: 30_000, deadlockMs: 5000 };
const SAMPLE_MS = 1000;
const HIGH_USE = 0.8;
/** An episode of high use ends after this long without any, so that a pool at the threshold does not flood the log. */
const CALM_MS = 5000;

/** Samples a pool for one controller: the heartbeat, high use and deadlock. */
export class PoolMonitor {
  readonly #pool: MonitoredPool;
  readonly #clock: Clock;
  readonly #events: Events;
  readonly #watchers = new Set<MonitoredLane>();
  readonly #timer: Timer;
  #heartbeatAt: number;
  #highAt = -Infinity;
  #inEpisode = false;
  /** Set while the pool is full and has waiters. */
  #jam: { since: number; progress: unknown; reported: boolean } | undefined;
  #tasksFinished = 0;
  #stopCounting: (() => void) | undefined;

  constructor(pool: MonitoredPool, clock: Clock, events: Events) {
    this.#pool = pool;
    this.#clock = clock;
    this.#events = events;
    this.#timer = new Timer(clock, () => this.#sample(), true);
    this.#heartbeatAt = clock.now();
  }

  get isIdle(): boolean {
    return this.#watchers.size === 0;
  }

  add(watcher: MonitoredLane): void {
    this.#watchers.add(watcher);
    this.#schedule();
  }

  remove(watcher: MonitoredLane): void {
    this.#watchers.delete(watcher);
    if (!this.isIdle) return;
    this.#timer.clear();
    this.#endJam();
  }

  #shortest(key: keyof typeof DEFAULT_MS): number {
    const given = [...this.#watchers].flatMap((watcher) => watcher[key] ?? []);
    return given.length > 0 ? Math.min(...given) : DEFAULT_MS[key];
  }

  /** Never puts a sample off, or lanes that come and go would keep it from happening. */
  #schedule(): void {
    const ms = Math.min(SAMPLE_MS, this.#shortest('heartbeatMs'), this.#shortest('deadlockMs') / 2);
    const now = this.#clock.now();
    this.#timer.setBy(now + ms, now);
  }

  #sample(): void {
    // First, because a listener may close the last lane.
    this.#schedule();
    try {
      const now = this.#clock.now();
      const pool = this.#pool.snapshot();
      this.#watchForDeadlock(pool, this.#pool.usage(), now);
      this.#watchUse(pool, now);
      this.#beat(pool, now);
    } catch (error) {
      const message = `A linked pool's usage() threw: ${messageOf(error)}`;
      this.#events.warnSparingly({ code: 'FLYBALL_POOL_UNREADABLE', message });
    }
  }

  #beat(pool: PoolSnapshot, now: number): void {
    if (now - this.#heartbeatAt < this.#shortest('heartbeatMs')) return;
    this.#heartbeatAt = now;
    this.#events.emit('notice', notice('FLYBALL_POOL_HEARTBEAT', describeUse(pool), pool));
  }

  #watchUse(pool: PoolSnapshot, now: number): void {
    if (pool.utilisation > HIGH_USE) {
      this.#highAt = now;
      if (!this.#inEpisode) this.#events.warn(notice('FLYBALL_POOL_HIGH_USE', describeHighUse(pool), pool));
    }
    this.#inEpisode = now - this.#highAt < CALM_MS;
  }

  #watchForDeadlock(pool: PoolSnapshot, usage: PoolUsage, now: number): void {
    if (pool.waiters === 0 || pool.inUse < pool.size) return this.#endJam();
    const progress = usage.progress ?? this.#countTasks();
    if (!this.#jam || this.#jam.progress !== progress) this.#jam = { since: now, progress, reported: false };
    const stuckMs = now - this.#jam.since;
    if (this.#jam.reported || stuckMs < this.#shortest('deadlockMs')) return;
    this.#jam.reported = true;
    const message = describeDeadlock(pool, stuckMs, this.#pool.budget.busy, [...this.#watchers]);
    this.#events.warn(notice('FLYBALL_POOL_DEADLOCK', message, pool));
  }

  /** Where the pool does not say, a linked task that finishes shows that it still moves. */
  #countTasks(): number {
    this.#stopCounting ??= this.#events.on('task', ({ lane }) => {
      if ([...this.#watchers].some((watcher) => watcher.lane === lane)) this.#tasksFinished++;
    });
    return this.#tasksFinished;
  }

  #endJam(): void {
    this.#stopCounting?.();
    this.#stopCounting = undefined;
    this.#jam = undefined;
  }
}

function notice(code: ErrorCode, message: string, { name: _name, ...evidence }: PoolSnapshot): Notice {
  return { code, message, evidence };
}
