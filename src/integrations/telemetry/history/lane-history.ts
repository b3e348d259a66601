import type { LaneSnapshot } from '../../../core/index.ts';
import { growthOf } from '../counts.ts';
import { DecisionLog } from './decision-log.ts';
import type { Durations } from './durations.ts';
import { type Figures, RecentSteps } from './recent.ts';
import { Track } from './track.ts';

const SERIES = ['limit', 'advised', 'inFlight', 'succeeded', 'failed', 'shed', 'medianMs', 'p99Ms'] as const;

type Totals = Record<'succeeded' | 'failed' | 'refused' | 'shed', number>;

function totalsOf({ outcomes: { success, failure, overload, throttled }, shed }: LaneSnapshot): Totals {
  const refused = overload + throttled;
  return { succeeded: success, failed: failure + refused, refused, shed: Object.values(shed).reduce((a, b) => a + b) };
}

export interface Interval {
  readonly tick: number;
  readonly from: number;
  readonly to: number;
}

/** The past of one lane. */
export class LaneHistory {
  readonly track = new Track(SERIES);
  readonly decisions = new DecisionLog();
  /** Nothing before its first sample. */
  latest: (LaneSnapshot & { readonly recent: Figures }) | undefined = undefined;
  /** The limit from which the lane has gone up or down for a trial, while that lasts. */
  triedFrom: number | undefined = undefined;
  readonly #recent = new RecentSteps();
  #totals: Totals | undefined = undefined;

  /** For a lane whose counts so far belong to no known span of time. */
  countFrom(lane: LaneSnapshot): void {
    this.#totals = totalsOf(lane);
  }

  add(lane: LaneSnapshot, { tick, from, to }: Interval, durations: Durations | undefined): void {
    const totals = totalsOf(lane);
    const recent = this.#recent.add({ from, to, ...growthOf(totals, this.#totals), durations });
    this.#totals = totals;
    const { limit, inFlight, advice } = lane;
    const { succeeded, failed, medianMs, p99Ms } = recent;
    const shed = totals.shed > 0 ? recent.shed : undefined;
    this.track.put(tick, { limit, advised: advice?.limit, inFlight, succeeded, failed, shed, medianMs, p99Ms });
    this.#noteUpdate(lane, to);
    this.latest = { ...lane, recent };
  }

  /** No decision tells of a new number for a lane that does not enforce. Other moves of its limit are no such news. */
  #noteUpdate({ name, mode, limit, boundBy, isComparing, keepUnder }: LaneSnapshot, at: number): void {
    const from = this.latest?.limit ?? limit;
    const hasOtherCause = mode !== this.latest?.mode || isComparing || this.latest.isComparing || keepUnder;
    if (mode === 'enforce' || from === limit || hasOtherCause) return;
    const reason = 'Its settings were changed, by the program or by a config file.';
    this.decisions.add({ lane: name, from, to: limit, applied: true, boundBy, reason, at });
  }
}
