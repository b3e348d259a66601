import { messageOf } from '../../support/errors.ts';
import { atOnce } from '../../support/option-checks.ts';
import type { Lane } from '../../core/index.ts';
import type { WorkerSettings } from './options.ts';
import { request } from './request.ts';
import type { Source } from './source.ts';

/** Calls a worker's source, which is user code: it may throw, reject or hang. */
export class SafeSource<Job, Value> {
  readonly source: Source<Job, Value>;
  readonly lane: Lane;
  readonly settings: WorkerSettings<Job, Value>;

  constructor(lane: Lane, settings: WorkerSettings<Job, Value>) {
    this.source = settings.source;
    this.lane = lane;
    this.settings = settings;
  }

  request(send: () => unknown, timeoutMs: number = this.settings.requestTimeoutMs): Promise<unknown> {
    return request(this.lane.clock, timeoutMs, send);
  }

  /** Makes a request whose failure is only worth a warning, and says whether it succeeded. */
  async attempt(method: keyof Source<Job>, send: () => unknown): Promise<boolean> {
    try {
      await this.request(send);
      return true;
    } catch (error) {
      this.methodFailed(method, error);
      return false;
    }
  }

  /** Calls a method that answers at once. */
  ask<Answer>(method: keyof Source<Job>, call: () => Answer): Answer | undefined {
    try {
      return atOnce(method, call());
    } catch (error) {
      this.methodFailed(method, error);
      return undefined;
    }
  }

  isFinal(error: unknown): boolean {
    return this.ask('isFinal', () => this.source.isFinal?.(error)) === true;
  }

  methodFailed(method: keyof Source<Job>, error: unknown): void {
    this.lane.warn('FLYBALL_SOURCE_FAILED', `The ${method} of "${this.lane.name}" failed: ${messageOf(error)}`);
  }
}
