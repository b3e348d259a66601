import { KNEE, ROOM } from './crowding.ts';

/** The latency that growth may add to what a search settled on, above a sharp knee and on a soft one. */
const SHARP = 1.15;
const SOFT = 1.5;
/** Quick probes over which their crowding is averaged. */
const QUICK_PROBES = 6;
/** An instance that causes this much crowding by itself is not a small part of a fleet that is out of step. */
const OWN_CROWDING = 0.5;
/** How far the crowding of a long probe, or of a growth as it turned out, may exceed what quick probes showed. */
const AGREEMENT = 0.3;
/** Allowance for noise in a level. */
const SLACK = 0.05;
/** Quick probes that average under this want a second opinion. */
const DOUBT = 0.6;
/** Requests refused after a growth turned out worse than foretold. */
const REFUSALS = 16;

/**
 * The highest latency that growth may cause; levels of latency are logarithms. An instance that probes out of step with
 * its fleet finds that growth always pays, since it takes from the others, and a fleet of them would flood the
 * downstream. So quick probes may grow the limit only up to this latency, and only a long probe can extend it.
 */
export class Licence {
  #level = 0;
  #quick = KNEE;
  #quickProbes = 0;
  #sawCrowding = false;
  #extended: { level: number; limit: number; crowding: number; refusals: number } | undefined;

  /** Quick probes keep finding room: either there is some, or they are out of step. A long probe will tell. */
  get inDoubt(): boolean {
    return this.#quick < DOUBT;
  }

  restart(level: number, soft: boolean): void {
    this.#level = level + Math.log(soft ? SOFT : SHARP);
  }

  covers(level: number): boolean {
    return level < this.#level + SLACK;
  }

  noteQuickProbe(crowding: number): void {
    const bounded = Math.max(-0.5, Math.min(1.5, crowding));
    this.#quick += (bounded - this.#quick) / Math.min(QUICK_PROBES, ++this.#quickProbes);
    if (this.#quickProbes >= QUICK_PROBES && this.#quick > OWN_CROWDING) this.#sawCrowding = true;
  }

  /**
   * True, once, if quick probes used to show crowding. Room that they show now is then a change in the downstream,
   * and the licence, which was for the old one, does not apply.
   */
  lapse(): boolean {
    const lapsed = this.#sawCrowding;
    this.#sawCrowding = false;
    return lapsed;
  }

  /** A long probe that shows more crowding than quick ones do reveals clocks apart, and so misses some itself. */
  missedBy(longCrowding: number): number {
    return Math.max(0, longCrowding - this.#quick) / 2;
  }

  /** Asks to grow by `move` on the word of a long probe. */
  extend(level: number, limit: number, crowding: number, move: number): boolean {
    if (crowding - this.#quick > AGREEMENT) return false;
    const last = this.#extended;
    if (last) {
      // Latency that outran the last growth means that the others grew too, so it bought nothing.
      const foretold = (Math.max(0, last.crowding) + AGREEMENT) * Math.log(limit / last.limit);
      if (level - last.level > foretold + SLACK && ++last.refusals < REFUSALS) return false;
    }
    this.#extended = { level, limit, crowding, refusals: 0 };
    // Crowding that both kinds of probe agree on is a soft knee, with a long way to go.
    this.#level += move + (crowding > ROOM + 0.1 ? Math.log(SOFT) : 0);
    return true;
  }

  tighten(level: number): void {
    this.#level = Math.min(this.#level, level);
  }
}
