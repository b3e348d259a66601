import { DelayedError, type Job, type Worker } from 'bullmq';
import type { Result, Task } from '../../core/index.ts';

/** What the handler gives for a job that BullMQ fails without running it, such as a parent whose child failed. */
export const NOT_RUN = Symbol('not run');

/**
 * One claim of a job. BullMQ's own `processJob` takes it to its end, with its events and telemetry, but is held after
 * the processor: the lane times only that, and the worker says when to record the result.
 */
export class BullAttempt {
  readonly job: Job;
  readonly token: string;
  #task: Task | undefined = undefined;
  #answer: ((outcome: unknown) => void) | undefined = undefined;
  #release: ((outcome: unknown) => void) | undefined = undefined;
  #processed: Promise<Job | void> = Promise.resolve();
  #fetchNext = false;
  readonly #onUnasked: (job: Job) => void;

  /** `onUnasked` gets a job that BullMQ claimed with this one's result, if no poll is waiting for it. */
  constructor(job: Job, onUnasked: (job: Job) => void) {
    this.#onUnasked = onUnasked;
    this.job = job;
    this.token = job.token ?? '';
  }

  get isStarted(): boolean {
    return this.#answer !== undefined;
  }

  /** Settles as the processor does; with no task, that is not run. `onEnd` follows once BullMQ is done with the job. */
  start(worker: Worker, task: Task | undefined, onEnd: () => void): Promise<unknown> {
    this.#task = task;
    return new Promise((resolve) => {
      this.#answer = resolve;
      // BullMQ 5 takes a set of the jobs in progress, for a lock renewal that is not used here.
      const args = [this.job, this.token, () => this.#fetchNext, new Set()] as unknown as [Job, string];
      const ended = (next: Job | void): Job | void => {
        resolve(NOT_RUN);
        onEnd();
        if (this.#fetchNext) return next;
        if (next) this.#onUnasked(next);
      };
      this.#processed = worker.processJob(...args).then(ended, (error: Error) => {
        ended();
        worker.emit('error', error);
      });
    });
  }

  /** Runs the processor for BullMQ, which hears nothing until `finish`. */
  hold(processor: (task: Task) => unknown): Promise<unknown> {
    this.#answer?.(new Promise((resolve) => resolve(this.#task && processor(this.#task))));
    return new Promise((resolve) => (this.#release = resolve));
  }

  /** Lets BullMQ record the result and, in the same command if asked, claim the next job. It never rejects. */
  finish(result: Result, fetchNext: boolean): Promise<Job | void> {
    this.#fetchNext = fetchNext;
    if (!result.ok) {
      // Some 5.x releases would claim the next job after a failure, unasked.
      const moveToFailed = this.job.moveToFailed.bind(this.job);
      Object.defineProperty(this.job, 'moveToFailed', {
        value: (error: Error, token: string) => moveToFailed(error, token, false),
        configurable: true,
      });
    }
    // BullMQ reads `message` from whatever was thrown.
    this.#release?.(result.ok ? result.value : Promise.reject(result.error ?? new Error('The processor failed.')));
    this.#release = undefined;
    return this.#processed;
  }

  /** Returns the job to the queue without using up one of its attempts. */
  async handBack(): Promise<void> {
    await this.job.moveToWait(this.token);
    await this.#moved();
  }

  /** Delays the job, likewise for free. */
  async postpone(delayMs: number): Promise<void> {
    await this.job.moveToDelayed(Date.now() + Math.ceil(delayMs), this.token);
    await this.#moved();
  }

  async #moved(): Promise<void> {
    // This error tells BullMQ that the job has been moved already.
    await this.finish({ ok: false, error: new DelayedError() }, false);
  }
}
