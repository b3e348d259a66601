/** A round is as many ended tasks as run at once. Each half of a trial is measured over this many. */
const ROUNDS = 4;
/** A round of fewer tasks than this says too little. */
const LEAST_ROUND = 32;
const FIRST_WAIT_MS = 10_000;
/** A step down risks nothing, so it can be large. A step up is for a lane that may not go lower. */
const [DOWN, UP] = [1 / 1.5, 1.25];

class Tally {
  allocated = 0;
  ended = 0;
  mostTasks = 0;
  #tasksAtEnds = 0;

  add(tasks: number, allocated: number, ended: number): void {
    this.allocated += allocated;
    this.ended += ended;
    this.mostTasks = Math.max(this.mostTasks, tasks);
    this.#tasksAtEnds += tasks * ended;
  }

  get meanTasks(): number {
    return this.#tasksAtEnds / this.ended;
  }

  get cost(): number {
    return this.allocated / this.ended;
  }
}

/**
 * Finds out whether what the process allocates is a lane's doing, by changing the lane's slots for a few rounds.
 * Its own tasks cost the same each, however many run. Other work's allocation is spread over more of them, or fewer.
 */
export class AllocationTrial {
  /** Set while the lane's slots are changed. */
  slots: number | undefined = undefined;
  #waitMs = FIRST_WAIT_MS;
  #dueAt = Infinity;
  #isRunning = false;
  #rounds = 0;
  #before = new Tally();
  #after = new Tally();

  /** The lane uses all its slots. A trial is worth its cost if that is still so after a wait. */
  request(now: number): void {
    this.#dueAt = Math.min(this.#dueAt, now + this.#waitMs);
    this.#isRunning ||= now >= this.#dueAt;
  }

  /** At the end of a trial, says whose the allocation is. It says nothing if the lane did not follow its slots. */
  observe(tasks: number, allocated: number, ended: number, fewestSlots: number): 'lane' | 'other work' | undefined {
    if (!this.#isRunning) return undefined;
    const [before, after] = [this.#before, this.#after];
    // In a lull, tasks end that allocated earlier.
    if (tasks <= before.mostTasks / 2) return this.#end();
    if (this.#rounds < ROUNDS) before.add(tasks, allocated, ended);
    // The same goes for the round after the step.
    else if (this.#rounds >= ROUNDS + 1) after.add(tasks, allocated, ended);
    this.#rounds += ended / Math.max(LEAST_ROUND, tasks);
    const step = DOWN * before.mostTasks >= fewestSlots ? DOWN : UP;
    if (this.#rounds >= ROUNDS) this.slots = Math.ceil(step * before.mostTasks);
    if (this.#rounds < 2 * ROUNDS + 1) return undefined;

    const change = Math.log(after.meanTasks / before.meanTasks);
    // This is 1 for other work, and 0 for the lane's own.
    const spread = Math.log(before.cost / after.cost) / change;
    const verdict = Math.abs(change) < Math.log(UP) / 2 ? undefined : spread > 1 / 2 ? 'other work' : 'lane';
    if (verdict !== 'other work') this.#waitMs *= 4;
    this.#end();
    return verdict;
  }

  #end(): undefined {
    [this.slots, this.#dueAt, this.#isRunning, this.#rounds] = [undefined, Infinity, false, 0];
    [this.#before, this.#after] = [new Tally(), new Tally()];
  }
}
