import {
  type Controller,
  type ControllerSnapshot,
  defaultController,
  type FinishedTask,
  type LaneSnapshot,
  type PollCounts,
  type PoolSnapshot,
} from '../../core/index.ts';
import { BOUNDS } from '../../laws/law.ts';
import { snakeCase } from '../../support/snake-case.ts';
import { groupBy, growthOf } from './counts.ts';
import { DEFAULT_MAX_LANES, type MetricsOptions } from './options.ts';

export type Counts = Record<string, number>;

/** What is kept for each lane label. It outlives the lane, so that a counter never falls. */
export type Tally = Readonly<
  Record<'outcomes' | 'shed' | 'polls' | 'modes' | 'healths' | 'bounds' | 'advisedBounds', Counts>
>;

/** One consistent reading, with lanes and pools grouped by label. */
export interface Scrape {
  readonly process: ControllerSnapshot;
  readonly lanes: ReadonlyMap<string, LaneSnapshot[]>;
  readonly pools: ReadonlyMap<string, PoolSnapshot[]>;
  readonly tallies: ReadonlyMap<string, Tally>;
  readonly warnings: Counts;
  readonly readingLabel: (name: string) => string;
}

const OVERFLOW = '_other';
/** People make a limiter for each request, and those must not use up the labels. */
const UNNAMED_LIMITER = /^(limiter|unnamed-(?:keyed|fetch|requests))-\d+$/;

/** A label is never taken back: a backend keeps every series that it has seen, so reuse would bound nothing. */
function labeller(most: number): (name: string) => string {
  const given = new Set<string>();
  return (name) => {
    if (given.has(name)) return name;
    const label = UNNAMED_LIMITER.exec(name)?.[1] ?? name;
    if (given.size < most) given.add(label);
    return given.has(label) ? label : OVERFLOW;
  };
}

function bump(counts: Counts, key: string, by = 1): void {
  counts[key] = (counts[key] ?? 0) + by;
}

/** Gathers a controller's figures under a bounded set of labels, for either metrics library. */
export class Collector {
  readonly #controller: Controller;
  readonly #laneLabel: (name: string) => string;
  readonly #poolLabel: (name: string) => string;
  readonly #readingLabel: (name: string) => string;
  readonly #tallies = new Map<string, Tally>();
  readonly #warnings: Counts = {};
  readonly #stops: (() => void)[];
  #pollsSeen = new Map<string, PollCounts>();

  constructor(options: MetricsOptions, onTask: (label: string, task: FinishedTask) => void) {
    const { controller = defaultController(), maxLanes = DEFAULT_MAX_LANES } = options;
    this.#controller = controller;
    this.#laneLabel = labeller(maxLanes);
    this.#poolLabel = labeller(maxLanes);
    this.#readingLabel = labeller(maxLanes);
    this.#stops = [
      controller.on('task', (task) => {
        const label = this.#laneLabel(task.lane);
        bump(this.#tally(label).outcomes, task.outcome);
        onTask(label, task);
      }),
      controller.on('shed', ({ lane, reason, calls }) =>
        bump(this.#tally(this.#laneLabel(lane)).shed, snakeCase(reason), calls),
      ),
      controller.on('warned', ({ code }) => bump(this.#warnings, code)),
    ];
  }

  scrape(): Scrape {
    const process = this.#controller.snapshot();
    const lanes = groupBy(process.lanes, ({ name }) => this.#laneLabel(name));
    for (const { modes, healths, bounds, advisedBounds } of this.#tallies.values()) {
      for (const states of [modes, healths, bounds, advisedBounds]) {
        for (const key of Object.keys(states)) states[key] = 0;
      }
    }
    const pollsBefore = this.#pollsSeen;
    this.#pollsSeen = new Map();
    for (const [label, group] of lanes) {
      const tally = this.#tally(label);
      for (const [index, { name, mode, health, boundBy, advice, polls }] of group.entries()) {
        bump(tally.modes, mode);
        bump(tally.healths, snakeCase(health));
        bump(tally.bounds, this.#boundLabel(boundBy));
        if (advice) bump(tally.advisedBounds, this.#boundLabel(advice.boundBy));
        if (!polls) continue;
        // Under `flyball run`, lanes of two controllers can have one name.
        const key = `${group.slice(0, index).filter((other) => other.name === name).length} ${name}`;
        for (const [result, count] of Object.entries(growthOf(polls, pollsBefore.get(key))))
          bump(tally.polls, result, count);
        this.#pollsSeen.set(key, { ...polls });
      }
    }
    const pools = groupBy(process.pools, ({ name }) => this.#poolLabel(name));
    return {
      process,
      lanes,
      pools,
      tallies: this.#tallies,
      warnings: this.#warnings,
      readingLabel: this.#readingLabel,
    };
  }

  close(): void {
    for (const stop of this.#stops) stop();
  }

  /** The name of a `keepUnder` reading is the user's text, and must not pass for one of our words. */
  #boundLabel(boundBy: string): string {
    return BOUNDS.some((bound) => bound === boundBy) ? boundBy : `keep_under:${this.#readingLabel(boundBy)}`;
  }

  #tally(label: string): Tally {
    let tally = this.#tallies.get(label);
    if (tally) return tally;
    // A counter that first appears at 1 hides that first event from rate().
    const outcomes = { success: 0, failure: 0, overload: 0, throttled: 0, ignore: 0 };
    const shed = { queue_full: 0, wait_too_long: 0, outage: 0 };
    tally = { outcomes, shed, polls: {}, modes: {}, healths: {}, bounds: {}, advisedBounds: {} };
    this.#tallies.set(label, tally);
    return tally;
  }
}
