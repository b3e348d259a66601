// Everything that the demo prints, as lines that fit 80 columns.
import type { LaneSnapshot } from '../../index.ts';
import { count, duration, LABEL_WIDTH, row, WIDTH, wrap } from '../foreground.ts';
import { backlogFor, mostPossible, SERVICE } from './plan.ts';
import type { Totals } from './scorecard.ts';

const BARS = '▁▂▃▄▅▆▇█';

export interface Standing {
  readonly lane: Pick<LaneSnapshot, 'name' | 'limit' | 'reason'>;
  readonly lastSecond: Totals;
  readonly completed: number;
  readonly failed: number;
}

/** The state of the run at the end of one second. */
export interface Moment {
  readonly second: number;
  readonly capacity: number;
  /** The adaptive limiter comes last. */
  readonly standings: readonly Standing[];
}

export function introduction(seconds: number, dashboardUrl: string): string[] {
  const { capacity, lowCapacity, meanMs, patienceMs } = SERVICE;
  return [
    ...wrap(
      `Three limiters get ${seconds} s, a backlog of ${count(backlogFor(seconds))} calls and a copy each of a real HTTP ` +
        `service on this machine. It works on ${capacity} calls at once, for about ${meanMs} ms each, and refuses any ` +
        `that has queued for ${patienceMs / 1000} s. For the middle third of the run, that capacity falls to ` +
        `${lowCapacity}. Two limits are fixed guesses. The third is flyball's enforce mode, which is told nothing.`,
    ),
    '',
    `Dashboard: ${dashboardUrl}`,
    '',
  ];
}

/** One bar a second, on a scale that tops out a little above the full capacity. */
function bars(values: number[]): string {
  const perBar = (1.3 * SERVICE.capacity) / BARS.length;
  const bar = (value: number): string => BARS.charAt(Math.min(BARS.length - 1, Math.floor(value / perBar)));
  return values.map(bar).join('');
}

/** For a terminal. It always has the same height, so that it can be drawn over itself. */
export function liveView(history: readonly Moment[], seconds: number): string[] {
  const { second, capacity, standings } = history.at(-1)!;
  const { limit, reason } = standings.at(-1)!.lane;
  const shown = history.slice(LABEL_WIDTH + 6 - WIDTH);
  const [why = '', more = ''] = wrap(reason, WIDTH - LABEL_WIDTH);
  return [
    row(`${second} s of ${seconds}`, 'limit', 'calls/s', 'p50 now', 'completed', 'failed'),
    ...standings.map(({ lane, lastSecond, completed, failed }) =>
      row(
        lane.name,
        count(lane.limit),
        count(lastSecond.completed),
        duration(lastSecond.p50Ms),
        count(completed),
        count(failed),
      ),
    ),
    '',
    `${row('capacity')}${bars(shown.map((moment) => moment.capacity))} ${capacity}`,
    `${row('enforce')}${bars(shown.map((moment) => moment.standings.at(-1)!.lane.limit))} ${limit}`,
    row('why') + why,
    row('') + more,
  ];
}

export const LOG_HEADER = 'time  capacity  limit  calls/s       p50  why enforce chose that limit';

/** For a pipe or a file. */
export function logLine({ second, capacity, standings }: Moment): string {
  const { lane, lastSecond } = standings.at(-1)!;
  return [
    `${second} s`.padStart(4),
    count(capacity).padStart(8),
    count(lane.limit).padStart(5),
    count(lastSecond.completed).padStart(7),
    duration(lastSecond.p50Ms).padStart(8),
    lane.reason,
  ].join('  ');
}

export function results(totals: readonly (Totals & { name: string })[], elapsed: number, seconds: number): string[] {
  return [
    '',
    row(`After ${Math.round(elapsed)} s`, 'completed', 'p50', 'p99', 'failed'),
    ...totals.map(({ name, completed, p50Ms, p99Ms, failed }) =>
      row(name, count(completed), duration(p50Ms), duration(p99Ms), count(failed)),
    ),
    '',
    ...wrap(
      `Measured in this run. Kept busy throughout, the service completes about ${count(mostPossible(elapsed, seconds))} ` +
        'calls. Latency is that of completed calls, from request to last byte, without the wait for a slot. A failed ' +
        'call is not tried again.',
    ),
  ];
}
