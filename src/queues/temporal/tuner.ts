import {
  checkCloseOptions,
  type CloseOptions,
  type CloseReport,
  hubOf,
  type LaneChanges,
  type LaneSnapshot,
  type LearnedState,
  pickLaneOptions,
} from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { within } from '../../support/within.ts';
import { type ActivityInterceptor, interceptorOf, withTemporalRules } from './interceptor.ts';
import { checkTunerOptions, type TemporalTunerOptions } from './options.ts';
import { type Permit, Permits } from './permits.ts';

/** The SDK's defaults. */
const SLOTS = { workflow: 40, other: 100 };
/** After a close that timed out, cancelled activities have this long to be reported. */
const GRACE_MS = 1000;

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

/** Its methods need no `this`, so they can be passed around. */
export interface TemporalTuner {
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
  snapshot(this: void): LaneSnapshot;
  /** Plain JSON, for the `learned` option of a later run. */
  learned(this: void): LearnedState;
  /** Changes the lane's limits, rate or quotas. It throws on a value that creation would refuse. */
  update(this: void, changes: LaneChanges): void;
  /** Takes no more activities, waits for those that run, and then shuts down the worker given to `run`. */
  close(this: void, options?: CloseOptions): Promise<CloseReport>;
}

/** A lane of activities, from its first permit to the end of its worker. */
class Tuner {
  readonly permits: Permits;
  #running: { readonly worker: TemporalWorker; readonly ended: Promise<unknown> } | undefined = undefined;
  #closing: Promise<CloseReport> | undefined = undefined;
  #endDrain: (() => void) | undefined = undefined;
  #timeOut: (() => void) | undefined = undefined;

  constructor(options: TemporalTunerOptions) {
    const { minConcurrency = 1, maxConcurrency = Infinity, pool, classify } = options;
    // The lane's own default gives way to a pool, and a number that is given does not.
    const usual = pool ? undefined : Math.min(maxConcurrency, Math.max(minConcurrency, SLOTS.other));
    const lane = { concurrency: usual, ...pickLaneOptions(options), classify: withTemporalRules(classify) };
    const owner = { close: (how: CloseOptions) => this.close(how), changed: () => this.#checkDrained() };
    this.permits = new Permits(hubOf(options.controller), lane, owner);
  }

  async run(worker: TemporalWorker): Promise<void> {
    const isWorker = check.withMethods('the result of await Worker.create()', 'run', 'shutdown', 'getState');
    check.checkValue('tuner.run: the worker', worker, isWorker);
    if (this.#running || this.#closing) {
      throw new FlyballError('FLYBALL_CLOSED', 'A tuner runs one worker, once. Create another.');
    }
    const run = worker.run();
    this.#running = { worker, ended: run.catch(() => {}) };
    await run.finally(() => {
      const closing = this.close({});
      this.#endDrain?.();
      return closing;
    });
  }

  release(permit: Permit): void {
    const { lane } = this.permits;
    if (permit.isUsed && lane.starts === 0 && !this.#closing) {
      const message = `An activity of "${lane.name}" ended without passing the tuner's interceptor, so the lane learns nothing. Put tuner.interceptor in the worker's interceptors.activity.`;
      lane.events.warnSparingly({ code: 'FLYBALL_TEMPORAL_NO_INTERCEPTOR', lane: lane.name, message });
    }
    this.permits.release(permit);
  }

  close({ timeoutMs }: CloseOptions): Promise<CloseReport> {
    const closing = (this.#closing ??= this.#drain());
    // A later close may have less patience than the first.
    void within(this.permits.lane.clock, timeoutMs, closing).then((inTime) => inTime || this.#timeOut?.());
    return closing;
  }

  #checkDrained(): void {
    if (this.#endDrain && this.permits.busy === 0 && !this.permits.expectsMore) this.#endDrain();
  }

  /** The SDK's shutdown cancels activities, which uses up an attempt, so it comes after the drain. */
  async #drain(): Promise<CloseReport> {
    const { permits } = this;
    const timedOut = new Promise<void>((resolve) => (this.#timeOut = resolve));
    const drained = new Promise<void>((resolve) => (this.#endDrain = resolve));
    permits.stop();
    this.#checkDrained();
    await Promise.race([drained, timedOut]);
    const report = { running: permits.lane.inFlight, waiting: permits.unstarted };
    if (this.#running) {
      const { worker, ended } = this.#running;
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await Promise.race([ended, timedOut]);
      await within(permits.lane.clock, GRACE_MS, ended);
    }
    permits.reclaim();
    return report;
  }
}

/** A Temporal worker's tuner whose activity slots are a lane's, and the interceptor that the lane learns from. */
export function createTemporalTuner(options: TemporalTunerOptions = {}): TemporalTuner {
  checkTunerOptions(options);
  const tuner = new Tuner(options);
  const { permits } = tuner;
  const interceptor = interceptorOf(permits);
  const fixed = (numSlots: number): FixedSupplier => ({ type: 'fixed-size', numSlots });
  return {
    workerOptions: {
      tuner: {
        activityTaskSlotSupplier: {
          type: 'custom',
          reserveSlot: (_context, signal) => permits.reserve(signal),
          tryReserveSlot: () => permits.tryReserve(),
          markSlotUsed: ({ permit }) => permits.markUsed(permit as Permit),
          releaseSlot: ({ permit }) => tuner.release(permit as Permit),
        },
        workflowTaskSlotSupplier: fixed(options.maxConcurrentWorkflowTaskExecutions ?? SLOTS.workflow),
        localActivityTaskSlotSupplier: fixed(options.maxConcurrentLocalActivityExecutions ?? SLOTS.other),
        nexusTaskSlotSupplier: fixed(options.maxConcurrentNexusTaskExecutions ?? SLOTS.other),
      },
      interceptors: { activity: [interceptor] },
    },
    interceptor,
    run: (worker) => tuner.run(worker),
    snapshot: () => permits.lane.snapshot(),
    learned: () => permits.lane.memory.learned(),
    update: (changes) => permits.lane.update(changes),
    async close(closeOptions = {}) {
      checkCloseOptions(closeOptions);
      return tuner.close(closeOptions);
    },
  };
}
