import {
  type Controller,
  type ControllerSnapshot,
  type Decision,
  type FinishedTask,
  keyFinders,
  type KeySnapshot,
} from '../../../core/index.ts';
import type { Notice } from '../../../support/notice.ts';
import type { Clock } from '../../../support/clock.ts';
import { Timer } from '../../../support/timer.ts';
import { DecisionLog, type Entry } from './decision-log.ts';
import { Durations } from './durations.ts';
import { LaneHistory } from './lane-history.ts';
import { type Columns, Timeline, Track, type View } from './track.ts';

const SAMPLE_MS = 1000;
/** Lanes beyond this many are counted but not shown. */
const MOST_LANES = 1000;
const MOST_WARNINGS = 20;

const PROCESS_SERIES = ['cpu', 'heap', 'memory'] as const;

/** What the dashboard draws. It ships with the page that reads it, so it is no public format. Times are epoch ms. */
export interface DashboardState {
  /** When this history began. Another value means another process. */
  readonly startedAt: number;
  readonly process: Omit<ControllerSnapshot, 'lanes'>;
  readonly lanes: readonly (NonNullable<LaneHistory['latest']> & { readonly foundKeys: KeySnapshot[] | undefined })[];
  readonly lanesLeftOut: number;
  readonly view: View;
  /** Of each point, in epoch seconds, as the plots want them. */
  readonly times: readonly number[];
  readonly processSeries: Columns;
  readonly plotted: readonly { readonly name: string; readonly series: Columns; readonly decisions: Entry[] }[];
  readonly decisions: readonly Entry[];
  readonly warnings: readonly (Notice & { readonly at: number })[];
}

/** The last hour of a controller, so that the dashboard has a past to show as soon as it opens. */
export class History {
  readonly #controller: Controller;
  readonly #clock: Clock;
  readonly #startedAt: number;
  readonly #process = new Track(PROCESS_SERIES);
  readonly #timelines: Record<View, Timeline> = { minutes: new Timeline('minutes'), hour: new Timeline('hour') };
  readonly #decisions = new DecisionLog();
  readonly #warnings: (Notice & { at: number })[] = [];
  readonly #stops: (() => void)[];
  #lanes = new Map<string, LaneHistory>();
  /** Of the tasks since the last sample, by lane. */
  #durations = new Map<string, Durations>();
  #latest: ControllerSnapshot;
  #tick = -1;
  /** The wall clock less the monotonic one, which times all that is kept: the first may be set back. */
  #epochMs = -Infinity;
  /** True if a lane that the last sample lacked must have opened since. */
  #sawAll = false;
  readonly #timer: Timer;

  constructor(controller: Controller, clock: Clock) {
    this.#controller = controller;
    this.#clock = clock;
    this.#startedAt = clock.wall();
    this.#timer = new Timer(clock, () => (this.#latest = this.#sample()), true);
    this.#stops = [
      controller.on('task', (task) => this.#onTask(task)),
      controller.on('decision', (decision) => this.#onDecision(decision)),
      // A warning may also carry the user's job, which must not be served.
      controller.on('warned', ({ code, message }) => {
        if (this.#warnings.push({ code, message, at: clock.wall() }) > MOST_WARNINGS) this.#warnings.shift();
      }),
    ];
    this.#latest = this.#sample();
  }

  /** Every lane as last sampled, with the past of those in `plotted`, and the keys that hold the text `search`. */
  state(plotted: readonly string[], view: View = 'minutes', search = ''): DashboardState {
    const { lanes, ...process } = this.#latest;
    const { times, points } = this.#timelines[view];
    const now = this.#clock.now();
    // The two clocks differ by a rounding error at each reading, and an entry must keep its time.
    if (Math.abs(this.#clock.wall() - now - this.#epochMs) > SAMPLE_MS) this.#epochMs = this.#clock.wall() - now;
    const epoch = (at: number): number => Math.round(this.#epochMs + at);
    const dated = (log: DecisionLog): Entry[] => log.lastHour(now).map((entry) => ({ ...entry, at: epoch(entry.at) }));
    const shown = [...this.#lanes].flatMap(([name, { latest }]) => {
      const finder = latest?.keys && search !== '' ? keyFinders.get(latest.keys)?.deref() : undefined;
      return latest ? { ...latest, name, foundKeys: finder?.findKeys(search.toLowerCase()) } : [];
    });
    return {
      startedAt: this.#startedAt,
      process,
      lanes: shown,
      lanesLeftOut: lanes.length - shown.length,
      view,
      times: times.map((at) => epoch(at) / 1000),
      processSeries: this.#process.columns(view, points),
      plotted: [...new Set(plotted)].flatMap((name) => {
        const lane = this.#lanes.get(name);
        return lane ? { name, series: lane.track.columns(view, points), decisions: dated(lane.decisions) } : [];
      }),
      decisions: dated(this.#decisions),
      warnings: this.#warnings,
    };
  }

  close(): void {
    this.#timer.clear();
    for (const stop of this.#stops) stop();
  }

  #onTask({ lane, outcome, serviceMs }: FinishedTask): void {
    if (outcome === 'ignore') return;
    let durations = this.#durations.get(lane);
    if (durations === undefined) {
      if (this.#durations.size >= MOST_LANES && !this.#lanes.has(lane)) return;
      this.#durations.set(lane, (durations = new Durations()));
    }
    durations.add(serviceMs);
  }

  #onDecision({ lane, key, mode, from, to, applied, boundBy, reason, routine }: Decision): void {
    // A trial that wins is announced when the lane is already at the lower limit, so the drop began before it.
    const history = key === undefined ? this.#lanes.get(lane) : undefined;
    const before = to < from ? Math.max(from, history?.triedFrom ?? from) : from;
    if (history && from !== to)
      history.triedFrom = to === history.triedFrom || (!routine && to < from) ? undefined : from;
    // That the total over a limiter's keys stands still is no advice.
    if (routine || (from === to && !applied && this.#lanes.get(lane)?.latest?.keys)) return;
    const entry = { lane, key, mode, from: before, to, applied, boundBy, reason, at: this.#clock.now() };
    // A lane may decide before its first sample.
    if (!this.#lanes.has(lane) && this.#lanes.size < MOST_LANES) this.#lanes.set(lane, new LaneHistory());
    if (this.#lanes.get(lane)?.decisions.add(entry) !== false) this.#decisions.add(entry);
  }

  #sample(): ControllerSnapshot {
    this.#timer.set(SAMPLE_MS);
    const snapshot = this.#controller.snapshot();
    const now = this.#clock.now();
    const interval = { tick: ++this.#tick, from: this.#timelines.minutes.times.at(-1) ?? now, to: now };
    for (const timeline of Object.values(this.#timelines)) timeline.put(interval.tick, now);
    this.#process.put(interval.tick, snapshot);

    const before = this.#lanes;
    this.#lanes = new Map();
    for (const lane of snapshot.lanes.slice(0, MOST_LANES)) {
      let name = lane.name;
      // Under `flyball run`, lanes of two controllers can have one name.
      for (let copy = 2; this.#lanes.has(name); copy++) name = `${lane.name} (${copy})`;
      const history = before.get(name) ?? new LaneHistory();
      if (!history.latest && !this.#sawAll) history.countFrom(lane);
      history.add(lane, interval, this.#durations.get(lane.name));
      this.#lanes.set(name, history);
    }
    this.#durations = new Map();
    this.#sawAll = snapshot.lanes.length <= MOST_LANES;
    return snapshot;
  }
}
