// A keyed limiter's snapshot, from those of its keys that are busy or lately were.
import {
  explainLane,
  type Lane,
  type LaneSnapshot,
  overdueAfterMs,
  type QuotaSnapshot,
  quotasOf,
} from '../../core/index.ts';
import type { KeyLane } from './key-lane.ts';
import type { KeyTable } from './key-table.ts';

export const MOST_LISTED = 10;

/** Those with the greatest scores above 0, the greatest first. */
function top(keys: readonly KeyLane[], most: number, scoreOf: (key: KeyLane) => number): KeyLane[] {
  const best: { key: KeyLane; score: number }[] = [];
  for (const key of keys) {
    const score = scoreOf(key);
    if (score <= (best[most - 1]?.score ?? 0)) continue;
    best.splice(best.findLastIndex((other) => other.score >= score) + 1, 0, { key, score });
    best.splice(most);
  }
  return best.map(({ key }) => key);
}

function fullestQuotas(keys: readonly KeyLane[], now: number): QuotaSnapshot[] {
  const [key] = top(keys, 1, ({ lane: { gates } }) => {
    if (!(gates.quotas ?? gates.reportedQuotas ?? gates.routeQuotas)) return 0;
    return Math.max(0, ...quotasOf(gates, now).map(({ used, limit }) => 1 + (used / limit || 0)));
  });
  return key ? quotasOf(key.lane.gates, now).map((quota) => ({ ...quota, key: key.key })) : [];
}

/** Unless the process would cut the total, the news is in the key that would get the least. */
function adviceOf({ advice, limit }: LaneSnapshot, keys: readonly KeyLane[]): LaneSnapshot['advice'] {
  if (advice === undefined || (advice.limit < limit && advice.boundBy !== 'demand' && advice.boundBy !== 'downstream'))
    return advice;
  const [key] = top(keys, 1, ({ lane }) => 1 / (1 + lane.bounds.adaptive));
  const ofKey = key?.snapshot().advice;
  return ofKey && { ...ofKey, key: key.key, from: key.lane.limit };
}

export function reportKeys(parent: Lane, own: LaneSnapshot, table: KeyTable, now: number): LaneSnapshot {
  const busy = table.busy();
  const watched = [...busy, ...table.recent()];
  const sums = { reserved: 0, waiting: 0, retrying: 0, overdue: 0, oldestSlotAgeMs: 0 };
  const overdueFrom = now - overdueAfterMs(parent.stats);
  for (const { dispatcher, lane } of busy) {
    sums.waiting += dispatcher.waiting();
    sums.retrying += dispatcher.retrying();
    sums.overdue += lane.runningSince(overdueFrom);
    sums.oldestSlotAgeMs = Math.max(sums.oldestSlotAgeMs, lane.oldestMs(now));
  }
  const [longest] = own.boundBy === 'downstream' ? top(busy, 1, ({ dispatcher }) => dispatcher.waiting()) : [];
  const byKey = longest && explainLane(longest.lane, now, longest.lane.isEnforcing);
  const troubled = top(watched, MOST_LISTED, (key) => key.trouble(now)).map((key) => key.snapshot());
  return {
    ...own,
    ...sums,
    ...(byKey?.boundBy === 'quota' && byKey),
    advice: adviceOf(own, watched),
    quotas: fullestQuotas(watched, now),
    keys: { known: table.size, busy: busy.length, troubled },
  };
}
