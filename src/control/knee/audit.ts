import { kneeAt } from './crowding.ts';

/** Growth is judged once it comes to this factor. */
const GROWTH = 1.35;
/** Crowding under this proves a growth, which then becomes the limit to compare with. */
const PROVEN = 0.7;
/** Limits this close, as a logarithm, are the same limit. */
const SAME = 0.05;
/** A change of latency, as a logarithm, that is more than drift. */
const SPOILT = 0.15;

/**
 * Checks growth against the lower limit that it came from. Past the knee, probes have little to see and noise can walk
 * the limit upward; the long spells between them, and the whole distance walked, make a far better experiment.
 */
export class Audit {
  #limit = Infinity;
  #level = 0;
  #previous = { limit: 0, level: 0 };

  /** The move back, as a logarithm, if growth has bought only latency. `level` is the logarithm of that latency. */
  check(limit: number, level: number, error: number): number | undefined {
    // Latency that moved while the limit did not has another cause, which spoils the comparison.
    const previous = this.#previous;
    if (limit === previous.limit && Math.abs(level - previous.level) > SPOILT + 2 * error) this.#limit = Infinity;
    this.#previous = { limit, level };

    const grown = Math.log(limit / this.#limit);
    const slowed = level - this.#level;
    const due = grown > Math.log(GROWTH);
    if (due && slowed - error > kneeAt(limit) * grown) {
      this.#limit = Infinity;
      return 2 * SAME - grown;
    }
    if (grown <= SAME || (due && slowed < PROVEN * grown)) [this.#limit, this.#level] = [limit, level];
    return undefined;
  }
}
