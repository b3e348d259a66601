import { messageOf } from '../../support/errors.ts';
import type { Result, Verdict } from '../outcomes/classify.ts';

/** An unbroken run of `overload` and `throttled` outcomes, in any mode. A success or a plain failure ends it. */
export class Outage {
  /** When its first refusal came. */
  readonly since: number;
  lastAt: number;
  refusals = 0;
  /** What the last refused task threw, or the response that it returned. */
  lastError: unknown = undefined;
  warned = false;
  /** Its length is counted from here: time for which the downstream asked to be left alone is a wait. */
  #countedFrom: number;

  constructor(now: number) {
    this.since = now;
    this.lastAt = now;
    this.#countedFrom = now;
  }

  add(result: Result, { retryAfterMs = 0 }: Verdict, now: number): void {
    this.refusals++;
    this.lastAt = now;
    this.lastError = result.ok ? result.value : result.error;
    if (retryAfterMs > 0) this.excuseUntil(now + retryAfterMs);
  }

  /** For a Retry-After, or a quota that is known to reset then. */
  excuseUntil(time: number): void {
    this.#countedFrom = Math.max(this.#countedFrom, time);
  }

  /**
   * When it will have lasted `ms`, if nothing more is heard. Refusals must span half of that time, or it is never:
   * trial calls come ever further apart, but one refusal and then silence is no outage.
   */
  reachesAt(ms: number): number {
    return this.lastAt - this.#countedFrom >= ms / 2 ? this.#countedFrom + ms : Infinity;
  }

  /** Keeps only the words of the last error, which may refer to a whole response. */
  shrink(): this {
    this.lastError = this.#describeLast();
    return this;
  }

  describe(lane: string, now: number): string {
    return `Lane "${lane}" has met only refusals or overload for ${Math.round((now - this.since) / 1000)} s. The last was: ${this.#describeLast()}`;
  }

  #describeLast(): string {
    const { status, statusCode = status } = Object(this.lastError) as { status?: unknown; statusCode?: unknown };
    const isResponse = typeof statusCode === 'number' && !(this.lastError instanceof Error);
    return isResponse ? `status ${statusCode}` : messageOf(this.lastError);
  }
}
