import type { Advice, Sample } from '../law.ts';

const CUT = 0.05;
const CREEP = 0.015;
const PATIENCE = 80;
const PATIENCE_PER_SLOT = 6;
const RUSH = 0.25;
const UNRELATED = 0.7;
const UNRELATED_429 = 0.35;
const TRIAL_MS = 1000;
const SLOWEST_QUOTA_MS = 60_000;
const OUTAGE_TRIALS = 3;
const BIG = 0;

/**
 * The load at which the downstream starts to refuse. Each failure takes a slot away, so the level comes to rest on
 * the slots that succeed; successes then creep it back up. A quota is about rate, which slots cannot express, so after
 * a 429, or below one slot, the level is applied as a pace: that many starts in each latency.
 */
export class Wall {
  level: number;
  readonly #latencyMs: number;
  #throttled = false;
  #cutTo: number;
  #sinceCut = 0;
  /** Regaining a collapse, at the speed of a doubling each latency. */
  #rushing = false;
  #restored = false;

  /** The run of failures under way: where it began, and how many of them were single trials. */
  #run: { level: number; at: number; trials: number; slow: boolean } | undefined;

  readonly #builtAt: number;
  #successes = 0;
  #failures = 0;
  #acceptedLevels = 0;

  constructor(now: number, level: number, latencyMs: number) {
    this.level = this.#cutTo = level;
    this.#latencyMs = latencyMs;
    this.#builtAt = now;
  }

  get #paced(): boolean {
    return this.#throttled || this.level < 1;
  }

  get failedShare(): number {
    return this.#failures / (this.#failures + this.#successes);
  }

  get #floor(): number {
    return Math.min(1, this.#latencyMs / (this.#throttled ? SLOWEST_QUOTA_MS : TRIAL_MS));
  }

  get #isOutage(): boolean {
    return !this.#throttled && (this.#run?.trials ?? 0) >= OUTAGE_TRIALS;
  }

  succeeded({ now, latencyMs, heldBy }: Sample): 'flood' | undefined {
    const run = this.#run;
    if (now - latencyMs >= this.#builtAt) {
      this.#successes++;
      this.#acceptedLevels += this.level;
    }
    if (run) {
      if (now - latencyMs < run.at && this.level <= 1) return;
      this.#rushing = this.level < run.level / 4;
      if (this.#rushing && run.slow) return 'flood';
      if (this.#isOutage && !this.#restored) {
        this.level = run.level;
        this.#restored = this.#rushing = true;
        this.#acceptedLevels = this.#successes = this.#failures = 0;
      }
      this.#run = undefined;
    }
    if (heldBy !== 'limit' && heldBy !== 'pace') return;
    if (this.#rushing) {
      this.level += this.level >= 1 ? 1 : this.level * RUSH;
    } else {
      const waited = ++this.#sinceCut / (PATIENCE + PATIENCE_PER_SLOT * this.#cutTo);
      this.level = this.#cutTo * (1 + CREEP * (waited + waited ** 3));
    }
  }

  /** A failure within the background. */
  excused(): void {
    this.#failures++;
  }

  /** False if the cuts have shown that these failures have nothing to do with load. */
  failed({ now, latencyMs, inFlight, outcome }: Sample): boolean {
    const run = (this.#run ??= { level: this.level, at: now, trials: 0, slow: false });
    run.slow ||= outcome === 'overload' && latencyMs > 0.9 * this.#latencyMs && latencyMs > 200;
    this.#failures++;
    const accepted = this.#acceptedLevels / (this.#successes + this.#failures);
    if (this.level < (this.#throttled ? UNRELATED_429 : UNRELATED) * accepted * (1 - 1 / Math.sqrt(this.#successes)))
      return false;

    if (this.level > 1 && !this.#paced) {
      this.level = Math.max(1, Math.min(Math.floor(this.level), inFlight) - Math.max(1, BIG * this.level));
    } else if (outcome === 'failure' && this.#successes === 0) {
      if (now - run.at > Math.max(TRIAL_MS, 3 * this.#latencyMs) && this.#failures > 10) return false;
    } else {
      if (outcome === 'overload' && this.level <= 1) run.trials++;
      const share = CUT + (1 - this.level / run.level) * CUT * 4;
      this.level = Math.max(this.#floor, this.level - Math.min(1, this.level * share));
    }
    if (outcome === 'throttled') this.#throttled = true;
    this.#cutTo = this.level;
    this.#sinceCut = 0;
    this.#rushing = false;
    return true;
  }

  /** Changes only when the advice changes enough to be worth giving. */
  get notch(): number {
    return this.#paced ? Math.floor(50 * Math.log(this.level)) + (this.#isOutage ? 0.25 : 0.5) : Math.floor(this.level);
  }

  advise(limit: number): Advice | undefined {
    const perSecond = (1000 * this.level) / this.#latencyMs;
    const evidence = { failedShare: this.failedShare };
    if (this.#isOutage) {
      const reason = 'Every call is failing, so only single trial calls are sent.';
      return { limit: 1, perSecond, boundBy: 'outage', reason, evidence: { perSecond } };
    }
    if (this.#paced) {
      const reason = 'Calls above this rate are refused.';
      return {
        limit: this.#throttled ? limit : 1,
        perSecond,
        boundBy: 'quota',
        reason,
        evidence: { ...evidence, perSecond },
      };
    }
    return this.level < limit
      ? { limit: Math.floor(this.level), reason: 'Calls above this limit fail.', evidence }
      : undefined;
  }
}
