import type { Controller } from '../admission/controller.ts';
import type { Decision, Notice } from '../admission/events.ts';
import type { ControllerSnapshot, LaneSnapshot } from '../admission/snapshot.ts';
import type { Clock } from '../resources/clock.ts';

const SAMPLE_MS = 1000;
/** Five minutes. */
const SAMPLES = 300;
/** Lanes beyond this many are counted but not shown. Each costs 7 kB. */
const MOST_LANES = 1000;
const MOST_DECISIONS = 100;
const MOST_WARNINGS = 20;

const LANE_SERIES = ['limit', 'advised', 'inFlight', 'succeeded', 'failed', 'serviceMs'] as const;
const PROCESS_SERIES = ['cpu', 'heap', 'memory'] as const;

/** Oldest first; null is a gap. */
type Columns = Record<string, (number | null)[]>;

/** The last SAMPLES values of each of a few series. */
class Track<Key extends string> {
  readonly #rings: Map<Key, Float32Array>;

  constructor(keys: readonly Key[]) {
    this.#rings = new Map(keys.map((key) => [key, new Float32Array(SAMPLES).fill(Number.NaN)]));
  }

  put(tick: number, values: Record<Key, number | undefined>): void {
    for (const [key, ring] of this.#rings) ring[tick % SAMPLES] = values[key] ?? Number.NaN;
  }

  columns(ticks: readonly number[]): Columns {
    const shown = (value = Number.NaN): number | null => (Number.isNaN(value) ? null : Number(value.toPrecision(5)));
    return Object.fromEntries(
      [...this.#rings].map(([key, ring]) => [key, ticks.map((tick) => shown(ring[tick % SAMPLES]))]),
    );
  }
}

/** What takes two samples to tell. */
interface Trend {
  /** Successes, smoothed over a few samples. */
  readonly perSecond: number;
  readonly pollsFailing: boolean;
}

interface LaneRecord {
  readonly track: Track<(typeof LANE_SERIES)[number]>;
  readonly lane: LaneSnapshot;
  readonly trend: Trend;
}

function pollsAreFailing({ polls }: LaneSnapshot, previous: LaneRecord | undefined): boolean {
  const { delivered = 0, empty = 0, failed = 0 } = previous?.lane.polls ?? {};
  if (!polls || polls.delivered + polls.empty > delivered + empty) return false;
  return polls.failed > failed || previous?.trend.pollsFailing === true;
}

/** What the dashboard draws. It ships with the page that reads it, so it is no public format. */
export interface DashboardState {
  readonly process: Omit<ControllerSnapshot, 'lanes'>;
  readonly lanes: readonly (LaneSnapshot & Trend)[];
  readonly lanesLeftOut: number;
  /** Epoch seconds of each sample. */
  readonly times: readonly number[];
  readonly processSeries: Columns;
  readonly laneSeries: readonly (readonly [name: string, series: Columns])[];
  readonly decisions: readonly Decision[];
  readonly warnings: readonly (Notice & { readonly at: number })[];
}

function keepLast<Item>(list: Item[], item: Item, most: number): void {
  if (list.push(item) > most) list.shift();
}

/** The last few minutes of a controller, so that the dashboard has a past to show as soon as it opens. */
export class History {
  readonly #controller: Controller;
  readonly #clock: Clock;
  readonly #process = new Track(PROCESS_SERIES);
  readonly #sampledAt: number[] = [];
  readonly #decisions: Decision[] = [];
  readonly #warnings: (Notice & { at: number })[] = [];
  readonly #stops: (() => void)[];
  #lanes = new Map<string, LaneRecord>();
  #latest: ControllerSnapshot;
  #tick = -1;
  #cancel = (): void => {};

  constructor(controller: Controller, clock: Clock) {
    this.#controller = controller;
    this.#clock = clock;
    this.#stops = [
      controller.on('decision', (decision) => keepLast(this.#decisions, decision, MOST_DECISIONS)),
      // A warning may also carry the user's job, which must not be served.
      controller.on('warned', ({ code, message }) => {
        keepLast(this.#warnings, { code, message, at: clock.wall() }, MOST_WARNINGS);
      }),
    ];
    this.#latest = this.#sample();
  }

  /** Every lane as last sampled, with the past of those in `plotted`. */
  state(plotted: readonly string[]): DashboardState {
    const { lanes, ...process } = this.#latest;
    const ticks = this.#sampledAt.map((_, index, all) => this.#tick - all.length + 1 + index);
    // Samples are timed by the monotonic clock, so that they stay in order when the wall clock is set back.
    const epochMs = this.#clock.wall() - this.#clock.now();
    return {
      process,
      lanes: [...this.#lanes].map(([name, { lane, trend }]) => ({ ...lane, ...trend, name })),
      lanesLeftOut: lanes.length - this.#lanes.size,
      times: this.#sampledAt.map((now) => Math.round(epochMs + now) / 1000),
      processSeries: this.#process.columns(ticks),
      laneSeries: [...new Set(plotted)].flatMap((name) => {
        const record = this.#lanes.get(name);
        return record ? [[name, record.track.columns(ticks)] as const] : [];
      }),
      decisions: this.#decisions,
      warnings: this.#warnings,
    };
  }

  close(): void {
    this.#cancel();
    for (const stop of this.#stops) stop();
  }

  #sample(): ControllerSnapshot {
    this.#cancel = this.#clock.after(SAMPLE_MS, () => (this.#latest = this.#sample()), true);
    const snapshot = this.#controller.snapshot();
    const now = this.#clock.now();
    const seconds = (now - (this.#sampledAt.at(-1) ?? -Infinity)) / 1000;
    keepLast(this.#sampledAt, now, SAMPLES);
    this.#process.put(++this.#tick, snapshot);

    const before = this.#lanes;
    this.#lanes = new Map();
    for (const lane of snapshot.lanes.slice(0, MOST_LANES)) {
      let name = lane.name;
      // Under `flyball run`, lanes of two controllers can have one name.
      for (let copy = 2; this.#lanes.has(name); copy++) name = `${lane.name} (${copy})`;
      this.#lanes.set(name, this.#record(lane, before.get(name), seconds));
    }
    return snapshot;
  }

  #record(lane: LaneSnapshot, previous: LaneRecord | undefined, seconds: number): LaneRecord {
    const rate = (outcome: keyof LaneSnapshot['outcomes']): number =>
      Math.max(0, lane.outcomes[outcome] - (previous?.lane.outcomes[outcome] ?? 0)) / seconds;
    const [succeeded, failed] = [rate('success'), rate('failure') + rate('overload') + rate('throttled')];
    const track = previous?.track ?? new Track(LANE_SERIES);
    const serviceMs = succeeded + failed > 0 ? lane.serviceMs : undefined;
    const { limit, inFlight, advice } = lane;
    track.put(this.#tick, { limit, advised: advice?.limit, inFlight, succeeded, failed, serviceMs });
    const perSecond = ((previous?.trend.perSecond || succeeded) + succeeded) / 2;
    const trend = { perSecond: perSecond < 0.01 ? 0 : perSecond, pollsFailing: pollsAreFailing(lane, previous) };
    return { track, lane, trend };
  }
}
