/** The latency that quick probes may add, above a sharp knee and on a soft one. */
const SHARP = 1.15;
const SOFT = 2;
/** How much worse than its probe foretold a growth may turn out. */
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
  #raised: { level: number; limit: number; crowding: number; refusals: number } | undefined;

  restart(level: number, soft: boolean): void {
    this.level = level + Math.log(soft ? SOFT : SHARP);
  }

  /** False if latency has outrun the last raise: the others grew too, so it bought nothing. */
  raise(level: number, limit: number, crowding: number, move: number): boolean {
    const last = this.#raised;
    if (last) {
      const foretold = (Math.max(0, last.crowding) + CREDIT) * Math.log(limit / last.limit);
      if (level - last.level > foretold + SLACK && ++last.refusals < DISBELIEF) return false;
    }
    this.#raised = { level, limit, crowding, refusals: 0 };
    this.level = level + move + Math.log(SHARP);
    return true;
  }

  lower(level: number): void {
    this.level = Math.min(this.level, level + SLACK);
  }
}
