import { Timer } from '../../support/timer.ts';
import type { LaneView } from '../gates/gate.ts';
import { PoolGate } from '../gates/pool-gate.ts';
import type { LaneGates } from './lane-gates.ts';
import type { Outage } from './outage.ts';
import type { LaneStats } from './stats.ts';

/** No warning comes sooner than these. */
const STALL_MS = 30_000;
const WEDGED_MS = 60_000;
const OUTAGE_MS = 30_000;
/** Checks this close together show that the process was awake between them. */
const WITNESS_MS = 10_000;

/** The lane, as its watchdog sees it. */
interface Watched extends LaneView {
  readonly gates: LaneGates;
  readonly stats: LaneStats;
  readonly outage: Outage | undefined;
  readonly oldestStartedAt: number | undefined;
}

/** Notices a handler that never ends, a lane that makes no progress and an outage, and says so once for each episode. */
export class Watchdog {
  /** When a task last started or ended, or callers began to wait. */
  progressAt = Number.NaN;
  readonly #lane: Watched;
  #wedgedSince: number | undefined = undefined;
  #stalledSince: number | undefined = undefined;
  #checkedAt: number;
  /** Before this the process may have been frozen, so that time is held against no task. */
  #awakeSince: number;
  #timer: Timer | undefined = undefined;

  constructor(lane: Watched, now: number) {
    this.#lane = lane;
    this.progressAt = now;
    this.#checkedAt = now;
    this.#awakeSince = now;
  }

  /** A caller has to wait; `first` if no other does. */
  queued(now: number, first: boolean): void {
    if (first) this.progressAt = now;
    else if (now - this.progressAt >= STALL_MS && this.#stalledSince !== this.progressAt) this.check(now);
  }

  check(now: number): void {
    if (now - this.#checkedAt > WITNESS_MS) this.#awakeSince = now;
    this.#checkedAt = now;
    this.checkOutage(now);
    const { feeder, gates, stats, oldestStartedAt } = this.#lane;
    const stallMs = Math.max(STALL_MS, stats.overdueMs);
    // With nothing running, the lane waits for its turn. Only at a pool can that be a deadlock that nobody else reports.
    const waitsOnTasks =
      gates.shut instanceof PoolGate || (oldestStartedAt !== undefined && gates.shut?.kind !== 'time');
    const callersWait = waitsOnTasks && !feeder.fetches && feeder.waiting() > 0 && !gates.isPaused;
    if (callersWait && now - this.progressAt >= stallMs) {
      if (this.#stalledSince !== this.progressAt && this.#wasAwakeFor(stallMs, now)) this.warnOfStall(now);
      return;
    }
    const wedgedMs = Math.max(WEDGED_MS, stats.overdueMs);
    if (oldestStartedAt === undefined || oldestStartedAt === this.#wedgedSince) return;
    if (now - oldestStartedAt >= wedgedMs && this.#wasAwakeFor(wedgedMs, now)) this.#warnOfWedge(oldestStartedAt, now);
  }

  checkOutage(now: number): void {
    const { name: lane, events, outage } = this.#lane;
    if (outage === undefined || outage.warned || now < outage.reachesAt(OUTAGE_MS)) return;
    outage.warned = true;
    const evidence = { outageMs: now - outage.since, refusals: outage.refusals };
    events.warn({ code: 'FLYBALL_OUTAGE', lane, message: outage.describe(lane, now), evidence });
  }

  /** Returns the message, which is not given twice for one stall. */
  warnOfStall(now: number): string {
    const { name: lane, events, feeder, gates } = this.#lane;
    const [quietMs, waiting] = [now - this.progressAt, feeder.waiting()];
    const cause = gates.shut instanceof PoolGate ? 'for its own pool budget' : 'on its own lane';
    const message = `Lane "${lane}" has finished nothing for ${Math.round(quietMs / 1000)} s while ${waiting} wait. Either its tasks hang, or a running task waits ${cause}, which can deadlock. Make inner calls directly, or through a limiter that shares nothing with the outer one.`;
    if (this.#stalledSince === this.progressAt) return message;
    this.#stalledSince = this.progressAt;
    events.warn({ code: 'FLYBALL_STALLED', lane, message, evidence: { quietMs, waiting } });
    return message;
  }

  #warnOfWedge(startedAt: number, now: number): void {
    const { name: lane, events, stats } = this.#lane;
    const ageMs = now - startedAt;
    this.#wedgedSince = startedAt;
    events.warn({
      code: 'FLYBALL_WEDGED',
      lane,
      message: `A handler of "${lane}" has run for ${Math.round(ageMs / 1000)} s and still holds its slot. If it hangs, set timeoutMs and pass task.signal to what it waits on.`,
      evidence: { ageMs, serviceMs: stats.serviceMs },
    });
  }

  /** If not, it keeps watch by itself, since a `fixed` lane is checked only now and then. */
  #wasAwakeFor(ms: number, now: number): boolean {
    if (now - this.#awakeSince >= ms) return true;
    const { clock } = this.#lane;
    (this.#timer ??= new Timer(clock, () => this.check(clock.now()), true)).setBy(now + WITNESS_MS / 2, now);
    return false;
  }
}
