import { DEFAULT_CONCURRENCY, type LaneOptions } from '../../core/index.ts';
import {
  autoPoolSize,
  type ConnectionNeed,
  connectionsOf,
  defaultMargin,
  describeMisfit,
  type Wording,
} from '../pool/sizing.ts';
import { badConfig } from './ini-file.ts';
import type { LaneSection } from './keys.ts';
import { overlay } from './overlay.ts';
import type { Settings } from './settings.ts';

export interface PlannedLane {
  /** The title of its section. */
  readonly section: string;
  readonly options: LaneOptions;
  /** 0 for a lane that does not use the pool. */
  readonly connectionsPerTask: number;
}

export interface PlannedPool {
  readonly size: number;
  readonly safetyMargin: number;
  readonly autoSized: boolean;
}

/** The sizes that a file comes to by itself. Code may add lanes, which are checked as they are created. */
export interface Plan {
  readonly lanes: readonly PlannedLane[];
  readonly pool: PlannedPool | undefined;
}

const IN_FILE: Wording = {
  size: 'pool_max_size',
  margin: 'pool_safety_margin',
  connections: 'connections_per_task',
  autoSize: 'set pool_auto_size = true',
};

/** A lane's tasks as claims on the pool. */
interface LaneNeed extends PlannedLane {
  /** The most that it may ever run. */
  readonly widest: ConnectionNeed;
  /** What it always runs, if it does not adapt. */
  readonly firm: ConnectionNeed | undefined;
}

const setsTasks = (section: LaneSection): boolean => (section.concurrency ?? section.maxConcurrentTasks) !== undefined;

function demandOf(section: string, worker: LaneSection, own: LaneSection): LaneNeed {
  const options = overlay({}, worker, own);
  const { mode, concurrency, minConcurrency, maxConcurrency } = options;
  const connectionsPerTask = own.connectionsPerTask ?? worker.connectionsPerTask ?? 1;
  const claim = (setting: string | undefined, tasks: number): ConnectionNeed => ({
    owner: section,
    setting,
    tasks,
    connectionsPerTask,
  });
  const limitKey = (setsTasks(own) ? own : worker).concurrency ? 'concurrency' : 'max_concurrent_tasks';
  const limit = concurrency ? claim(limitKey, concurrency) : undefined;
  const least = claim(minConcurrency ? 'min_concurrent_tasks' : undefined, minConcurrency ?? 1);
  const widest = maxConcurrency ? claim('max_concurrent_tasks', maxConcurrency) : (limit ?? least);
  return { section, options, connectionsPerTask, widest, firm: mode === 'enforce' ? undefined : limit };
}

function autoSize(demands: readonly LaneNeed[], safetyMargin: number | undefined, source: string): number {
  const claims = demands.map(({ section, options, widest }) => {
    if (options.mode === 'enforce' && !options.maxConcurrency) {
      throw badConfig(
        `${source}: pool_auto_size needs to know how far ${section} may grow. Set max_concurrent_tasks there.`,
      );
    }
    return { ...widest, tasks: Math.max(widest.tasks, options.concurrency ?? DEFAULT_CONCURRENCY) };
  });
  if (claims.length === 0)
    throw badConfig(`${source}: pool_auto_size is on, but connections_per_task is 0 in every lane.`);
  return autoPoolSize({ tasks: connectionsOf(claims), safetyMargin });
}

function demandFit({ size, safetyMargin: margin }: PlannedPool, demands: readonly LaneNeed[], source: string): void {
  const firm = demands.flatMap((demand) => demand.firm ?? []);
  const together = firm.toSorted((a, b) => connectionsOf([b]) - connectionsOf([a]));
  for (const [claim, ...beside] of [together, ...demands.map(({ widest }) => [widest])]) {
    const misfit = claim && describeMisfit({ size, margin, claim, beside }, IN_FILE);
    if (misfit) throw badConfig(`${source}: the tasks do not fit the pool. ${misfit}`);
  }
}

/** Throws if the file's tasks do not fit its pool. */
export function makePlan({ database, worker, lanes }: Settings, source: string): Plan {
  const demands = [...lanes].map(([name, own]) => demandOf(`[lane.${name}]`, worker, own));
  // A number in [worker] that no lane's section inherits must be meant for one more lane at least.
  const inherited = [...lanes.values()].some((own) => !setsTasks(own) && own.connectionsPerTask !== 0);
  if (!inherited && (setsTasks(worker) || [...lanes.values()].every((own) => own.connectionsPerTask === 0))) {
    demands.unshift(demandOf('[worker]', worker, {}));
  }

  const onPool = demands.filter(({ connectionsPerTask }) => connectionsPerTask > 0);
  const autoSized = database.poolAutoSize === true;
  const size = autoSized ? autoSize(onPool, worker.poolSafetyMargin, source) : database.poolMaxSize;
  if (size === undefined) return { lanes: demands, pool: undefined };

  const widestTask = onPool.reduce((most, demand) => Math.max(most, demand.connectionsPerTask), 1);
  const pool = { size, autoSized, safetyMargin: worker.poolSafetyMargin ?? defaultMargin(size, widestTask) };
  demandFit(pool, onPool, source);
  return { lanes: demands, pool };
}
