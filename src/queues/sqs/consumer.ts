import { EventEmitter } from 'node:events';
import { SQSClient } from '@aws-sdk/client-sqs';
import {
  applyChanges,
  checkCloseOptions,
  type CloseOptions,
  type CloseReport,
  internalsOf,
  type LaneChanges,
  type LaneHandle,
  type LaneOptions,
  type LaneSnapshot,
  type LearnedState,
  lendControls,
  pickLaneOptions,
  pricing,
  sumReports,
} from '../../core/index.ts';
import { FlyballError, messageOf } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { inBackground, within } from '../../support/within.ts';
import { createWorker, type Worker } from '../../feeders/worker/index.ts';
import { WorkerRegistry } from '../../feeders/worker/registry.ts';
import type { Announce, SqsEvents } from './events.ts';
import { type Job, runJob } from './job.ts';
import {
  checkSqsOptions,
  LONGEST_WAIT_SECONDS,
  type SqsConsumerOptions,
  UPDATABLE,
  type UpdatableOption,
} from './options.ts';
import { SqsQueue } from './queue.ts';
import { SqsSource } from './source.ts';

/** Pickup comes first, as in sqs-consumer: no batch is gathered, and a long poll follows an empty one. */
const POLLING = { gatherMs: 0, pollIntervalMs: 10, pollWaitMs: 1000 };
/** The SDK's 50 sockets serve deletes and extensions too. */
const POLLERS = 16;

type Emitted = { [Name in keyof SqsEvents]: [...SqsEvents[Name], { queueUrl: string }] };

/** The time from one `start` to the end of its drain. */
interface Run {
  readonly worker: Worker;
  readonly queue: SqsQueue;
}

function laneOf(options: SqsConsumerOptions): LaneOptions {
  const { handleMessageBatch, batchSize = 1, minConcurrency = 1, maxConcurrency = Infinity } = options;
  const usual = Math.min(maxConcurrency, Math.max(minConcurrency, handleMessageBatch ? 1 : batchSize));
  return { concurrency: usual, ...pickLaneOptions(options) };
}

/** sqs-consumer's `Consumer`, with a lane's limit for its concurrency. */
export type SqsConsumer = Consumer & Omit<LaneHandle, keyof Consumer>;

class Consumer extends EventEmitter<Emitted> {
  readonly #sqs: SQSClient;
  /** The current run, and earlier ones that still drain. They share one lane. */
  readonly #runs = new Set<Run>();
  #current: Run | undefined = undefined;
  #latest: Worker | undefined = undefined;
  #options: SqsConsumerOptions;
  #lane: LaneOptions;
  #isPaused = false;

  constructor(options: SqsConsumerOptions) {
    super();
    checkSqsOptions(options);
    const { sqs, useQueueUrlAsEndpoint = true, region = process.env.AWS_REGION || 'eu-west-1' } = options;
    this.#sqs = sqs ?? new SQSClient({ useQueueUrlAsEndpoint, region });
    this.#options = { ...options };
    this.#lane = laneOf(options);
    lendControls(this, (control) => {
      if (this.#current) return this.#current.worker;
      throw new FlyballError('FLYBALL_CLOSED', `The consumer is not running. Call start() before ${control}().`);
    });
  }

  /** `isPolling` stays true after a stop, until every message received is done with. */
  get status(): { isRunning: boolean; isPolling: boolean } {
    return { isRunning: this.#current !== undefined, isPolling: this.#runs.size > 0 };
  }

  start(): void {
    if (this.#current) return;
    this.#begin();
    this.#announce('started');
  }

  /** Stops receiving, and lets running handlers finish. `abort` also ends the receives under way. */
  stop({ abort = false }: { abort?: boolean | undefined } = {}): void {
    const run = this.#current;
    if (run === undefined) return;
    this.#current = undefined;
    const drained = this.#drain(run);
    if (abort) {
      for (const { queue } of this.#runs) queue.abortReceives();
      this.#announce('aborted');
    }
    const { pollingCompleteWaitTimeMs: waitMs, controller } = this.#options;
    if (!waitMs) return this.#announce('stopped');
    this.#announce('waiting_for_polling_to_complete');
    void within(inBackground(internalsOf(controller).clock), waitMs, drained).then((inTime) => {
      if (!inTime) this.#announce('waiting_for_polling_to_complete_timeout_exceeded');
      this.#announce('stopped');
    });
  }

  /** Receives nothing until `resume`, even across a `stop` and a `start`. */
  pause(): void {
    this.#isPaused = true;
    this.#current?.worker.pause();
  }

  resume(): void {
    this.#isPaused = false;
    this.#current?.worker.resume();
  }

  /** Stops, and waits for the receives and handlers under way. */
  async close(options: CloseOptions = {}): Promise<CloseReport> {
    checkCloseOptions(options);
    return sumReports(await Promise.all([...this.#runs].map((run) => this.#drain(run, options))));
  }

  updateOption(option: UpdatableOption, value: number): void {
    check.checkValue('updateOption: the option', option, check.oneOf(...UPDATABLE));
    const options = { ...this.#options, [option]: value };
    checkSqsOptions(options);
    this.#options = options;
    const before = this.#current;
    if (before) {
      this.#begin();
      void this.#drain(before);
    }
    const setsLimit =
      option === 'batchSize' && options.concurrency === undefined && this.snapshot()?.mode !== 'enforce';
    if (setsLimit) this.#change({ concurrency: laneOf(options).concurrency });
    this.#announce('option_updated', option, value);
  }

  /** Changes the lane's limits, rate or quotas. It throws on a value that creation would refuse. */
  update(changes: LaneChanges): void {
    this.#change(changes);
    this.#options = { ...this.#options, concurrency: changes.concurrency ?? this.#options.concurrency };
  }

  /** Nothing before `start`, or once it has stopped and drained. */
  snapshot(): LaneSnapshot | undefined {
    return [...this.#runs].at(-1)?.worker.snapshot();
  }

  /** Plain JSON, for the `learned` option of a later run. Nothing before `start`. */
  learned(): LearnedState | undefined {
    return this.#latest?.learned();
  }

  #change(changes: LaneChanges): void {
    const lane = applyChanges(this.#lane, changes);
    [...this.#runs].at(-1)?.worker.update(changes);
    this.#lane = lane;
  }

  #begin(): void {
    const options = this.#options;
    const { outageGraceMs, pollingWaitTimeMs, waitTimeSeconds = LONGEST_WAIT_SECONDS } = options;
    const internals = internalsOf(options.controller);
    const { clock } = internals;
    if (options.name === undefined && this.#runs.size === 0) {
      this.#lane.name = WorkerRegistry.of(internals).freeName(options.queueUrl.split('/').findLast(Boolean) ?? 'sqs');
    }
    const queue = new SqsQueue(this.#sqs, options, clock);
    const around = { announce: this.#announce, clock };
    const source = new SqsSource(queue, options, {
      ...around,
      // A controller's close comes this way too.
      closing: () => {
        if (this.#current !== run) return;
        this.#current = undefined;
        void this.#drain(run).then(() => this.#announce('stopped'));
      },
    });
    const worker = createWorker<Job>({
      paused: this.#isPaused,
      ...this.#lane,
      ...POLLING,
      pollers: pollingWaitTimeMs ? 1 : POLLERS,
      standbyWaitMs: 1000 * waitTimeSeconds,
      outageGraceMs,
      source,
      ...pricing(options, ({ messages }: Job) => messages),
      handler: (job, task) => runJob(job, task, options, around),
      onReportFailed: ({ job, error }) => source.reportFailed(job, error),
    });
    const run = { worker, queue };
    this.#runs.add(run);
    this.#current = run;
    this.#latest = worker;
  }

  #drain(run: Run, options?: CloseOptions): Promise<CloseReport> {
    return run.worker.close(options).finally(() => this.#runs.delete(run));
  }

  readonly #announce: Announce = (name, ...args) => {
    const { queueUrl, controller } = this.#options;
    // An `error` that nobody hears would throw. The lane warns of it.
    if (this.listenerCount(name) === 0) return;
    try {
      (this as EventEmitter).emit(name, ...args, { queueUrl });
    } catch (error) {
      const message = `A ${name} listener threw: ${messageOf(error)}`;
      internalsOf(controller).events.warnSparingly({ code: 'FLYBALL_LISTENER_FAILED', lane: this.#lane.name, message });
    }
  };
}

/** Takes what sqs-consumer's `Consumer.create` takes, and lane options. Nothing is received until `start()`. */
export function createSqsConsumer(options: SqsConsumerOptions): SqsConsumer {
  return new Consumer(options) as SqsConsumer;
}
