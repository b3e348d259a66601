import { messageOf } from '../../support/errors.ts';
import type { FullVerdict, Result } from '../outcomes/classify.ts';

/**
 * A wait that is asked for is believed until the outage has lasted this many times as long, since a downstream that
 * still refuses after such waits is down. Any wait is believed for the span of the commonest quota.
 * A downstream that has served and now throttles more likely has a quota, and many name one wait whatever is left of it.
 */
const BELIEF = { waits: 2, leastMs: 60_000, leastForQuotaMs: 15 * 60_000 };

export const DEFAULT_OUTAGE_GRACE_MS = 600_000;

/** An excused job is put off for this part of the time that the outage has lasted, within these bounds. */
const DELAY = { part: 0.25, leastMs: 1000, mostMs: 30_000 };

/** An unbroken run of `overload` and `throttled` outcomes, in any mode. A success or a plain failure ends it. */
export class Outage {
  /** When its first refusal came. */
  readonly since: number;
  lastAt: number;
  refusals = 0;
  /** What the last refused task threw, or the response that it returned. */
  lastError: unknown = undefined;
  warned = false;
  /** Its length is counted from here: the end of the last wait that was believed. */
  #countedFrom: number;
  readonly #hasServed: boolean;
  #graceFrom = 0;
  #excuseAskedAt = -Infinity;

  constructor(now: number, hasServed: boolean) {
    this.#hasServed = hasServed;
    this.since = now;
    this.lastAt = now;
    this.#countedFrom = now;
  }

  add(result: Result, { outcome, retryAfterMs = 0, askedMs = retryAfterMs }: FullVerdict, now: number): void {
    this.refusals++;
    this.lastAt = now;
    this.lastError = result.ok ? result.value : result.error;
    const leastMs = this.#hasServed && outcome === 'throttled' ? BELIEF.leastForQuotaMs : BELIEF.leastMs;
    const isBelieved = askedMs > 0 && now - this.since < Math.max(leastMs, BELIEF.waits * askedMs);
    if (isBelieved) this.#countedFrom = Math.max(this.#countedFrom, now + askedMs);
  }

  /**
   * When it will have lasted `ms`, if nothing more is heard. Refusals must span half of that time, or it is never:
   * trial calls come ever further apart, but one refusal and then silence is no outage.
   */
  reachesAt(ms: number): number {
    return this.lastAt - this.#countedFrom >= ms / 2 ? this.#countedFrom + ms : Infinity;
  }

  /**
   * Says whether the refusal just added costs its job no attempt. Two kinds always count, or a job that alone is at fault
   * could go round for ever: the first, and all once the grace is over.
   */
  excuses(graceMs: number, now: number): boolean {
    // On a quiet lane, no success need come between one day's outage and the next day's.
    const goesOn = now - this.#excuseAskedAt < graceMs;
    if (!goesOn) this.#graceFrom = now;
    this.#excuseAskedAt = now;
    return goesOn && now - this.#graceFrom < graceMs;
  }

  /** How long to put off a job that has just been excused. */
  delayMs(random: () => number): number {
    const longestMs = Math.min(DELAY.mostMs, DELAY.part * (this.lastAt - this.#graceFrom));
    return Math.max(DELAY.leastMs, longestMs * (0.5 + random() / 2));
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
