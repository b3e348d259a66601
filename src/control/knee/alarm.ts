/** The log odds, for a rise in failures against chance, at which to act. */
const THRESHOLD = 5;
/** Even a healthy downstream fails now and then. */
const LEAST_SHARE = 0.002;
/** Above this background no rise is possible. */
const NEARLY_ALL = 0.98;
/** The least rise worth acting on. */
const LEAST_RISE = 0.05;
/** The log odds at which a run of successes shows that the background has gone. */
const GONE = 12;

/** Tells when failures exceed the background, the share that fails at any load. It is Page's cumulative sum test. */
export class Alarm {
  background = 0;
  #score = 0;
  #perFailure = 0;
  #perSuccess = 0;
  #cleanRun = 0;

  constructor() {
    this.expect(0);
  }

  get isQuiet(): boolean {
    return this.#score === 0 && this.background === 0;
  }

  expect(background: number): void {
    const usual = Math.min(NEARLY_ALL, Math.max(LEAST_SHARE, background));
    const raised = usual + (1 - usual) * Math.min(1 / 2, LEAST_RISE + usual);
    this.background = background;
    this.#perFailure = background < NEARLY_ALL ? Math.log(raised / usual) : 0;
    this.#perSuccess = Math.log((1 - raised) / (1 - usual));
    this.#score = 0;
  }

  succeeded(): void {
    if (this.#score > 0) this.#score = Math.max(0, this.#score + this.#perSuccess);
    if (++this.#cleanRun * this.background > GONE) this.expect(0);
  }

  /** True if this failure is one too many. */
  failed(): boolean {
    this.#cleanRun = 0;
    this.#score = Math.min(THRESHOLD, this.#score + this.#perFailure);
    return this.#score === THRESHOLD;
  }
}
