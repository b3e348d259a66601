// What the search knows, as plain data, and the ways into its states. search.ts has the diagram.
import type { Evidence } from '../law.ts';
import type { Comparison } from './comparisons.ts';
import { TUNING } from './constants.ts';
import { type Fit, fit } from './fit.ts';
import { emptyTally, FOREVER, type Reading, type Tally } from './reading.ts';
import type { Reason } from './reasons.ts';
import { nextProbe, type ProbeTime } from './timetable.ts';

export interface Search {
  state: 'opening' | 'searching' | 'holding' | 'probingDown' | 'probingUp';
  /** The limit that it believes in, and the one that it advises now. They differ during a probe. */
  centre: number;
  limit: number;
  /** The starting limit, or the limit before latency last changed. With no evidence, the knee is taken to be near it. */
  expected: number;
  reason: Reason;
  evidence: Evidence;
  /** The calls of the reading under way, and the reading before. */
  tally: Tally;
  last: Reading | undefined;
  known: Comparison[];
  readonly noise: Noise;
  /** Mean latency, which sets the length of a probe. */
  latencyMs: number;
  /** The reading with the lowest latency. */
  floor: Reading | undefined;
  /** False until a search has gone as high as it may. */
  explored: boolean;
  /** Something suggests that others load the downstream too. */
  shared: boolean;
  /** Probes at which latency followed our own steps. */
  controlled: number;
  range: Range;
  rest: Rest;
}

/** How latency varies whatever the load. */
export interface Noise {
  calls: number;
  /** As in a reading. */
  spread: number;
  skew: number;
  /** Variance of the change in level from one reading to the next. */
  drift: number;
}

/** The limits that this search has tried, and the most that it may try. */
export interface Range {
  lowest: number;
  highest: number;
  bound: number;
}

/** What has been seen since the last search ended. */
export interface Rest {
  /** When the reading, or the half of a probe, that is under way ends. */
  until: number;
  next: ProbeTime;
  probe: Probe | undefined;
  /** The level of latency that the search's comparisons predict, until it has been checked. */
  foretold: Pick<Reading, 'level' | 'variance'> | undefined;
  /** The usual level of latency, and whether the last reading was far from it. */
  usual: number | undefined;
  surprised: boolean;
  /** The crowding that probes have measured. */
  crowding: number | undefined;
  /** The last probe's move, as a log, and the reading just before it. */
  moved: number;
  weighedAt: Reading | undefined;
}

/** A probe that is under way, or whose last calls are still running. */
export interface Probe {
  readonly before: Reading;
  readonly low: Tally;
  readonly high: Tally;
  /** False if another bound holds the lane, so that only a lower limit can be tried. */
  readonly mayGrow: boolean;
}

export const NO_PROBE_TIME: ProbeTime = { pivot: -FOREVER, beatMs: 0 };

const freshRest = (): Rest => ({
  until: 0,
  next: NO_PROBE_TIME,
  probe: undefined,
  foretold: undefined,
  usual: undefined,
  surprised: false,
  crowding: undefined,
  moved: 0,
  weighedAt: undefined,
});

export function openSearch(limit: number, reason: Reason): Search {
  return {
    state: 'opening',
    centre: limit,
    limit,
    expected: limit,
    reason,
    evidence: {},
    tally: emptyTally(),
    last: undefined,
    known: [],
    noise: { calls: 0, spread: 0, skew: 1, drift: TUNING.firstDrift ** 2 },
    latencyMs: 0,
    floor: undefined,
    explored: false,
    shared: false,
    controlled: 0,
    range: { lowest: limit, highest: limit, bound: FOREVER },
    rest: freshRest(),
  };
}

/** Starts a search with a step of `factor` from this reading. One that starts downward never ends higher. */
export function startSearch(search: Search, from: Reading, factor: number, reason: Reason, now: number): void {
  search.range = {
    lowest: from.limit,
    highest: from.limit,
    bound: factor < 1 ? search.centre : FOREVER,
  };
  search.rest = freshRest();
  search.explored = true;
  search.floor = from;
  search.last = from;
  tryLimit(search, from.limit * factor, reason, now);
}

/** Starts a search with a cut by as much as latency has risen. `off` is that rise, as a log. */
export function searchDown(search: Search, reading: Reading, off: number, now: number): void {
  // The calls that are still running will be slower yet.
  const settled = { ...reading, level: reading.level + reading.lag };
  const cut = Math.max(TUNING.stride, Math.min(TUNING.deepestCut, Math.exp(off + reading.lag)));
  startSearch(search, settled, 1 / cut, 'rose', now);
}

export function tryLimit(search: Search, limit: number, reason: Reason, now: number): void {
  search.state = 'searching';
  search.centre = limit;
  search.limit = limit;
  search.reason = reason;
  search.tally = emptyTally(now);
}

/** Ends a search at `centre`. */
export function settle(search: Search, centre: number, reason: Reason, now: number, wall: number): void {
  search.centre = centre;
  search.reason = reason;
  search.rest = freshRest();
  hold(search, now, wall);
  search.tally = emptyTally(now);
}

/** Holds the centre for one more reading, which ends when the next probe is due if that is soon. */
export function hold(search: Search, now: number, wall: number): void {
  const { rest, centre } = search;
  search.state = 'holding';
  search.limit = centre;
  search.tally = emptyTally();
  if (now >= rest.next.pivot - rest.next.beatMs / 2)
    rest.next = nextProbe(now, wall, search.latencyMs, centre, search.noise.spread);
  const { pivot, beatMs } = rest.next;
  const leftMs = pivot - beatMs - now;
  rest.until = now + (leftMs < 1.5 * beatMs ? leftMs : beatMs);
}

/** True once it is known that we are alone, or that the fleet is in step. */
export const isInControl = ({ controlled }: Search): boolean => controlled >= TUNING.controlProbes;

/** Latency has moved in a way that our own steps do not explain. */
export function forget(search: Search): void {
  search.known = [];
  search.shared = true;
}

/** True if a change in level is more than noise, and enough to act on. */
export function isSurprising({ noise }: Search, { variance }: Reading, off: number): boolean {
  const error = Math.sqrt(TUNING.reuse * variance + 2 * noise.drift);
  return Math.abs(off) > Math.max(TUNING.surprise, TUNING.surpriseErrors * error);
}

/** The log of the load that a limit would give, if it were filled as in this reading. */
export const loadAt = ({ fill }: Reading, limit: number): number => Math.log(fill * limit);

/** Where something other than the limit sets the load, the expected limit says nothing of the knee. */
export const fitAt = ({ known, noise, expected }: Search, reading: Reading, load: number): Fit =>
  fit(known, load, Math.log(noise.skew), reading.full ? loadAt(reading, expected) : load);
