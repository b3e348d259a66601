import { clamp, lowQuantile } from '../../support/numbers.ts';
import type { Gauge } from './gauge.ts';
import type { Load } from './look.ts';

/** How unlikely a fatal run must be. The longer the process works, the rarer the runs that it will meet. */
const DEVIATIONS = { first: 3, perLogRound: 0.3 };
/** The usual need is a mean over about this many rounds, and is taken to be at least this part of the estimates. */
const USUAL = { rounds: 30, least: 0.1 };
/** Where any two or three large tasks would be fatal, the others still get this part of the room. */
const LEAST_ROOM = 0.01;

/** The greatest usual need at which large tasks are that unlikely to reach the limit. */
function safeNeed({ largeTask, fatalNeed }: Gauge, deviations: number): number {
  return fatalNeed * lowQuantile(fatalNeed / largeTask, deviations);
}

/** Keeps room for a run of large tasks. */
export class RunMargin {
  /** The part of the room that the usual need may fill. */
  usualRoom = 1;
  /** The usual need as a part of the estimates, which follow its peaks. */
  #usual = 1;
  #busyRounds = 0;

  /** The part of the room that the estimates may fill. */
  get available(): number {
    return Math.min(1, this.usualRoom / this.#usual);
  }

  look(gauges: readonly Gauge[], fuller: Gauge, load: Load): void {
    const rounds = load.elapsedMs / load.roundMs;
    if (!load.isIdle) this.#busyRounds += Math.min(1, rounds);
    // A young process has no older rounds to stand on.
    const weight = Math.min(0.1, rounds / Math.min(USUAL.rounds, this.#busyRounds / 2)) || 0;
    if (load.charged > 0) this.#usual += (fuller.needNow / load.charged - this.#usual) * weight;
    this.#usual = clamp(this.#usual, USUAL.least, 1);
    // Early on, the usual need may itself be low by luck.
    const doubt = Math.sqrt(1 + 1 / (1 + this.#busyRounds));
    const deviations = doubt * (DEVIATIONS.first + DEVIATIONS.perLogRound * Math.log1p(this.#busyRounds));
    this.usualRoom = clamp(Math.min(...gauges.map((gauge) => safeNeed(gauge, deviations))), LEAST_ROOM, 1);
  }
}
