import {
  count,
  createReportedQuota,
  hear,
  isOutdatedBy,
  type ReportedQuota,
  waitMs,
} from '../quotas/reported-quota.ts';
import type { Explanation } from '../../laws/law.ts';
import type { FullVerdict } from '../outcomes/classify.ts';
import type { AnsweredCall, Gate, LaneView, Ticket } from './gate.ts';

type CountingOwner = Pick<LaneView, 'gates' | 'held' | 'starts' | 'inFlight'>;

/** The server chooses the names, so their number needs a bound. */
export const MOST_QUOTAS = 16;

/** Keeps starts within the quotas that the downstream reports in its headers. */
export class ReportedQuotaGate implements Gate {
  readonly kind = 'time';
  /** By the name that the headers give. */
  readonly quotas = new Map<string, ReportedQuota>();
  readonly #lane: CountingOwner;
  /** Slots taken whose handlers have not started. */
  #reserved = 0;

  constructor(lane: CountingOwner) {
    this.#lane = lane;
  }

  /** Unlike `answered`, this is also for slots that were taken before the gate was made. */
  hear({ serial, startedAt }: Pick<AnsweredCall, 'serial' | 'startedAt'>, verdict: FullVerdict, now: number): void {
    const { outcome, quotas: reports = [] } = verdict;
    const later = this.#lane.starts - serial + this.#reserved;
    const unanswered = this.#lane.inFlight - 1 + this.#reserved;
    const call = { serial, startedAt, now, refused: outcome === 'throttled', later, unanswered };
    for (const [name, quota] of this.quotas) {
      const report = reports.find((each) => each.name === name);
      if (report !== undefined && report.limit === quota.limit) hear(quota, report, call);
      else if (serial < quota.latest.serial) continue;
      // A success under another quota or none shows that this one does not bind the whole lane, as in a crawl.
      else if (report !== undefined || outcome === 'success' || isOutdatedBy(quota, startedAt))
        this.quotas.delete(name);
    }
    for (const report of reports) {
      if (this.quotas.has(report.name) || this.quotas.size >= MOST_QUOTAS) continue;
      this.quotas.set(report.name, createReportedQuota(report, call));
    }
  }

  admits({ purpose }: Ticket, now: number): boolean {
    const ms = this.#waitMs(now);
    if (ms > 0 && purpose !== 'standby') this.#lane.gates.wakeIn(ms, now);
    return ms === 0;
  }

  take(): void {
    this.#reserved++;
    for (const quota of this.quotas.values()) count(quota, 1);
  }

  started(): void {
    this.#reserved--;
  }

  giveBack(_ticket: Ticket, used: boolean): void {
    if (used) return;
    this.#reserved--;
    for (const quota of this.quotas.values()) count(quota, -1);
  }

  /** While calls are out, their answers may yet show room. */
  leastWaitMs(_ahead: number, now: number): number {
    return this.#lane.held === 0 ? this.#waitMs(now) : 0;
  }

  explain(now: number): Explanation | undefined {
    const longestMs = this.#waitMs(now);
    const quota = [...this.quotas.values()].find((each) => waitMs(each, now) === longestMs);
    if (quota === undefined) return undefined;
    const { limit, unit, shape, latest } = quota;
    const what = limit === undefined ? unit : `${limit} ${unit}`;
    const until = shape === 'bucket' ? 'Calls start as it refills' : 'Calls wait for its reset';
    return {
      boundBy: 'quota',
      reason: `The downstream's headers say that its quota of ${what} is used up. ${until}.`,
      evidence: { remaining: latest.remaining, waitMs: Math.round(longestMs) },
    };
  }

  #waitMs(now: number): number {
    let longest = 0;
    for (const quota of this.quotas.values()) longest = Math.max(longest, waitMs(quota, now));
    return longest;
  }
}
