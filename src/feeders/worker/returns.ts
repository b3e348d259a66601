import type { Result } from '../../core/index.ts';
import { backoffMs } from '../../support/backoff.ts';
import { messageOf } from '../../support/errors.ts';
import type { HeldJob } from './held-job.ts';
import type { SafeSource } from './safe-source.ts';

const REPORT_BACKOFF = { baseMs: 200, maxMs: 5000 };

/** Sees jobs back to their queue, with a result or without. */
export class Returns<Job, Value> {
  /** True once a close has run out of time, after which nothing is tried twice. */
  gaveUp = false;
  /** Tries at a report that have failed since one was accepted. */
  failedReports = 0;
  /** Set by each job that is postponed, until the poller has made way for it. */
  hasPostponed = false;
  readonly handingBack = new Set<Promise<unknown>>();
  readonly #queue: SafeSource<Job, Value>;
  readonly #finish: (held: HeldJob<Job, Value>) => void;

  constructor(queue: SafeSource<Job, Value>, finish: (held: HeldJob<Job, Value>) => void) {
    this.#queue = queue;
    this.#finish = finish;
  }

  /** The slot is held meanwhile: a server that takes no results is asked for no more jobs. */
  report(held: HeldJob<Job, Value>, result: Result<Value>, tries = 1): void {
    const queue = this.#queue;
    const { clock, random, name } = queue.lane;
    const firstAt = (held.reportedAt ??= clock.now());
    const accepted = (): void => {
      this.failedReports = 0;
      this.#finish(held);
    };
    const failed = (error: unknown): void => {
      if (held.isGone) return;
      const leftMs = firstAt + queue.settings.reportRetryMs - clock.now();
      this.failedReports++;
      if (this.gaveUp || leftMs <= 0 || queue.isFinal(error)) return this.giveUpReport(held, result, error);
      const waitMs = Math.min(leftMs, backoffMs(tries, REPORT_BACKOFF, random));
      held.wait(clock, waitMs, () => this.report(held, result, tries + 1));
      queue.lane.warn(
        'FLYBALL_REPORT_RETRIED',
        `A report of "${name}" failed and will be tried again: ${messageOf(error)}`,
      );
    };
    queue.request(() => queue.source.report(held.job, result)).then(accepted, failed);
  }

  giveUpReport(held: HeldJob<Job, Value>, result: Result<Value>, error: unknown): void {
    const { name, events } = this.#queue.lane;
    const failure = { job: held.job, result, error };
    const message = `A job of "${name}" ${result.ok ? 'succeeded' : 'failed'}, but its report was given up: ${messageOf(error)}`;
    events.warn({ code: 'FLYBALL_REPORT_FAILED', lane: name, message, ...failure });
    new Promise((resolve) => resolve(this.#queue.settings.onReportFailed?.(failure))).catch((thrown: unknown) =>
      this.#queue.lane.warn('FLYBALL_LISTENER_FAILED', `The onReportFailed of "${name}" threw: ${messageOf(thrown)}`),
    );
    this.#finish(held);
  }

  /** Resolves to whether the queue took it. If not, the failure is reported. */
  async postpone(held: HeldJob<Job, Value>, result: Result<Value>, delayMs: number): Promise<boolean> {
    const { source, lane } = this.#queue;
    let taken = false;
    held.reportedAt = lane.clock.now();
    this.hasPostponed = true;
    const send = async (): Promise<unknown> => (taken = (await source.postpone?.(held.job, delayMs, result)) !== false);
    await this.#queue.attempt('postpone', send);
    if (taken) this.#finish(held);
    else if (!held.isGone) this.report(held, result);
    return taken;
  }

  /** `instead` follows if the queue does not take it while there is still time. */
  handBack(held: HeldJob<Job, Value>, instead: () => void, aborted?: Result<Value>): void {
    const sent = this.#handBack(held, instead, aborted).finally(() => this.handingBack.delete(sent));
    this.handingBack.add(sent);
  }

  async #handBack(held: HeldJob<Job, Value>, instead: () => void, aborted?: Result<Value>): Promise<void> {
    const { source, lane } = this.#queue;
    const { job } = held;
    const isTaken = source.handBack && (await this.#queue.attempt('handBack', () => source.handBack?.(job, aborted)));
    if (!isTaken && !held.isGone) {
      if (!this.gaveUp) return instead();
      const message = `Worker "${lane.name}" closed with a job that it could neither finish nor hand back. The queue has to deliver it again.`;
      const warning = { code: 'FLYBALL_JOB_LEFT', lane: lane.name, message, job } as const;
      lane.events.warn(warning);
    }
    this.#finish(held);
  }
}
