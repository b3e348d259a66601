import { internalsOf, pickLaneOptions, pricing } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { createWorker, type Worker } from '../../feeders/worker/index.ts';
import { WorkerRegistry } from '../../feeders/worker/registry.ts';
import { type PgBossHandler, type PgBossJob, type PgBossOptions, RULES } from './options.ts';
import { type Batch, type Boss, Queue } from './queue.ts';
import { intervalMsOf, runBatch, sourceOf } from './source.ts';

/** A fetch cannot wait for jobs. Each one sorts the backlog in versions 10 and 11, so few run at once. */
const POLLING = { standbyWaitMs: 0, pollers: 2 };
/** pg-boss's own default. */
const STOP_TIMEOUT_MS = 30_000;

const workersOfBoss = new WeakMap<Boss, Set<Worker>>();

/** `stop` waits only for the boss's own workers, and would close its pool under ours. So it drains these first. */
function workersOf(boss: Boss): Set<Worker> {
  const known = workersOfBoss.get(boss);
  if (known) return known;
  const workers = new Set<Worker>();
  workersOfBoss.set(boss, workers);
  const stop = boss.stop.bind(boss);
  boss.stop = async (options?: { graceful?: boolean; timeout?: number }) => {
    const timeoutMs = options?.graceful === false ? 0 : (options?.timeout ?? STOP_TIMEOUT_MS);
    await Promise.all([...workers].map((worker) => worker.close({ timeoutMs })));
    return stop(options as never);
  };
  return workers;
}

/** Takes a started boss, and then what its `work` takes. Lane options go beside pg-boss's. It starts at once. */
export function workPgBoss<Job = PgBossJob>(boss: Boss, name: string, handler: PgBossHandler<Job>): Worker;
export function workPgBoss<Job = PgBossJob>(
  boss: Boss,
  name: string,
  options: PgBossOptions<NoInfer<Job>>,
  handler: PgBossHandler<Job>,
): Worker;
export function workPgBoss(boss: Boss, name: string, ...rest: unknown[]): Worker {
  const [options, handler] = (rest.length > 1 ? rest : [{}, ...rest]) as [PgBossOptions, PgBossHandler<PgBossJob>];
  const isBoss = check.withMethods('a PgBoss of version 10 to 12', 'fetch', 'complete', 'fail', 'stop', 'getDb');
  check.checkValue('workPgBoss: the boss', boss, isBoss);
  check.checkValue('workPgBoss: the queue name', name, check.text);
  check.checkValue('workPgBoss: the handler', handler, check.callback);
  check.checkOptions('workPgBoss', options, RULES);

  const { outageGraceMs, minConcurrency = 1, localConcurrency = minConcurrency } = options;
  const internals = internalsOf(options.controller);
  const workers = workersOf(boss);
  const worker: Worker = createWorker<Batch>({
    name: WorkerRegistry.of(internals).freeName(name),
    concurrency: localConcurrency,
    ...pickLaneOptions(options),
    ...POLLING,
    pollIntervalMs: intervalMsOf(options),
    outageGraceMs,
    ...pricing(options, (batch: Batch) => [...batch]),
    source: sourceOf(new Queue(boss, name, internals.clock), options, internals.clock, () => workers.delete(worker)),
    handler: (batch, task) => runBatch(batch, task, handler, internals.clock),
  });
  workers.add(worker);
  return worker;
}
