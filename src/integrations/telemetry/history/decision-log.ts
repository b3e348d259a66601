import type { Decision } from '../../../core/index.ts';
import { groupBy } from '../counts.ts';

const MINUTE_MS = 60_000;
const KEPT_MS = 60 * MINUTE_MS;
/** More than the minutes of an hour, so that each minute keeps its greatest change. */
const MOST = 80;
/** A lane that goes to and fro between two bounds at one limit tells of each this often. */
const REPEAT_MS = 5 * MINUTE_MS;
/** A move that a lane keeps making says less than a smaller one that is new. */
const REPEAT_WEIGHT = 0.25;

/** `at` is by the monotonic clock. */
export type Entry = Omit<Decision, 'evidence' | 'routine'>;

/** The factor by which the limit moved. A cut counts double, since a cut is what people come to look for. */
function weightOf({ from, to, boundBy, mode }: Entry): number {
  if (mode) return Infinity;
  const change = Math.log2((to + 1) / (from + 1));
  return (change < 0 ? -2 * change : change) + (boundBy === 'outage' || boundBy === 'memory' ? 1 : 0);
}

interface Kept {
  readonly entry: Entry;
  readonly weight: number;
}

/** An hour of decisions. When it is full, the slightest one of the busiest minute goes, so a flood erases no past. */
export class DecisionLog {
  /** Oldest first. */
  #kept: Kept[] = [];

  /** Returns false if it was no news. */
  add(entry: Entry): boolean {
    const { lane, key, mode, from, to, boundBy, at } = entry;
    const isRepeat = this.#kept.some(
      ({ entry: other }) =>
        other.lane === lane &&
        other.key === key &&
        other.boundBy === boundBy &&
        other.to === to &&
        at - other.at < REPEAT_MS,
    );
    // Advice always starts from the real limit, so the same advice again is no move either.
    if (isRepeat && !mode && (from === to || !entry.applied)) return false;
    this.#kept = this.#kept.filter((kept) => at - kept.entry.at < KEPT_MS);
    if (this.#kept.length >= MOST) this.#thin();
    this.#kept.push({ entry, weight: weightOf(entry) * (isRepeat ? REPEAT_WEIGHT : 1) });
    return true;
  }

  lastHour(now: number): Entry[] {
    return this.#kept.map(({ entry }) => entry).filter(({ at }) => now - at < KEPT_MS);
  }

  #thin(): void {
    const minutes = groupBy(this.#kept, ({ entry }) => Math.floor(entry.at / MINUTE_MS));
    const busiest = [...minutes.values()].reduce((most, one) => (one.length > most.length ? one : most));
    const slightest = busiest.reduce((least, one) => (one.weight < least.weight ? one : least));
    this.#kept.splice(this.#kept.indexOf(slightest), 1);
  }
}
