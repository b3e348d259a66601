/** A round is as many ended tasks as run at once. Each half of a trial is measured over this many. */
const ROUNDS = 4;
/** A round of fewer tasks than this says too little. */
const LEAST_ROUND = 32;
const FIRST_WAIT_MS = 10_000;
const LONGEST_WAIT_MS = 600_000;
/** Halves that a longer lull divides may have met different work. */
const LONGEST_LULL_MS = 30_000;
/** A step down risks nothing, so it can be large. A step up is for a lane that may not go that much lower. */
const [DOWN, UP] = [1 / 1.5, 1.25];

/** Lanes that each hold a part of the memory may stall together, so a lane goes free only with almost no part in it. */
const NEARLY_ALL = 0.9;

type Owner = 'lane' | 'other work';

/** One look at a lane and its process. Memory is in fractions of one limit. */
export interface TrialLook {
  readonly now: number;
  readonly tasks: number;
  /** The lane's tasks that ended, and what the process allocated, since the last look. */
  readonly ended: number;
  readonly allocated: number;
  /** What is live, and may be the lane's. */
  readonly live: number;
}

class Tally {
  mostTasks = 0;
  #looks = 0;
  #tasks = 0;
  #ended = 0;
  #allocated = 0;
  #live = 0;

  add({ tasks, ended, allocated, live }: TrialLook): void {
    this.mostTasks = Math.max(this.mostTasks, tasks);
    this.#looks++;
    this.#tasks += tasks;
    this.#ended += ended;
    this.#allocated += allocated;
    this.#live += live;
  }

  get meanTasks(): number {
    return this.#tasks / this.#looks;
  }

  get allocatedPerTask(): number {
    return this.#allocated / this.#ended;
  }

  get livePerTask(): number {
    return this.#live / this.#tasks;
  }
}

/** Nothing if the lane's tasks hardly changed. */
function judge(before: Tally, after: Tally): Owner | undefined {
  const change = Math.log(after.meanTasks / before.meanTasks);
  if (!(Math.abs(change) >= Math.log(UP) / 2)) return undefined;
  // This is the part that is other work's.
  const spread = (cost: 'allocatedPerTask' | 'livePerTask'): number => Math.log(before[cost] / after[cost]) / change;
  const [allocated, live] = [spread('allocatedPerTask'), spread('livePerTask')];
  // What a lane does allocate may be garbage, beside a cache.
  return (allocated > 1 / 2 ? allocated : live) > NEARLY_ALL ? 'other work' : 'lane';
}

/**
 * Finds out whether the process's memory is a lane's doing, by changing the lane's slots for a few rounds.
 * Its own tasks cost the same each, however many run. Other work's memory is spread over more of them, or fewer.
 */
export class AllocationTrial {
  /** Set while the lane's slots are changed. */
  slots: number | undefined = undefined;
  #waitMs = FIRST_WAIT_MS;
  #heldSince = Infinity;
  /** The tasks that ran before the last step. A lane that has grown well past them runs other tasks now. */
  #judgedTasks = Infinity;
  /** The first half of the last trial, if that let the lane grow. */
  #beforeGrowth: Tally | undefined = undefined;
  #isRunning = false;
  #busyAt = 0;
  #rounds = 0;
  #before = new Tally();
  #after = new Tally();

  /** The lane uses all its slots. A trial is worth its cost if that is still so after a wait. */
  request(now: number, tasks: number): void {
    if (this.#isRunning) return;
    if (tasks > UP * this.#judgedTasks)
      [this.#waitMs, this.#heldSince, this.#judgedTasks] = [FIRST_WAIT_MS, now, Infinity];
    this.#heldSince = Math.min(this.#heldSince, now);
    this.#isRunning = now >= this.#heldSince + this.#waitMs;
  }

  /**
   * At the end of a trial, says whose the memory is. It says nothing if the lane did not follow its slots. With no
   * room for a step between `fewestSlots` and `mostSlots`, the memory is taken to be the lane's.
   */
  observe(look: TrialLook, fewestSlots: number, mostSlots: number): Owner | undefined {
    const { now, tasks, ended } = look;
    if (!this.#isRunning) return undefined;
    const [before, after] = [this.#before, this.#after];
    // In a lull, and in the round after the step, tasks end that allocated earlier. So no half begins or ends there.
    const isLull = tasks <= before.mostTasks / 2;
    if (!isLull) this.#busyAt = now;
    if (now - this.#busyAt > LONGEST_LULL_MS) return this.#end(undefined);
    if (tasks === 0) return undefined;
    if (this.#rounds < ROUNDS) before.add(look);
    else if (this.#rounds >= ROUNDS + 1) after.add(look);
    if (!isLull) this.#rounds += ended / Math.max(LEAST_ROUND, tasks);
    if (this.#rounds >= 2 * ROUNDS + 1) return this.#end(judge(before, after));
    if (this.#rounds < ROUNDS || this.slots !== undefined) return undefined;

    // The growth that the last trial allowed is a larger step than any here, and shows whether it was right.
    if (this.#beforeGrowth && judge(this.#beforeGrowth, before) === 'lane') return this.#end('lane');

    const down = Math.max(fewestSlots, Math.ceil(DOWN * before.mostTasks));
    this.slots = UP * down <= before.mostTasks ? down : Math.ceil(UP * before.mostTasks);
    return this.slots > Math.max(down, mostSlots) ? this.#end('lane') : undefined;
  }

  #end(owner: Owner | undefined): Owner | undefined {
    if (owner !== 'other work') this.#waitMs = Math.min(LONGEST_WAIT_MS, 4 * this.#waitMs);
    this.#beforeGrowth = owner === 'other work' ? this.#before : undefined;
    this.#judgedTasks = this.#before.mostTasks;
    [this.slots, this.#heldSince, this.#isRunning, this.#rounds] = [undefined, Infinity, false, 0];
    [this.#before, this.#after] = [new Tally(), new Tally()];
    return owner;
  }
}
