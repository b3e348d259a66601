import type { Advice, Sample } from '../law.ts';

const ALARM = 5;
const PATIENCE = 150;
const CREEP = 0.03;
const CUT = 0.05;
const OUTAGE_TRIALS = 5;

export class Wall {
  /** Slots that the downstream accepts; Infinity while it refuses nothing. */
  level = Infinity;
  paced = false;
  outage = false;
  throttled = false;
  background = 0;
  #score = 0;
  #up = Math.log(0.054 / 0.002);
  #down = Math.log(0.946 / 0.998);
  #latencyMs = 0;
  #unitMs = 0;
  #cutTo = 0;
  #successes = 0;
  #streak = 0;
  #trials = 0;
  #top = 0;
  #fast = false;
  #seen = 0;
  // episode
  #roundAt = 0;
  #ok = 0;
  #failed = 0;
  #roundLevel = 0;
  #firstCarried = 0;
  #okMs = 0;
  #before = Infinity;
  #clean = 0;
  #cleanFailed = 0;

  /** Returns true if the advice changed. */
  success(sample: Sample, limit: number): boolean {
    this.#latencyMs += (sample.latencyMs - this.#latencyMs) / (this.#seen < 50 ? ++this.#seen : 50);
    this.#score = Math.max(0, this.#score + this.#down);
    this.#streak = this.#trials = 0;
    if (this.level === Infinity) {
      if (this.background > 0 && ++this.#clean >= 500) this.#relearn();
      return false;
    }
    this.#ok++;
    this.#okMs += sample.latencyMs;
    if (this.outage) return this.#lift();
    if (sample.heldBy !== 'limit' && sample.heldBy !== 'pace') return false;
    const was = this.level;
    if (this.#fast) {
      this.level += Math.min(1, this.level * 2 * CUT);
    } else {
      const t = ++this.#successes / Math.max(PATIENCE, 2 * this.#cutTo);
      this.level = this.#cutTo * (1 + (CREEP * (t + t ** 3)) / 2);
    }
    if (this.level > 2 * limit) return this.#lift();
    return this.paced
      ? Math.floor(50 * Math.log(was)) !== Math.floor(50 * Math.log(this.level))
      : Math.floor(was) !== Math.floor(this.level);
  }

  #relearn(): void {
    this.#learn(this.#cleanFailed / (this.#clean + this.#cleanFailed));
  }

  #learn(share: number): void {
    this.background = share;
    this.#clean = this.#cleanFailed = 0;
    const calm = Math.min(0.98, Math.max(0.002, share));
    const raised = calm + (1 - calm) * Math.min(0.5, 0.05 + calm);
    this.#up = Math.log(raised / calm);
    this.#down = Math.log((1 - raised) / (1 - calm));
  }

  #lift(): boolean {
    this.level = Infinity;
    this.paced = this.outage = this.throttled = this.#fast = false;
    this.#score = 0;
    return true;
  }

  failure(sample: Sample): boolean {
    const { now, outcome, inFlight } = sample;
    this.#streak++;
    this.#failed++;
    this.#cleanFailed++;
    this.#score += this.#up;
    if (this.#score < ALARM && !(outcome === 'throttled' && this.background === 0)) return false;
    this.#score = Math.min(this.#score, ALARM);
    const latencyMs = this.#seen ? this.#latencyMs : Math.max(sample.latencyMs, 1);
    if (this.#successes > 60 || this.level === Infinity || (this.#fast && this.#ok > 2 * this.#failed + 60)) {
      this.#top = Math.min(this.level, inFlight);
      this.#before = this.level;
      this.#firstCarried = 0;
      this.#openRound(now);
    }
    if (now - this.#roundAt >= latencyMs && this.#failed >= 6) {
      const carried = this.#okMs / (now - this.#roundAt);
      const share = this.#failed / (this.#failed + this.#ok);
      if (
        carried < 0.7 * this.#firstCarried &&
        this.#ok > 0 &&
        this.#roundLevel < (0.7 * this.#firstCarried) / (1 - share)
      ) {
        this.#learn(share);
        this.#lift();
        this.level = this.#before;
        this.#cutTo = this.level;
        return true;
      }
      this.#firstCarried = Math.max(this.#firstCarried, carried);
      this.#openRound(now);
    }
    if (outcome === 'throttled') this.throttled = true;
    if (this.level > 1 && !this.paced) {
      this.level = Math.max(1, Math.min(Math.floor(this.level), inFlight) - 1);
      this.#unitMs = latencyMs;
      if (this.throttled) this.paced = true;
    } else {
      if (outcome === 'failure' && this.#streak > this.#top + 40) {
        this.#learn(1);
        return this.#lift();
      }
      if (this.level <= 1 && outcome === 'overload' && ++this.#trials >= OUTAGE_TRIALS * 4) this.outage = true;
      this.paced = true;
      this.level -= this.level > 1 ? Math.min(1, this.level * CUT * Math.min(this.#streak, 5)) : this.level * CUT;
      this.level = Math.max(this.level, this.#unitMs / (this.throttled ? 60_000 : Math.max(1000, this.#unitMs)));
    }
    this.#fast = this.#streak > 5 && this.#streak > this.#top / 2 && this.level < this.#top / 4 && !this.paced;
    this.#cutTo = this.level;
    this.#successes = 0;
    return true;
  }

  #openRound(now: number): void {
    this.#roundAt = now;
    this.#ok = this.#okMs = this.#failed = 0;
    this.#roundLevel = this.level;
  }

  advise(limit: number): Advice | undefined {
    if (this.level === Infinity) return undefined;
    const perSecond = (1000 * this.level) / this.#unitMs;
    if (this.outage)
      return { limit: 1, perSecond, boundBy: 'outage', reason: 'every call is failing; sending single trial calls' };
    if (this.paced)
      return {
        limit,
        perSecond,
        boundBy: 'quota',
        reason: 'calls above this rate are refused',
        evidence: { perSecond },
      };
    return this.level < limit ? { limit: this.level, reason: 'calls above this limit fail' } : undefined;
  }
}
