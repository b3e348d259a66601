/** Tasks are counted in steps of this length, and the last two steps are "recent". */
const STEP_MS = 5000;
/** A lane that finished fewer tasks than this in that time is judged by this many of its latest. */
const LATEST = 10;

/** The part of a lane's recent tasks that failed, in a few numbers whatever the rate of tasks. */
export class RecentFailures {
  /** When a task last ended. */
  lastAt = -Infinity;
  #stepEndsAt = -Infinity;
  #tasks = 0;
  #failed = 0;
  #earlierTasks = 0;
  #earlierFailed = 0;
  /** A bit for each of the latest tasks, set if it failed, and how many bits are in use. */
  #latest = 0;
  #latestCount = 0;

  add(failed: boolean, now: number): void {
    if (now >= this.#stepEndsAt) this.#step(now);
    const bit = failed ? 1 : 0;
    this.lastAt = now;
    this.#tasks++;
    this.#failed += bit;
    this.#latest = ((this.#latest << 1) | bit) & ((1 << LATEST) - 1);
    if (this.#latestCount < LATEST) this.#latestCount++;
  }

  ratio(now: number): number {
    if (now >= this.#stepEndsAt) this.#step(now);
    const tasks = this.#tasks + this.#earlierTasks;
    if (tasks >= LATEST) return (this.#failed + this.#earlierFailed) / tasks;
    let failed = 0;
    for (let bits = this.#latest; bits > 0; bits >>= 1) failed += bits & 1;
    return failed === 0 ? 0 : failed / this.#latestCount;
  }

  #step(now: number): void {
    const follows = now < this.#stepEndsAt + STEP_MS;
    this.#earlierTasks = follows ? this.#tasks : 0;
    this.#earlierFailed = follows ? this.#failed : 0;
    this.#tasks = this.#failed = 0;
    this.#stepEndsAt = (follows ? this.#stepEndsAt : now) + STEP_MS;
  }
}
