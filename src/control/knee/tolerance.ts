/** The latency that quick probes may add, above a sharp knee and on a soft one. */
const SHARP = 1.15;
const SOFT = 2;
/** How much worse than its probe foretold a growth may turn out. */
const TRUST = 0.78;
const DISTRUST = 0.7;
const AGREE = 0.3;
const CREDIT = 0.3;
const SLACK = 0.05;
/** Long probes that are disbelieved after a growth has turned out worse than that. */
const DISBELIEF = 16;

/**
 * The highest latency that growth may cause; all levels are logarithms. An instance that probes out of step with its
 * fleet finds that growth always pays, and this is what stops it. Only a long probe can raise it.
 */
export class Tolerance {
  level = 0;
  trusting = false;
  #quick = 0.5;

  noteQuick(crowding: number): void {
    this.#quick += (Math.max(-0.5, Math.min(1.5, crowding)) - this.#quick) / 6;
    if (this.#quick > TRUST) this.trusting = true;
  }

  contradict(): void {
    if (this.#quick < DISTRUST) this.trusting = false;
  }

  #raised: { level: number; limit: number; crowding: number; refusals: number } | undefined;

  restart(level: number, soft: boolean): void {
    this.level = level + Math.log(soft ? SOFT : SHARP);
  }

  /** False if latency has outrun the last raise: the others grew too, so it bought nothing. */
  raise(level: number, limit: number, crowding: number, move: number): boolean {
    if (crowding - this.#quick > AGREE) return false;
    const last = this.#raised;
    if (last) {
      const foretold = (Math.max(0, last.crowding) + CREDIT) * Math.log(limit / last.limit);
      if (level - last.level > foretold + SLACK && ++last.refusals < DISBELIEF) return false;
    }
    this.#raised = { level, limit, crowding, refusals: 0 };
    this.level += move;
    return true;
  }

  lower(level: number): void {
    this.level = Math.min(this.level, level + SLACK);
  }
}
