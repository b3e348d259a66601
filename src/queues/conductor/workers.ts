import { hostname } from 'node:os';
import { type Cost, LANE_RULES, type LaneOptions, PRICE_RULES, type PriceOptions } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { snakeCase } from '../../support/snake-case.ts';
import type { Execute } from './attempt.ts';
import type { Queue } from './client.ts';
import { readEnvironment } from './environment.ts';
import type { ConductorContext, ConductorResult, ConductorTask } from './types.ts';

/** Set for all workers in the options, or on one worker; `CONDUCTOR_WORKER_` variables win over both. */
export interface WorkerSettings extends Omit<LaneOptions, 'name' | 'controller'> {
  /** Default: none. */
  domain?: string | undefined;
  /** Default: the host's name. */
  workerId?: string | undefined;
  /** The ms to wait after an empty poll; it doubles, up to 5 s. Default 100. */
  pollInterval?: number | undefined;
  /** The ms for which the server holds an idle queue's long poll, up to 5,000; 0 turns those off. Default 4,000. */
  pollTimeout?: number | undefined;
  /** Renews a running task's lease, so that `responseTimeoutSeconds` passes only if this process dies. Default true. */
  leaseExtendEnabled?: boolean | undefined;
  /** Claims nothing until `resume()`, but stays an active poller. Default false. */
  paused?: boolean | undefined;
  /** Registers the task's definition before the first poll. Default false. */
  registerTaskDef?: boolean | undefined;
  /** Whether registering replaces a definition that exists. Default true. */
  overwriteTaskDef?: boolean | undefined;
}

/** The official SDK's worker objects fit. */
export interface ConductorWorker extends WorkerSettings {
  taskDefName: string;
  execute(task: ConductorTask, context: ConductorContext): ConductorResult | void | PromiseLike<ConductorResult | void>;
  /** What a task will use of the `quotas` that have a `unit`, such as `{ tokens: 1200 }`. */
  cost?(task: ConductorTask): Cost;
  /** How big a task is, in any unit. */
  size?(task: ConductorTask): number;
  /** What `registerTaskDef` registers. */
  taskDef?: object | undefined;
}

/** An entry of the SDK's `getRegisteredWorkers()`. */
export interface RegisteredWorker extends Omit<ConductorWorker, 'execute'> {
  executeFunction: ConductorWorker['execute'];
}

export interface WorkerPlan {
  readonly queue: Queue;
  readonly execute: Execute;
  readonly price: PriceOptions<ConductorTask>;
  readonly settings: WorkerSettings;
  readonly taskDef: object | undefined;
}

const { name: _name, controller: _controller, ...SHARED_LANE_RULES } = LANE_RULES;

export const WORKER_RULES: check.Rules<WorkerSettings> = {
  ...SHARED_LANE_RULES,
  domain: check.anyText,
  workerId: check.anyText,
  pollInterval: check.durationOrZero,
  pollTimeout: check.durationOrZero,
  leaseExtendEnabled: check.flag,
  paused: check.flag,
  registerTaskDef: check.flag,
  overwriteTaskDef: check.flag,
};

/** The SDK's order. A shell cannot set a name with a hyphen or a dot, so underscores may stand for those. */
function variablesOf(taskType: string, key: string): string[] {
  // Of the lane's options, only these two have a variable.
  if (key in LANE_RULES && key !== 'concurrency' && key !== 'maxConcurrency') return [];
  const property = key === 'maxConcurrency' ? 'adaptive_max_concurrency' : snakeCase(key);
  return [taskType, 'all'].flatMap((owner) => {
    const upper = `CONDUCTOR_WORKER_${owner}_${property}`.toUpperCase();
    return [upper, upper.replaceAll(/\W/g, '_'), `conductor.worker.${owner}.${property}`];
  });
}

/** A worker may be an instance of a class with members of its own, so only the known ones are read. */
function settingsOn(owner: string, object: object): WorkerSettings {
  const settings = check.withDefaults(object, WORKER_RULES, {});
  check.checkOptions<WorkerSettings>(owner, settings, WORKER_RULES);
  return settings;
}

/** In rising order, as their values must be. */
const LIMITS = ['minConcurrency', 'concurrency', 'maxConcurrency'] as const;

/** The settings above win, and the limits beneath move as far as they must to agree with them. */
function lay(beneath: WorkerSettings, above: WorkerSettings): WorkerSettings {
  const settings = { ...beneath, ...above };
  for (const [index, key] of LIMITS.entries()) {
    const value = beneath[key];
    if (value === undefined || above[key] !== undefined) continue;
    const floors = LIMITS.slice(0, index).map((lower) => above[lower] ?? 0);
    const ceilings = LIMITS.slice(index + 1).map((higher) => above[higher] ?? Infinity);
    settings[key] = Math.min(Math.max(value, ...floors), ...ceilings);
  }
  return settings;
}

export function planWorker(
  worker: ConductorWorker | RegisteredWorker,
  index: number,
  defaults: WorkerSettings,
  warn: (taskType: string, message: string) => void,
): WorkerPlan {
  const { taskDefName: taskType, taskDef } = Object(worker) as ConductorWorker;
  check.checkValue(`runConductorWorkers: workers[${index}].taskDefName`, taskType, check.text);
  const owner = `Worker "${taskType}"`;
  const method: Execute = Reflect.get(worker, 'execute') ?? Reflect.get(worker, 'executeFunction');
  check.checkValue(`${owner}: execute`, method, check.callback);

  const layers: WorkerSettings[] = [
    settingsOn('runConductorWorkers', defaults),
    settingsOn(owner, worker),
    readEnvironment(WORKER_RULES, (key) => variablesOf(taskType, key)),
  ];
  const settings = layers.reduce(lay);
  const ceiling = layers.findLast(({ maxConcurrency }) => maxConcurrency !== undefined)?.maxConcurrency;
  if (ceiling !== settings.maxConcurrency) {
    const message = `${owner} has a limit of its own above maxConcurrency (${ceiling}), so its ceiling is ${settings.maxConcurrency}. Remove that limit to keep the ceiling.`;
    warn(taskType, message);
  }
  const queue = { taskType, domain: settings.domain || undefined, workerId: settings.workerId || hostname() };
  // A worker that is a class may well have a `size` of its own.
  const size = typeof worker.size === 'function' ? worker.size.bind(worker) : undefined;
  check.checkOptions(owner, { cost: Reflect.get(worker, 'cost') }, PRICE_RULES);
  const price = { cost: worker.cost?.bind(worker), size };
  return { queue, execute: method.bind(worker), price, settings, taskDef };
}
