import type { Advice, Sample } from '../law.ts';
import { REASONS } from './reasons.ts';

/** What a failure takes off a pace; more as a run of failures goes on. */
const CUT = 0.05;
const DEEPENING = 4;
/** Successes before a wall is tested again: about one call in this many is spent on finding it. */
const PATIENCE = 80;
/** A large instance of a fleet waits longer than a small one, which evens them out. */
const PATIENCE_PER_SLOT = 6;
/** Under a slow pace those successes would take hours, so the wait is at most this long, but this many calls. */
const PATIENCE_MS = 10_000;
const LEAST_PATIENCE = 8;
/** The growth after that wait, as a share of the level. */
const CREEP = 0.03;
/** With fewer slots, a whole one is too coarse a step for a quota that does not say it is one. */
const FEW_SLOTS = 6;
/** Failures that go on below this share of the load that was accepted are not caused by load. */
const UNRELATED = 0.7;
/** The same for a 429, which says that it is about load. */
const UNRELATED_IF_THROTTLED = 0.35;
/** Single calls that must fail in a row for an outage, and the longest gap between them. */
const OUTAGE_TRIALS = 3;
const TRIAL_MS = 1000;
const SLOWEST_QUOTA_MS = 60_000;
/** A failure that took this long, and as long as a success does, is a timeout and not a refusal. */
const TIMEOUT_MS = 200;
const TIMEOUT_OF_SUCCESS = 0.9;
/** Plain failures with no success at all are bad input after this many, and this many latencies. */
const BAD_INPUT_FAILURES = 10;
const BAD_INPUT_LATENCIES = 3;

/** This many plain failures, within this factor of the slowest pace, show that load is not their cause. */
const FLOOR_FAILURES = 3;
const NEAR_FLOOR = 2;

/** Failures with no success between them. */
interface Run {
  readonly level: number;
  readonly at: number;
  failures: number;
  trials: number;
  timedOut: boolean;
}

/**
 * The load at which the downstream starts to refuse. Each failure takes a slot away, so the level comes to rest on
 * the slots that succeed; successes then creep it back up. A quota is about rate, which slots cannot express, so after
 * a 429, or below one slot, the level is applied as a pace: that many starts in each latency.
 */
export class Wall {
  level: number;
  readonly #builtAt: number;
  /** Of a success. It stands still once paced, so that the pace depends on the level alone. */
  #latencyMs: number;
  #throttled = false;
  #silentQuota = false;
  #cutTo: number;
  #sinceCut = 0;
  /** Regaining a collapse, at the speed of a doubling each latency. */
  #rushing = false;
  #restored = false;
  #atFloor = 0;
  #run: Run | undefined;
  #successes = 0;
  #failures = 0;
  #levelsAccepted = 0;
  /** The most load known to have been accepted. A mean alone would follow the cuts down, and never condemn them. */
  #accepted: number;

  constructor(now: number, level: number, latencyMs: number, accepted: number) {
    this.#accepted = accepted;
    this.level = this.#cutTo = level;
    this.#builtAt = now;
    this.#latencyMs = latencyMs;
  }

  get failedShare(): number {
    return this.#failures / Math.max(1, this.#failures + this.#successes);
  }

  /** Errs high: a background that is set too low builds one wall after another. */
  get background(): number {
    return Math.min(1, this.failedShare * (1 + 1 / Math.sqrt(this.#failures)));
  }

  /** Changes only when the advice does, by a slot or by 2% of a pace. */
  get notch(): number {
    if (!this.#isPaced && !this.#isOutage) return Math.floor(this.level);
    return Math.floor(50 * Math.log(this.level)) + (this.#isOutage ? 0.25 : 0.5);
  }

  /** False if this success ends a collapse by timeouts: the level that they began at is then no guide. */
  succeeded({ now, latencyMs, heldBy }: Sample): boolean {
    const [run, startedAt] = [this.#run, now - latencyMs];
    if (startedAt >= this.#builtAt) {
      this.#successes++;
      this.#levelsAccepted += this.level;
    }
    if (run) {
      // A call from before the run does not show that an outage is over.
      if (startedAt < run.at && this.level <= 1) return true;
      this.#rushing = this.level < run.level / 4;
      if (this.#rushing && run.timedOut) return false;
      // Only once: if the restored level fails again, the outage was a very small quota.
      if (this.#isOutage && !this.#restored) {
        [this.level, this.#restored, this.#rushing] = [run.level, true, true];
        this.#accepted = this.#levelsAccepted = this.#successes = this.#failures = 0;
      }
      this.#run = undefined;
    }
    if (heldBy === 'limit' || heldBy === 'pace') this.#grow();
    return true;
  }

  /** A failure within the background. */
  excused(): void {
    this.#failures++;
  }

  /** False if the cuts have shown that these failures have nothing to do with load. */
  failed({ now, latencyMs, inFlight, outcome }: Sample, successMs: number): boolean {
    // A quota that announces itself is not what a plain failure is about.
    if (this.#throttled && outcome === 'failure') return true;
    if (!this.#isPaced) this.#latencyMs = successMs;
    const run = (this.#run ??= { level: this.level, at: now, failures: 0, trials: 0, timedOut: false });
    run.failures++;
    run.timedOut ||= outcome === 'overload' && latencyMs >= Math.max(TIMEOUT_MS, TIMEOUT_OF_SUCCESS * this.#latencyMs);
    this.#failures++;
    if (this.#isUnrelated()) return false;

    // A limit on calls at once stops refusing when the last slot added is taken back. A quota goes on.
    this.#silentQuota ||= this.#sinceCut < FEW_SLOTS && this.level < FEW_SLOTS && this.#successes > PATIENCE / 2;
    if (this.level > 1 && !this.#isPaced) {
      this.level = Math.max(1, Math.min(Math.floor(this.level), inFlight) - 1);
    } else if (outcome === 'failure' && this.#successes === 0) {
      // Bad input is not an outage: with no sign of a quota, single calls get a moment to succeed, and are not spaced.
      const hadItsMoment = now - run.at > Math.max(TRIAL_MS, BAD_INPUT_LATENCIES * this.#latencyMs);
      if (run.failures > BAD_INPUT_FAILURES && hadItsMoment) return false;
    } else {
      if (outcome === 'overload' && this.level <= 1) run.trials++;
      const cut = CUT * (1 + DEEPENING * (1 - this.level / run.level));
      const floor = Math.min(1, this.#latencyMs / (this.#throttled ? SLOWEST_QUOTA_MS : TRIAL_MS));
      if (this.level > NEAR_FLOOR * floor) this.#atFloor = 0;
      else if (outcome === 'failure' && ++this.#atFloor >= FLOOR_FAILURES) return false;
      this.level = Math.max(floor, this.level - Math.min(1, cut * this.level));
    }
    this.#throttled ||= outcome === 'throttled';
    [this.#cutTo, this.#sinceCut, this.#rushing] = [this.level, 0, false];
    return true;
  }

  /** Nothing if `limit` is under the wall anyway. */
  advise(limit: number): Advice | undefined {
    const perSecond = (1000 * this.level) / this.#latencyMs;
    const { failedShare } = this;
    if (!this.#isPaced && !this.#isOutage) {
      if (this.level >= limit) return undefined;
      return { limit: Math.floor(this.level), reason: REASONS.refused, evidence: { failedShare } };
    }
    const paced = {
      limit: this.#throttled ? limit : Math.min(limit, Math.ceil(this.level)),
      perSecond,
      evidence: { failedShare, perSecond },
    };
    if (this.#isOutage) return { ...paced, boundBy: 'outage', reason: REASONS.outage };
    if (this.#throttled || this.#successes > 1) return { ...paced, boundBy: 'quota', reason: REASONS.quota };
    return { ...paced, reason: REASONS.failing };
  }

  get #isPaced(): boolean {
    return this.#throttled || this.#silentQuota || this.level < 1;
  }

  get #isOutage(): boolean {
    return !this.#throttled && (this.#run?.trials ?? 0) >= OUTAGE_TRIALS;
  }

  /** At level L under a wall W, at most W in L calls succeed. So the level times that share never exceeds a real wall. */
  #isUnrelated(): boolean {
    if (this.#successes === 0) return false;
    const accepted = (this.#levelsAccepted / (this.#successes + this.#failures)) * (1 - 1 / Math.sqrt(this.#successes));
    this.#accepted = Math.max(accepted, this.#run?.failures === 1 ? this.#accepted : 0);
    return this.level < (this.#throttled ? UNRELATED_IF_THROTTLED : UNRELATED) * this.#accepted;
  }

  /** Slowly near the last failure, and ever faster the longer none comes, in case the wall has gone. */
  #grow(): void {
    if (this.#rushing) {
      this.level += this.level >= 1 ? 1 : this.level / 4;
      return;
    }
    const inTime = Math.max(LEAST_PATIENCE, (this.#cutTo * PATIENCE_MS) / this.#latencyMs);
    const patience = Math.min(PATIENCE + PATIENCE_PER_SLOT * this.#cutTo, this.#isPaced ? inTime : Infinity);
    const waited = ++this.#sinceCut / patience;
    const step =
      this.#throttled || this.#silentQuota || this.#cutTo < 1 ? CREEP * this.#cutTo : Math.max(1, CREEP * this.#cutTo);
    this.level = this.#cutTo + (step * (waited + waited ** 3)) / 2;
  }
}
