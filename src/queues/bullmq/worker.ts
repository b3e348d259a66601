import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, type Processor, Worker, type WorkerOptions } from 'bullmq';
import {
  type CloseOptions,
  type CloseReport,
  internalsOf,
  type LaneHandle,
  lendControls,
  pricing,
  type Task,
} from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { inOrder } from '../../feeders/worker/classifiers.ts';
import { createWorker } from '../../feeders/worker/index.ts';
import { CONSUMER_RULES, type ConsumerOptions } from '../../feeders/worker/options.ts';
import type { BullAttempt } from './attempt.ts';
import { bullRules } from './classify.ts';
import { checkStalled } from './internals.ts';
import { BullSource } from './source.ts';

/** BullMQ's worker options and flyball's lane options. The lane is named after the queue unless `name` is given. */
// oxlint-disable-next-line typescript/no-explicit-any -- BullMQ's own default
export interface BullWorkerOptions<Data = any>
  extends Omit<WorkerOptions, 'name' | 'concurrency'>,
    ConsumerOptions<Job<Data>> {
  /** The limit, or in `enforce` mode the first limit. Default 1, as in BullMQ, or `minConcurrency`. */
  concurrency?: number | undefined;
}

/** A BullMQ `Worker` whose concurrency is a lane's limit. */
export type BullWorker<Data = unknown, Value = unknown, Name extends string = string> = Omit<
  LaneHandle,
  'pause' | 'resume' | 'close'
> & {
  /** Stops claiming, waits for the active jobs and disconnects. BullMQ's `close(true)` is a `timeoutMs` of 0. */
  close(options?: CloseOptions | boolean): Promise<CloseReport>;
} & Worker<Data, Value, Name>;

/** How often `pause()` looks whether the active jobs have finished. */
const PAUSE_CHECK_MS = 10;
/** BullMQ's wait after an error, where it names none. */
const BULL_DELAY_MS = 100;

/** Polls cost Redis little, so pickup comes first: no batch is gathered, and a long poll follows an empty one. */
const POLLING = { gatherMs: 0, pollIntervalMs: 5, pollers: 128 };

/** `AbortSignal.any` does not hear the imitation that some releases of BullMQ use. */
function eitherOf(...signals: AbortSignal[]): AbortSignal {
  const either = new AbortController();
  for (const signal of signals) {
    if (signal.aborted) either.abort(signal.reason);
    signal.addEventListener('abort', () => either.abort(signal.reason));
  }
  return either.signal;
}

class AdaptiveWorker extends Worker {
  readonly #source: BullSource;
  readonly #feed: LaneHandle;
  /** The active jobs. */
  readonly #attempts = new Map<Job, BullAttempt>();
  readonly #takesSignal: boolean;
  readonly #warn: (message: string) => void;
  #started = false;
  #paused = false;
  #checkingStalled = false;

  constructor(
    queue: string,
    processor: string | URL | Processor,
    options: WorkerOptions,
    lane: ConsumerOptions<Job>,
    backend: unknown,
  ) {
    super(queue, processor, { ...options, autorun: false }, backend as undefined);
    this.#takesSignal = typeof processor !== 'function' || processor.length >= 3;
    const handler = (attempt: BullAttempt, task?: Task): Promise<unknown> => {
      this.#attempts.set(attempt.job, attempt);
      return attempt.start(this, task, () => this.#attempts.delete(attempt.job));
    };
    const source = new BullSource(this, () => super.close(true), handler);
    this.#source = source;
    try {
      const standbyWaitMs = 1000 * (this.opts.drainDelay ?? 5);
      const price = pricing(lane, ({ job }: BullAttempt) => job);
      this.#feed = createWorker({ ...lane, ...POLLING, ...price, standbyWaitMs, source, handler, paused: true });
    } catch (error) {
      source.cutOff();
      throw error;
    }
    lendControls(this, () => this.#feed);
    const { events } = internalsOf(lane.controller);
    this.#warn = (message) => events.warnSparingly({ code: 'FLYBALL_OPTION_IGNORED', lane: lane.name, message });
    if (options.autorun !== false) this.run().catch((error: Error) => this.emit('error', error));
  }

  // BullMQ's constructor uses these two before this class has its fields.
  override get concurrency(): number {
    return #feed in this ? this.#feed.snapshot().limit : 1;
  }

  override set concurrency(value: number) {
    if (!(#warn in this)) return;
    this.#warn(
      `Setting concurrency to ${value} on "${this.name}" has no effect, since its lane sets the limit. Call update({ concurrency }).`,
    );
  }

  /** Resolves once the worker has closed, as BullMQ's does. */
  override async run(): Promise<void> {
    if (this.#started) throw new Error('Worker is already running.');
    if (this.#source.closing) return;
    this.#started = true;
    const closed = new Promise<void>((resolve) => this.once('closed', resolve));
    if (!this.#paused) this.#claim();
    await this.startStalledCheckTimer();
    await closed;
  }

  override async pause(doNotWaitActive = false): Promise<void> {
    if (this.#paused) return;
    this.#paused = true;
    this.#feed.pause();
    while (!doNotWaitActive && (this.#attempts.size > 0 || this.#source.busy) && !this.closed)
      await sleep(PAUSE_CHECK_MS);
    this.emit('paused');
  }

  override async resume(): Promise<void> {
    if (this.#source.closing || (this.#started && !this.#paused)) return;
    this.#paused = false;
    if (this.#started) this.#claim();
    else this.run().catch((error: Error) => this.emit('error', error));
    this.emit('resumed');
  }

  override isPaused(): boolean {
    return this.#paused;
  }

  override isRunning(): boolean {
    return this.#started && !this.closed;
  }

  /** The `void` keeps it an override of BullMQ's, which resolves to nothing. */
  override close(options: CloseOptions | boolean = false): Promise<CloseReport & void> {
    const given = typeof options === 'boolean' ? { timeoutMs: options ? 0 : undefined } : options;
    return this.#feed.close(given) as Promise<CloseReport & void>;
  }

  // BullMQ's own versions of these two set timers that can outlive a close. The lane's worker keeps the process alive.
  override async startStalledCheckTimer(): Promise<void> {
    if (this.opts.skipStalledCheck || this.#checkingStalled) return;
    this.#checkingStalled = true;
    const check = async (): Promise<void> => {
      if (this.closing) return;
      await this.checkConnectionError(() => checkStalled(this), 0);
      setTimeout(() => void check(), this.opts.stalledInterval).unref();
    };
    void check();
  }

  override async delay(ms?: number, aborter?: { signal: unknown }): Promise<void> {
    await sleep(ms || BULL_DELAY_MS, undefined, { ref: false, signal: aborter?.signal as AbortSignal }).catch(() => {});
  }

  protected override moveToActive(...args: Parameters<Worker['moveToActive']>): Promise<Job> {
    // BullMQ 5 puts a client before the token.
    const token = args.find((arg) => typeof arg === 'string') as string;
    return this.#source.guard(token, () => super.moveToActive(...args)) as Promise<Job>;
  }

  protected override callProcessJob(job: Job, token: string, cancelled?: AbortSignal): Promise<unknown> {
    const processor = (task: Task): unknown => {
      if (!this.#takesSignal) return this.processFn(job, token);
      return this.processFn(job, token, cancelled ? eitherOf(cancelled, task.signal) : task.signal);
    };
    return this.#attempts.get(job)?.hold(processor) ?? super.callProcessJob(job, token, cancelled);
  }

  #claim(): void {
    this.#source.mayClaim = true;
    this.#feed.resume();
  }
}

/** Takes what `new Worker` takes, and lane options beside BullMQ's. It claims no job without a slot for it. */
// oxlint-disable-next-line typescript/no-explicit-any -- the defaults of BullMQ's own Worker
export function createBullWorker<Data = any, Value = any, Name extends string = string>(
  queue: string,
  processor: string | URL | Processor<Data, Value, Name>,
  options: BullWorkerOptions<NoInfer<Data>>,
  // oxlint-disable-next-line typescript/no-explicit-any -- each backend has connection options of its own
  backendFactory?: (name: string, options: any, ...rest: any[]) => unknown,
): BullWorker<Data, Value, Name> {
  check.checkValue('createBullWorker: the queue name', queue, check.text);
  const isProcessor = (value: unknown): boolean =>
    typeof value === 'function' || value instanceof URL || check.text.accepts(value);
  check.checkValue('createBullWorker: the processor', processor, check.rule('a function or a file', isProcessor));
  if (backendFactory !== undefined)
    check.checkValue('createBullWorker: backendFactory', backendFactory, check.callback);
  // Another backend may take a URL.
  const isConnection = (value: unknown): boolean => value instanceof Object || check.text.accepts(value);
  const connection = check.rule("BullMQ's connection, such as { host, port }", isConnection);
  check.checkValue('createBullWorker: connection', options?.connection, connection);
  const entries = Object.entries(options);
  const isOurs = (key: string): boolean => Object.hasOwn(CONSUMER_RULES, key);
  const given: ConsumerOptions<Job> = Object.fromEntries(entries.filter(([key]) => isOurs(key)));
  check.checkOptions('createBullWorker', given, CONSUMER_RULES);

  const { name = queue, concurrency = given.minConcurrency ?? 1, classify } = given;
  const lane = { ...given, name, concurrency, classify: inOrder(bullRules, classify) };
  const own = entries.filter(([key]) => key === 'name' || !isOurs(key));
  const worker = new AdaptiveWorker(
    queue,
    processor as Processor,
    Object.fromEntries(own) as unknown as WorkerOptions,
    lane,
    backendFactory,
  );
  return worker as unknown as BullWorker<Data, Value, Name>;
}
