import type { CapacityOptions } from '../../capacity/capacity-settings.ts';
import type { Clock } from '../../support/clock.ts';
import type { Sampler } from '../../capacity/readings/reading.ts';
import type { Controller } from '../controller.ts';
import type { LaneOptions } from '../lane/options.ts';
import type { Store } from '../learned.ts';
import * as check from '../../support/option-checks.ts';

export interface ControllerOptions extends CapacityOptions {
  /** Default: the system's. */
  clock?: Clock | undefined;
  /** Default: reads this process. */
  sampler?: Sampler | undefined;
  /** Has the last word on each new lane's options; this is how a config file applies. */
  configureLane?: ((name: string, options: LaneOptions, controller: Controller) => LaneOptions) | undefined;
  /** Named `enforce` lanes start from what it holds, and save to it. Default: none. */
  store?: Store | undefined;
}

export const storeRule: check.Rule = check.withMethods('the result of fileStore() or redisStore()', 'load', 'save');

export const CAPACITY_RULES: check.Rules<CapacityOptions> = {
  memoryLimitBytes: check.count,
  minCapacity: check.count,
  maxCapacity: check.count,
  cpuTarget: check.fraction,
  heapTarget: check.fraction,
  memoryTarget: check.fraction,
  heapPause: check.fraction,
  memoryPause: check.fraction,
  maxPauseMs: check.duration,
  tickMs: check.duration,
  growth: check.positive,
  shrink: check.numberRule('a fraction above 0 and below 1', (value) => value > 0 && value < 1),
  maxLoopDelayMs: check.duration,
};

const RULES: check.Rules<ControllerOptions> = {
  clock: check.withMethods('an object with now(), wall() and after()', 'now', 'wall', 'after'),
  sampler: check.callback,
  configureLane: check.callback,
  store: storeRule,
  ...CAPACITY_RULES,
};

/** Pairs of options where the first may not be above the second. */
export const CONTROLLER_ORDER = [
  ['minCapacity', 'maxCapacity'],
  ['heapTarget', 'heapPause'],
  ['memoryTarget', 'memoryPause'],
] as const;

export function checkControllerOptions(options: ControllerOptions): void {
  const owner = 'createController';
  check.checkOptions(owner, options, RULES);
  for (const [low, high] of CONTROLLER_ORDER) check.checkOrder(owner, options, low, high);
  if (options.sampler && options.memoryLimitBytes) {
    throw check.badOption(`${owner}: memoryLimitBytes is for the built-in sampler. Leave out either it or sampler.`);
  }
}
