// How many tasks at once keep a reading under its ceiling. It assumes only that less work never raises the reading.
//
// A reading that is over the ceiling by more than its noise, or is heading there, cuts the allowance. Unless that may be
// chance, it also sets a mark, half way back. Up to the mark the allowance grows quickly. From there it moves slowly, so that the
// usual reading and its noise just fit under the ceiling: readings that are over are too rare to steer by.
import { clamp } from '../../support/numbers.ts';

/** A cut leaves between these parts of what was in use: the less, the further over the reading is or will be. */
const CUT = { most: 0.88, least: 0.5 };
/** A run of rises is taken to go on for as long again, up to `ahead` readings. One of `sure` readings is no chance. */
const RISES = { ahead: 6, sure: 5 };
/** The weight of the latest reading in the usual one, and in the noise. */
const WEIGHT = 0.1;
/** In units of noise: the room that is kept under the ceiling, and how far over the usual reading chance may go. */
const NOISES = { margin: 2, chance: 5 };
/** Under this part of the ceiling, a lane that has no allowance yet needs none. */
const FAR_UNDER = 0.25;
/** The slow change for each reading, by the part of the ceiling that is free. Growth takes `readings` to reach that. */
const SLOW = { gain: 0.1, readings: 100 };
/** Past the mark by this factor, the mark is out of date. */
const PAST_MARK = 1.5;

export class Allowance {
  /** Below 1, one task runs for that part of the time. */
  tasks: number;
  /** True while the reading is over, unless that is one reading within its noise. */
  mustHold = false;
  readonly #least: number;
  #mark = Infinity;
  #readingsSinceMark = 0;
  // Like all readings here, these are parts of the ceiling.
  #last = NaN;
  #lastStep = 0;
  /** The rises in a row at this allowance, and their sum. */
  #rises = 0;
  #risen = 0;
  #usual = 0;
  /** How far readings go one way and then back. A rise within it is no trend. */
  #noise = 0;

  constructor(least: number, first: number) {
    this.tasks = first;
    this.#least = least;
  }

  get isAtLeast(): boolean {
    return this.tasks <= this.#least;
  }

  /**
   * `part` is the reading over the ceiling. `used` is the most tasks that ran at once since the last reading, or nothing
   * if starts were held all that time, so that the reading says nothing of the allowance.
   */
  hear(part: number, used: number | undefined): void {
    const [step, wasOver] = [part - this.#last || 0, this.#last > 1];
    const turn = step * this.#lastStep < 0 ? Math.min(Math.abs(step), Math.abs(this.#lastStep), 1) : 0;
    [this.#last, this.#lastStep] = [part, used ? step : 0];
    [this.#rises, this.#risen] = used && step > 0 ? [this.#rises + 1, this.#risen + step] : [0, 0];
    const isWithinNoise = part < this.#usual + NOISES.chance * this.#noise && this.#rises < 3;
    const isChance = isWithinNoise && !wasOver && this.#mark < Infinity;
    this.mustHold = part > 1 && !isChance;
    if (!used) return;
    this.#noise += WEIGHT * (2 * turn - this.#noise);
    this.#usual += WEIGHT * (clamp(part, 0, 2) - this.#usual);
    const toCome = Math.max(0, this.#risen * Math.min(1, RISES.ahead / this.#rises) - NOISES.margin * this.#noise);
    const expected = this.#rises > 1 ? part + toCome : part;
    const isInUse = this.tasks === Infinity ? expected >= FAR_UNDER : used >= Math.floor(this.tasks);
    if (expected > 1 && !isChance)
      this.#cut(Math.min(this.tasks, used), expected, part > 1 || this.#rises >= RISES.sure);
    else if (isInUse && this.#rises < RISES.sure) this.#move(used, clamp(1 - part - 4 * toCome, 0, 1));
  }

  #cut(inUse: number, expected: number, isSure: boolean): void {
    const left = clamp(1 / expected, CUT.least, CUT.most);
    this.tasks = Math.max(this.#least, inUse * left);
    if (isSure) [this.#mark, this.#readingsSinceMark] = [inUse * Math.sqrt(left), 0];
    [this.#rises, this.#risen] = [0, 0];
  }

  /** `room` is the part of the ceiling that the next readings will leave. With all of it, the allowance may double. */
  #move(used: number, room: number): void {
    const tasks = this.tasks === Infinity ? used : this.tasks;
    const free = Math.max(-1, 1 - this.#usual - NOISES.margin * this.#noise);
    const caution = free > 0 ? Math.min(1, ++this.#readingsSinceMark / SLOW.readings) : 1;
    const slow = tasks * (1 + SLOW.gain * free * caution);
    if (free < 0) this.#mark = Math.min(this.#mark, slow);
    this.tasks = Math.max(this.#least, Math.min(tasks * (1 + room), Math.max(this.#mark, slow)));
    if (tasks > PAST_MARK * this.#mark) this.#mark = Infinity;
  }
}
