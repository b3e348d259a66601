import { dirname, resolve } from 'node:path';
import { CONTROLLER_ORDER, type ControllerOptions, type LaneOptions } from '../../core/index.ts';
import type { Notice } from '../../support/notice.ts';
import * as check from '../../support/option-checks.ts';
import { LinkedPool } from '../pool/link.ts';
import { fileStore } from '../store/index.ts';
import { ignoredSections } from './ignored-sections.ts';
import { readText, splitSections } from './ini-file.ts';
import { overlay } from './overlay.ts';
import { makePlan, type Plan } from './plan.ts';
import { parseSettings, type Settings } from './settings.ts';

export interface CheckedFile {
  readonly settings: Settings;
  readonly plan: Plan;
  readonly warnings: readonly Notice[];
}

export function checkFile(path: string): CheckedFile {
  check.checkValue("The config file's path", path, check.text);
  const sections = splitSections(readText(path));
  const settings = parseSettings(sections, path);
  const { database, worker, controller, lanes } = settings;
  const isEmpty = lanes.size + Object.keys({ ...database, ...worker, ...controller }).length === 0;
  const message = `${path} sets nothing. flyball reads [database], [worker], [controller] and [lane.NAME] from an INI file.`;
  return {
    settings,
    plan: makePlan(settings, path),
    warnings: [
      ...(isEmpty ? [{ code: 'FLYBALL_CONFIG_EMPTY', message } as const] : []),
      ...ignoredSections(sections, path),
    ],
  };
}

/** Drops the numbers from code that the file's contradict. */
function giveWay(fromCode: ControllerOptions, fromFile: ControllerOptions): ControllerOptions {
  const kept = { ...fromCode };
  for (const [low, high] of CONTROLLER_ORDER) {
    if ((fromCode[low] ?? 0) > (fromFile[high] ?? Infinity)) kept[low] = undefined;
    if ((fromFile[low] ?? 0) > (fromCode[high] ?? Infinity)) kept[high] = undefined;
  }
  return kept;
}

/** What one reading of a file does to controllers and lanes. */
export interface FileEffect {
  readonly poolSize: number | undefined;
  controllerOptions(fromCode: ControllerOptions): ControllerOptions;
  configureLane(name: string, fromCode: LaneOptions): LaneOptions;
  /** The mode that the file itself gives a lane. */
  modeOf(name: string): LaneOptions['mode'];
  warnings(): Notice[];
}

export function effectOf({ settings, plan, warnings }: CheckedFile, path: string): FileEffect {
  const { worker, lanes } = settings;
  const { stateFile, ...controller } = settings.controller;
  const store = stateFile === undefined ? undefined : fileStore(resolve(dirname(path), stateFile));
  const poolSize = plan.pool?.size;
  const byLowerCase = new Map([...lanes.keys()].map((name) => [name.toLowerCase(), name]));
  const unmatched = new Set(lanes.keys());
  const linkedSizes = new Set<number>();

  const titleOf = (name: string): string => (lanes.has(name) ? name : (byLowerCase.get(name.toLowerCase()) ?? name));

  function configureLane(name: string, fromCode: LaneOptions): LaneOptions {
    const title = titleOf(name);
    unmatched.delete(title);
    const own = lanes.get(title);
    const options = overlay(fromCode, worker, own);
    if (!(options.pool instanceof LinkedPool)) return options;
    // 0 only keeps a lane out of the file's sums: it must not cut a link that the code needs.
    const connectionsPerTask = (own?.connectionsPerTask ?? worker.connectionsPerTask) || undefined;
    linkedSizes.add(options.pool.snapshot().size);
    return { ...options, pool: options.pool.with({ safetyMargin: worker.poolSafetyMargin, connectionsPerTask }) };
  }

  function poolWarnings(): Notice[] {
    if (poolSize === undefined || linkedSizes.has(poolSize)) return [];
    const message =
      linkedSizes.size === 0
        ? `${path} describes a pool, but no lane is linked to one. Give lanes the option pool: linkPool(pool).`
        : `${path} gives a pool of ${poolSize}, but the linked pool has ${[...linkedSizes].join(' or ')}, which is what applies. ` +
          'A live pool cannot be resized: create it with loadConfig(path).poolSize.';
    return [{ code: 'FLYBALL_CONFIG_POOL_UNUSED', message }];
  }

  return {
    poolSize,
    controllerOptions: (fromCode) => ({ ...giveWay(fromCode, controller), ...controller, ...(store && { store }) }),
    configureLane,
    modeOf: (name) => lanes.get(titleOf(name))?.mode ?? worker.mode,
    warnings: () => [
      ...warnings,
      ...poolWarnings(),
      ...[...unmatched].map(
        (lane): Notice => ({
          code: 'FLYBALL_CONFIG_LANE_UNUSED',
          message: `[lane.${lane}] in ${path} matches no lane so far. Check it against the lanes' names.`,
          lane,
        }),
      ),
    ],
  };
}
