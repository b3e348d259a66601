import { isDeepStrictEqual } from 'node:util';
import { type ConfiguredLane, DEFAULT_CONCURRENCY, type LaneOptions, type Revision, UNSET } from '../../core/index.ts';
import { KeyedDispatcher } from '../../feeders/keyed/keyed-dispatcher.ts';
import { keyOf } from './keys.ts';
import type { Settings } from './settings.ts';

/** The keys that reach an open lane. [database] is left to `Config.warnings`, which compares it with the live pool. */
const LIVE = ['concurrency', 'minConcurrentTasks', 'maxConcurrentTasks', 'rate', 'quotas'];

/** What differs between two files and cannot be changed in a running process, such as `mode in [worker]`. */
export function needingRestart(before: Settings, after: Settings): string[] {
  const names = new Set([...before.lanes.keys(), ...after.lanes.keys()]);
  const sections: [string, object | undefined, object | undefined][] = [
    ['[controller]', before.controller, after.controller],
    ['[worker]', before.worker, after.worker],
    ...[...names].map((name): (typeof sections)[number] => [
      `[lane.${name}]`,
      before.lanes.get(name),
      after.lanes.get(name),
    ]),
  ];
  return sections.flatMap(([title, one = {}, other = {}]) =>
    Object.keys({ ...one, ...other })
      .filter((option) => !LIVE.includes(option) && Reflect.get(one, option) !== Reflect.get(other, option))
      .map((option) => `${keyOf(option)} in ${title}`),
  );
}

/** Only what the file has changed, so that the rest keeps what the lane has learned or the program has set. */
function revisionOf({ lane, given }: ConfiguredLane, next: LaneOptions): Revision {
  const differs = (key: keyof LaneOptions): boolean => !isDeepStrictEqual(given[key], next[key]);
  // Under `enforce` the concurrency is only a first limit, and a new ceiling must not make the lane jump.
  const numbers = (['minConcurrency', 'maxConcurrency', 'concurrency'] as const).slice(
    0,
    lane.mode === 'enforce' ? 2 : 3,
  );
  // They go together, since one alone might contradict what the program has set.
  const changed = numbers.some(differs) ? numbers : [];
  return {
    ...Object.fromEntries(changed.map((key) => [key, next[key]])),
    ...(changed.length > 0 && { [UNSET]: changed.filter((key) => next[key] === undefined) }),
    ...(differs('rate') && { rate: next.rate ?? Infinity }),
    ...(differs('quotas') && { quotas: next.quotas ?? [] }),
  };
}

export interface Reconfigured {
  readonly changed: string[];
  /** Lanes whose mode the file would change. Numbers meant for one mode are not safe in another, so they got none. */
  readonly passedOver: string[];
}

/** Brings open lanes to what their controllers' `configureLane` now says. If it throws, no lane has changed. */
export function reconfigure(lanes: readonly ConfiguredLane[]): Reconfigured {
  const all = lanes.map((configured) => {
    const { lane, given } = configured;
    const next = configured.configure();
    const keepsMode = next.mode === given.mode || (next.mode ?? 'fixed') === lane.mode;
    // A default limit takes what is left of a pool, so it comes last.
    const growth = (next.concurrency ?? Number.MAX_SAFE_INTEGER) - (given.concurrency ?? DEFAULT_CONCURRENCY);
    return { configured, lane, next, keepsMode, growth, revision: revisionOf(configured, next) };
  });
  // Lanes that shrink make room in a pool for those that grow.
  const steps = all
    .filter(({ keepsMode, revision }) => keepsMode && Object.keys(revision).length > 0)
    .sort((one, other) => one.growth - other.growth);

  const undos: (() => void)[] = [];
  try {
    for (const { configured, lane, revision } of steps) {
      // A keyed limiter's numbers are those of its keys, which hold no seat at a pool.
      if (!(lane.feeder instanceof KeyedDispatcher)) undos.push(configured.membership.rehearse(revision));
    }
  } finally {
    for (const undo of undos.toReversed()) undo();
  }
  for (const { configured, lane, next, revision } of steps) {
    (lane.feeder instanceof KeyedDispatcher ? lane.feeder : lane).update(revision);
    configured.given = next;
  }
  return {
    changed: steps.map(({ lane }) => lane.name),
    passedOver: all.filter(({ keepsMode }) => !keepsMode).map(({ lane }) => lane.name),
  };
}
