/** Tasks are counted in steps of this length, and the last two steps are "recent". */
export const STEP_MS = 5000;
/** A lane that finished fewer tasks than this in that time is judged by this many of its latest. */
const LATEST = 10;
/** Callers abort tasks for reasons of their own, so it takes aborts in this many steps, with no success between. */
const ABORTED_STEPS = 3;
/** A lane with no work is judged by its last tasks for this long, or for twice as long as it has lately rested. */
const IDLE_MS = 60_000;
const REST_FADE = 0.9;

/** The part of a lane's recent tasks that failed, in a few numbers whatever the rate of tasks. */
export class RecentFailures {
  /** When a task last ended. */
  lastAt = -Infinity;
  stepEndsAt = -Infinity;
  #tasks = 0;
  #failed = 0;
  #earlierTasks = 0;
  #earlierFailed = 0;
  /** A bit for each of the latest tasks, set if it failed, and how many bits are in use. */
  #latest = 0;
  #latestCount = 0;
  #abortedSteps = 0;
  #restSteps = 0;

  get isAllAborted(): boolean {
    return this.#abortedSteps >= ABORTED_STEPS && this.#tasks === this.#failed;
  }

  isCurrent(now: number): boolean {
    return now - this.lastAt < Math.max(IDLE_MS, 2 * this.#restSteps * STEP_MS);
  }

  add(failed: boolean): void {
    const bit = failed ? 1 : 0;
    this.#tasks++;
    this.#failed += bit;
    this.#latest = ((this.#latest << 1) | bit) & ((1 << LATEST) - 1);
    if (this.#latestCount < LATEST) this.#latestCount++;
  }

  ratio(now: number): number {
    const earlier = now < this.stepEndsAt ? 1 : 0;
    const tasks = now < this.stepEndsAt + STEP_MS ? this.#tasks + earlier * this.#earlierTasks : 0;
    if (tasks >= LATEST) return (this.#failed + earlier * this.#earlierFailed) / tasks;
    let failed = 0;
    for (let bits = this.#latest; bits > 0; bits >>= 1) failed += bits & 1;
    return failed === 0 ? 0 : failed / this.#latestCount;
  }

  /** The first task to end after `stepEndsAt` begins a step. Returns how many have passed since the last began. */
  step(now: number, isAborted: boolean): number {
    const skipped = this.stepEndsAt === -Infinity ? 0 : Math.floor((now - this.stepEndsAt) / STEP_MS);
    const follows = now < this.stepEndsAt + STEP_MS;
    this.#restSteps = Math.max(skipped, Math.floor(REST_FADE * this.#restSteps));
    this.#abortedSteps = (this.#tasks > this.#failed ? 0 : this.#abortedSteps) + Number(isAborted);
    this.#earlierTasks = follows ? this.#tasks : 0;
    this.#earlierFailed = follows ? this.#failed : 0;
    this.#tasks = this.#failed = 0;
    this.stepEndsAt = (follows ? this.stepEndsAt : now) + STEP_MS;
    return skipped + 1;
  }
}
