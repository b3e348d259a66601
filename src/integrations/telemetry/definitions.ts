import type {
  CeilingSnapshot,
  ControllerSnapshot,
  FinishedTask,
  LaneSnapshot,
  PoolSnapshot,
} from '../../core/index.ts';
import type { Counts, Scrape, Tally } from './collector.ts';
import { groupBy } from './counts.ts';
import { replicaLoad } from './replica-load.ts';

export type Labels = Readonly<Record<string, string>>;
export type Point = readonly [value: number, labels: Labels];

export interface Definition {
  /** As OpenTelemetry spells it. The Prometheus name follows from it, the unit and the kind. */
  readonly name: string;
  readonly kind: 'gauge' | 'counter' | 'histogram';
  /** UCUM: seconds, a fraction, or a count of things. */
  readonly unit: 's' | '1' | `{${string}}`;
  readonly help: string;
  readonly labels: readonly string[];
}

/** Read when metrics are collected. */
export interface Observed extends Definition {
  readonly kind: 'gauge' | 'counter';
  readonly read: (scrape: Scrape) => Point[];
}

/** Recorded as each task finishes. */
export interface Timed extends Definition {
  readonly kind: 'histogram';
  readonly seconds: (task: FinishedTask) => number;
}

type Source = Pick<Observed, 'labels' | 'read'>;
type Reader<Item> = (item: Item) => number | undefined;
type Merge = (one: number, other: number) => number;

const add: Merge = (one, other) => one + other;

/** Items that share a label become one point; a figure that none of them has gives no point. */
function merged<Item>(label: string, groups: Iterable<[string, Item[]]>, read: Reader<Item>, merge: Merge): Point[] {
  return [...groups].flatMap(([name, items]): Point[] => {
    const values = items.flatMap((item) => read(item) ?? []);
    return values.length > 0 ? [[values.reduce((all, value) => merge(all, value)), { [label]: name }]] : [];
  });
}

const pointsOf = (label: string, counts: Counts, shared: Labels = {}): Point[] =>
  Object.entries(counts).map(([key, count]) => [count, { ...shared, [label]: key }]);

const perLane = (read: Reader<LaneSnapshot>, merge = add): Source => ({
  labels: ['lane'],
  read: ({ lanes }) => merged('lane', lanes, read, merge),
});

const perPool = (read: Reader<PoolSnapshot>, merge = add): Source => ({
  labels: ['pool'],
  read: ({ pools }) => merged('pool', pools, read, merge),
});

const perLaneBy = (label: string, key: keyof Tally): Source => ({
  labels: ['lane', label],
  read: ({ tallies }) => [...tallies].flatMap(([lane, tally]) => pointsOf(label, tally[key], { lane })),
});

const perReading = (read: Reader<CeilingSnapshot>): Source => ({
  labels: ['lane', 'reading'],
  read: ({ lanes, readingLabel }) =>
    [...lanes].flatMap(([lane, group]) => {
      const readings = groupBy(
        group.flatMap(({ keepUnder = [] }) => keepUnder),
        ({ name }) => readingLabel(name),
      );
      return merged('reading', readings, read, Math.max).map(([value, labels]): Point => [value, { lane, ...labels }]);
    }),
});

/** An end of the interval that is unknown gives no point. */
const perEstimate = (key: 'throughput' | 'latency'): Source => ({
  labels: ['lane', 'estimate'],
  read: ({ lanes }) =>
    [...lanes]
      .flatMap(([lane, group]) => pointsOf('estimate', { ...lastComparison(group)?.[key] }, { lane }))
      .filter(([value]) => Number.isFinite(value)),
});

const lastComparison = (lanes: readonly LaneSnapshot[]): LaneSnapshot['comparison'] =>
  lanes.flatMap(({ comparison }) => comparison ?? []).sort((one, other) => other.at - one.at)[0];

const perProcess = (read: Reader<ControllerSnapshot>): Source => ({
  labels: [],
  read({ process }) {
    const value = read(process);
    return value === undefined ? [] : [[value, {}]];
  },
});

const perWarning: Source = { labels: ['code'], read: ({ warnings }) => pointsOf('code', warnings) };

const fullestQuota: Reader<LaneSnapshot> = ({ quotas }) =>
  quotas.length > 0 ? Math.max(...quotas.map(({ used, limit }) => used / limit || 0)) : undefined;

const observed =
  (kind: Observed['kind']) =>
  (name: string, unit: Definition['unit'], help: string, source: Source): Observed => ({
    name: `flyball.${name}`,
    kind,
    unit,
    help,
    ...source,
  });
const [gauge, counter] = [observed('gauge'), observed('counter')];

// biome-ignore format: a table reads best with one row a line
export const OBSERVED: readonly Observed[] = [
  gauge('limit', '{task}', 'The limit in force.', perLane((lane) => lane.limit)),
  gauge('advised_limit', '{task}', 'The next limit that enforce would choose. Only in observe mode.', perLane((lane) => lane.advice?.limit)),
  gauge('in_flight', '{task}', 'Handlers running.', perLane((lane) => lane.inFlight)),
  gauge('backlog', '{task}', 'Work waiting for a slot; for a queue, an estimate.', perLane((lane) => lane.waiting)),
  gauge('retrying', '{task}', 'Calls in a retry delay.', perLane((lane) => lane.retrying)),
  gauge('slot.age', 's', 'How long the oldest running handler has run.', perLane((lane) => lane.oldestSlotAgeMs / 1000, Math.max)),
  gauge('mode', '{lane}', '1 for the mode of the lane.', perLaneBy('mode', 'modes')),
  gauge('health', '{lane}', '1 for the health of the lane now, 0 for what it was before.', perLaneBy('health', 'healths')),
  gauge('bound_by', '{lane}', '1 for what bounds the lane now, 0 for what did before.', perLaneBy('bound', 'bounds')),
  gauge('advised_bound_by', '{lane}', '1 for what would bound the lane under enforce. Only in observe mode.', perLaneBy('bound', 'advisedBounds')),
  gauge('quota.utilization', '1', 'The part used of the fullest quota of the lane.', perLane(fullestQuota, Math.max)),
  gauge('keep_under.utilization', '1', 'The last keepUnder reading over its max.', perReading(({ value, max }) => value && value / max)),
  gauge('keep_under.unmet', '{reading}', '1 while the reading stays over its max, though the lane has nothing more to give.', perReading(({ isUnmet }) => Number(isUnmet))),
  gauge('comparison.throughput', '1', 'In the last compare(), the lane as it is over the fixed number.', perEstimate('throughput')),
  gauge('comparison.latency', '1', 'The same for latency.', perEstimate('latency')),
  gauge('comparison.concurrency', '{task}', 'The fixed number of the last compare().', perLane((lane) => lane.comparison?.concurrency, Math.max)),
  gauge('comparison.conclusive', '{comparison}', '1 if the last compare() could tell.', perLane(({ comparison }) => comparison && Number(comparison.conclusive), Math.min)),
  counter('tasks', '{task}', 'Finished tasks, by outcome.', perLaneBy('outcome', 'outcomes')),
  counter('shed', '{task}', 'Calls rejected without being run, by reason.', perLaneBy('reason', 'shed')),
  counter('polls', '{poll}', 'Polls of a queue, by result.', perLaneBy('result', 'polls')),

  gauge('replica_load', '{replica}', 'The replicas that the work of this process calls for. Its mean over a fleet is the factor to scale by.', perProcess(replicaLoad)),
  gauge('process.capacity', '{task}', 'Slots that all enforce lanes together may hold.', perProcess(({ capacity }) => capacity)),
  gauge('process.capacity_used', '{task}', 'Slots that enforce lanes hold.', perProcess(({ used }) => used)),
  gauge('process.cpu.utilization', '1', 'The greater of event-loop use and CPU time over the quota.', perProcess(({ cpu }) => cpu)),
  gauge('process.heap.utilization', '1', 'Live heap over its limit.', perProcess(({ heap }) => heap)),
  gauge('process.memory.utilization', '1', 'Resident memory over its limit.', perProcess(({ memory }) => memory)),
  gauge('process.paused', '{pause}', '1 while memory is so full that enforce lanes hold new work back.', perProcess(({ paused }) => Number(paused))),
  counter('anomalies', '{anomaly}', 'Slot counters clamped at zero. Any is a bug in flyball.', perProcess(({ anomalies }) => anomalies)),
  counter('warnings', '{warning}', 'Warnings, by code.', perWarning),

  gauge('pool.size', '{connection}', 'The most connections that the pool opens.', perPool((pool) => pool.size)),
  gauge('pool.reserved', '{connection}', 'Connections reserved for tasks.', perPool((pool) => pool.reserved)),
  gauge('pool.waiters', '{caller}', 'Callers waiting inside the pool for a connection.', perPool((pool) => pool.waiters)),
  gauge('pool.utilization', '1', 'Connections checked out, over the size of the pool.', perPool((pool) => pool.utilisation, Math.max)),
];

const timed = (name: string, help: string, key: 'serviceMs' | 'residenceMs'): Timed => ({
  name: `flyball.${name}`,
  kind: 'histogram',
  unit: 's',
  help,
  labels: ['lane'],
  seconds: (task) => task[key] / 1000,
});

export const TIMED: readonly Timed[] = [
  timed('service.duration', 'How long a handler ran.', 'serviceMs'),
  timed('residence.duration', 'From submitted to finished, waiting included.', 'residenceMs'),
];

/** From a cache hit to a batch job. Each bucket is a series for every lane, so they are few. */
export const BUCKET_SECONDS: readonly number[] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600];

/** By OpenTelemetry's rules, which its Collector follows. Its exporter for Node leaves out the unit. */
export function prometheusName({ name, unit, kind }: Definition): string {
  const unitSuffix = unit === 's' ? '_seconds' : unit === '1' ? '_ratio' : '';
  return `${name.replaceAll('.', '_')}${unitSuffix}${kind === 'counter' ? '_total' : ''}`;
}
