import {
  type CloseOptions,
  type CloseReport,
  Drain,
  handleOf,
  internalsOf,
  type LaneHandle,
  pickLaneOptions,
} from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { inOrder } from '../../feeders/worker/classifiers.ts';
import { type ActivityInterceptor, interceptorOf, temporalRules } from './interceptor.ts';
import { RULES, type TemporalTunerOptions } from './options.ts';
import { type Permit, Permits } from './permits.ts';

/** The SDK's defaults. */
const SLOTS = { workflow: 40, other: 100 };

interface FixedSupplier {
  type: 'fixed-size';
  numSlots: number;
}

/** Fits the SDK's `CustomSlotSupplier`. */
interface ActivitySupplier {
  type: 'custom';
  reserveSlot(context: unknown, signal: AbortSignal): Promise<object>;
  tryReserveSlot(): object | null;
  markSlotUsed(context: { permit: object }): void;
  releaseSlot(context: { permit: object }): void;
}

/** The part of the SDK's `Worker` that is used. */
interface TemporalWorker {
  run(): Promise<void>;
  shutdown(): void;
  getState(): string;
}

/** Its `close` takes no more activities, waits for those that run, and then shuts down the worker given to `run`. */
export interface TemporalTuner extends LaneHandle {
  /** Spread these into the options of `Worker.create`. */
  readonly workerOptions: {
    tuner: {
      activityTaskSlotSupplier: ActivitySupplier;
      workflowTaskSlotSupplier: FixedSupplier;
      localActivityTaskSlotSupplier: FixedSupplier;
      nexusTaskSlotSupplier: FixedSupplier;
    };
    interceptors: { activity: ActivityInterceptor[] };
  };
  /** For a worker that has interceptors of its own. Put it last, so that it times the activity alone. */
  readonly interceptor: ActivityInterceptor;
  /** Calls `worker.run()`, and ties the two together: each one's end is the other's. */
  run(this: void, worker: TemporalWorker): Promise<void>;
}

/** A Temporal worker's tuner whose activity slots are a lane's, and the interceptor that the lane learns from. */
export function createTemporalTuner(options: TemporalTunerOptions = {}): TemporalTuner {
  check.checkOptions('createTemporalTuner', options, RULES);
  const { minConcurrency = 1, maxConcurrency = Infinity, pool, classify } = options;
  // The lane's own default gives way to a pool, and a number that is given does not.
  const usual = pool ? undefined : Math.min(maxConcurrency, Math.max(minConcurrency, SLOTS.other));
  const laneOptions = { concurrency: usual, ...pickLaneOptions(options), classify: inOrder(temporalRules, classify) };
  const close = (how: CloseOptions): Promise<CloseReport> => drain.close(how);
  const permits = new Permits(internalsOf(options.controller), laneOptions, close, () => drain.check());
  const { lane } = permits;
  let running: { readonly worker: TemporalWorker; readonly ended: Promise<unknown> } | undefined;
  let hasEnded = false;
  const drain: Drain = new Drain(lane.clock, {
    stop: () => permits.setStopped(true),
    isDone: () => hasEnded || (permits.busy === 0 && !permits.expectsMore),
    abort: () => ({ running: lane.inFlight, waiting: permits.unstarted }),
    // The SDK's shutdown cancels activities, which uses up an attempt, so it comes after the drain.
    async release() {
      if (running?.worker.getState() === 'RUNNING') running.worker.shutdown();
      if (running) await drain.waitFor(running.ended);
      permits.reclaim();
    },
  });

  async function run(worker: TemporalWorker): Promise<void> {
    const isWorker = check.withMethods('the result of await Worker.create()', 'run', 'shutdown', 'getState');
    check.checkValue('tuner.run: the worker', worker, isWorker);
    if (running || drain.hasBegun) {
      throw new FlyballError('FLYBALL_CLOSED', 'A tuner runs one worker, once. Create another.');
    }
    const working = worker.run();
    running = { worker, ended: working.catch(() => {}) };
    await working.finally(() => {
      hasEnded = true;
      drain.check();
      return close({});
    });
  }

  function release(permit: Permit): void {
    if (permit.isUsed && lane.starts === 0 && !drain.hasBegun) {
      const message = `An activity of "${lane.name}" ended without passing the tuner's interceptor, so the lane learns nothing. Put tuner.interceptor in the worker's interceptors.activity.`;
      lane.warn('FLYBALL_TEMPORAL_NO_INTERCEPTOR', message);
    }
    permits.release(permit);
  }

  const interceptor = interceptorOf(permits, options);
  const fixed = (numSlots: number): FixedSupplier => ({ type: 'fixed-size', numSlots });
  return {
    ...handleOf(lane, {
      pause: () => permits.setStopped(true),
      resume: () => permits.setStopped(drain.hasBegun),
      close,
    }),
    workerOptions: {
      tuner: {
        activityTaskSlotSupplier: {
          type: 'custom',
          reserveSlot: (_context, signal) => permits.reserve(signal),
          tryReserveSlot: () => permits.tryReserve(),
          markSlotUsed: ({ permit }) => permits.markUsed(permit as Permit),
          releaseSlot: ({ permit }) => release(permit as Permit),
        },
        workflowTaskSlotSupplier: fixed(options.maxConcurrentWorkflowTaskExecutions ?? SLOTS.workflow),
        localActivityTaskSlotSupplier: fixed(options.maxConcurrentLocalActivityExecutions ?? SLOTS.other),
        nexusTaskSlotSupplier: fixed(options.maxConcurrentNexusTaskExecutions ?? SLOTS.other),
      },
      interceptors: { activity: [interceptor] },
    },
    interceptor,
    run,
  };
}
