import { isDeepStrictEqual } from 'node:util';
import {
  type ConfiguredLane,
  DEFAULT_CONCURRENCY,
  type LaneOptions,
  type Revision,
  UNSET,
  updateTogether,
} from '../../core/index.ts';
import type { FileEffect } from './file-effect.ts';
import { keyOf } from './keys.ts';
import type { Settings } from './settings.ts';

/** The keys that reach an open lane. [database] is left to `Config.warnings`, which compares it with the live pool. */
const LIVE = ['mode', 'concurrency', 'minConcurrentTasks', 'maxConcurrentTasks', 'rate', 'quotas', 'keepP99UnderMs'];

/** What differs between two files and cannot be changed in a running process, such as `law in [worker]`. */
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
function revisionOf({ lane, given }: ConfiguredLane, next: LaneOptions, file: FileEffect): Revision {
  const differs = (key: keyof LaneOptions): boolean => !isDeepStrictEqual(given[key], next[key]);
  const numbers = ['minConcurrency', 'maxConcurrency', 'concurrency'] as const;
  // Under `enforce` the concurrency is only a first limit, and a new ceiling must not make the lane jump.
  const live = numbers.slice(0, lane.isEnforcing ? 2 : 3);
  // The file is the way back, even from a switch that the program made.
  const turnsOff = lane.isEnforcing && (file.modeOf(lane.name) ?? 'enforce') !== 'enforce';
  // They go together, since one alone might contradict what the program has set, or be meant for another mode.
  const changed = differs('mode') || turnsOff ? (['mode', ...numbers] as const) : live.some(differs) ? live : [];
  // A lower ceiling that the program has set may be a hard rule, so it stands unless the file's changes pass it.
  const { max } = lane.comparable;
  const passes = (key: (typeof numbers)[number]): boolean => differs(key) && (next[key] ?? 0) > max;
  const stands = !differs('maxConcurrency') && max < (next.maxConcurrency ?? Infinity) && !numbers.some(passes);
  const keys = changed.filter((key) => !stands || key !== 'maxConcurrency');
  const fit = (value: unknown): unknown => (stands && typeof value === 'number' ? Math.min(value, max) : value);
  return {
    ...Object.fromEntries(keys.map((key) => [key, fit(next[key])])),
    ...(keys.length > 0 && { [UNSET]: keys.filter((key) => next[key] === undefined) }),
    ...(differs('rate') && { rate: next.rate ?? Infinity }),
    ...(differs('keepUnder') && { keepUnder: next.keepUnder ?? [] }),
    ...(differs('quotas') && { quotas: next.quotas ?? [] }),
  };
}

/** Brings open lanes to what their controllers' `configureLane` now says, and names those that changed. If it throws, none has. */
export function reconfigure(lanes: readonly ConfiguredLane[], file: FileEffect): string[] {
  const all = lanes.map((configured) => {
    const { lane, given } = configured;
    const next = configured.configure();
    // A default limit takes what is left of a pool, so it comes last.
    const growth = (next.concurrency ?? Number.MAX_SAFE_INTEGER) - (given.concurrency ?? DEFAULT_CONCURRENCY);
    return { configured, lane, next, growth, revision: revisionOf(configured, next, file) };
  });
  // Lanes that shrink make room in a pool for those that grow.
  const steps = all
    .filter(({ revision }) => Object.keys(revision).length > 0)
    .sort((one, other) => one.growth - other.growth);

  updateTogether(steps.map(({ lane, revision }) => [lane, revision]));
  for (const { configured, next } of steps) configured.given = next;
  return steps.map(({ lane }) => lane.name);
}
