import { sum } from '../../support/numbers.ts';
import type { MemoryAccount } from './account.ts';
import { type Bytes, partOfRoom } from './bytes.ts';
import type { Load } from './look.ts';

/** A rate is a mean over about this many turns of the running tasks. */
const TURNS = 4;
/** A lane has grown once it runs this many times its `concurrency`. A smaller rise in its rate would magnify noise. */
const GROWN = 1.5;
/** Other work's garbage varies by this part. */
const NOISE = 0.15;
/** Tasks may have become cheaper, so lanes that have been held back for so many rounds grow again to see. */
const KEPT_ROUNDS = 100;

/**
 * What a task allocates beyond its estimate, which is garbage. It may hold that too briefly for any collection to find,
 * but a stall at that moment leaves every task holding it. Other work makes garbage too, so this counts only what has been
 * added since the lanes grew. If they are cut back for what was not theirs, that is seen there, and they grow again.
 */
export class TaskGarbage {
  /** What a task allocates, and what it has declared or is estimated to need. */
  readonly #each: Bytes = { heap: 0, buffers: 0 };
  #declaredBytes = 0;
  #estimate = 0;
  #sinceEndMs = 0;
  #roundsSinceGrown = 0;
  /** Fading sums over looks: while no lane has grown, and while one has. */
  readonly #before = { ms: 0, tasks: 0, heap: 0, buffers: 0 };
  readonly #after = { ms: 0, tasks: 0, heap: 0, buffers: 0 };

  /** The garbage of one task, as a part of the room that it would fill first. */
  partOf(heapRoom: number, residentRoom: number): number {
    const declared = this.#declaredBytes / Math.min(heapRoom, residentRoom);
    return Math.max(0, partOfRoom(this.#each, heapRoom, residentRoom) - this.#estimate - declared);
  }

  look(busy: readonly MemoryAccount[], allocated: Bytes, { elapsedMs, roundMs, declaredBytes }: Load): void {
    const tried = busy.filter(({ isUntried }) => !isUntried);
    const ended = sum(tried, (account) => account.ended);
    this.#estimate =
      sum(tried, ({ estimate, finished }) => estimate * finished) / sum(tried, ({ finished }) => finished) || 0;
    const tasks = sum(busy, ({ peak }) => peak);
    this.#declaredBytes = declaredBytes / Math.max(1, tasks);
    this.#sinceEndMs = ended > 0 ? 0 : this.#sinceEndMs + elapsedMs;
    // A stall says nothing of what tasks allocate.
    if (tried.length === 0 || this.#sinceEndMs > roundMs) return;

    const [before, after] = [this.#before, this.#after];
    const sums = tried.some(({ lane, trusted }) => lane.inFlight > GROWN * trusted) ? after : before;
    this.#roundsSinceGrown = sums === after ? 0 : this.#roundsSinceGrown + elapsedMs / roundMs;
    if (this.#roundsSinceGrown > KEPT_ROUNDS) after.ms = after.tasks = after.heap = after.buffers = 0;
    const fade = Math.exp(-ended / (TURNS * sum(tried, ({ peak }) => peak)));
    sums.ms = fade * sums.ms + Math.min(elapsedMs, roundMs);
    // While lanes grow, the tasks that have started may be yet to allocate.
    sums.tasks = fade * sums.tasks + ended;
    const rise = (key: keyof typeof sums, times = 1): number =>
      after[key] / after.ms - times * (before[key] / before.ms || 0);
    for (const place of ['heap', 'buffers'] as const) {
      sums[place] = fade * sums[place] + allocated[place];
      const ofRise = rise('tasks') > 0 ? rise(place, 1 + NOISE) / rise('tasks') : 0;
      this.#each[place] = Math.max(0, Math.min(ofRise, after[place] / after.tasks || 0));
    }
  }
}
