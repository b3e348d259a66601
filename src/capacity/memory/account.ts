import type { Mode } from '../../support/mode.ts';
import type { Sleeper } from '../../support/wakes.ts';
import type { Gauge } from './gauge.ts';
import { RecentMax } from './recent-max.ts';
import { ResultSizes } from './result-sizes.ts';

/** A lane, as the ledger sees it. */
export interface Holder extends Sleeper {
  readonly mode: Mode;
  readonly settings: { readonly concurrency: number };
  /** The tasks that are taken to fit before any has shown it, if that is not `concurrency`. */
  readonly trustedSlots?: number | undefined;
  readonly limit: number;
  readonly held: number;
  readonly inFlight: number;
  readonly stats: { readonly finished: number; readonly serviceMs: number };
  readonly feeder: { waiting(): number };
}

/** A task that has run for this long is taken to have allocated what it will, unless others have taken longer. */
const UNKNOWN_TASK_MS = 1000;
/** An estimate halves in this time, or in this many rounds if that is longer, unless it is borne out again. */
const HALF_LIFE = { ms: 120_000, rounds: 100 };
/** What a task allocates may show this much later. */
const LAG_MS = 300;

/** One lane's line in the ledger: what its tasks have shown, what each reserves, and how many may run. */
export class MemoryAccount {
  readonly lane: Holder;
  isOpen = false;
  /** When the lane was last in its ledger's mode. */
  inModeAt = 0;
  /** Both are since the last look. */
  wasRefused = false;
  mostHeld = 0;
  /** Finished results that wait to be taken. Weak, since a map may be dropped unfinished. */
  readonly results = new Set<WeakRef<{ readonly size: number }>>();
  readonly resultSizes = new ResultSizes();

  // What the last look found.
  taskMs = 0;
  started = 0;
  ended = 0;
  /** A fading sum of `ended`, which the ledger keeps. */
  finished = 0;
  waitingResults = 0;
  /** The most tasks, or results, whose memory a reading may include. */
  peak = 0;
  /** Tasks that have run for a whole task's length, and so have allocated what they will; and the most lately. */
  settled = 0;
  proven = 0;
  /** The part of its tasks that are too new for their memory to have shown in earlier readings. */
  newness = 0;
  isUntried = true;
  /** What a task has been seen to need, as a part of the room. */
  estimate = 0;

  // What the ledger allows.
  /** What a task reserves: its estimate and its short-lived garbage, or its result if that is larger. */
  reserves = 0;
  /** The tasks and results that its share of the room holds. */
  fit = Infinity;
  /** The results alone, as far as their size can be seen. */
  resultsFit = Infinity;
  /** Slots beyond `earned` are taken on trust, and those up to `leastSlots` whatever the ledger holds. */
  earned = 0;
  leastSlots = 1;
  trialSlots = Infinity;

  /** The estimate is that `#tasks` at once needed `#bytes` each, of `#gauge`. */
  #bytes = 0;
  #tasks = 0;
  #gauge: Gauge | undefined = undefined;
  #last: { now: number; finished: number; inFlight: number } | undefined = undefined;
  #firstAt = 0;
  #firstTasks = 0;
  readonly #peaks = new RecentMax();
  /** Holds negated counts, and so gives the fewest. */
  readonly #running = new RecentMax();
  readonly #settled = new RecentMax();

  constructor(lane: Holder) {
    this.lane = lane;
  }

  get trusted(): number {
    return this.lane.trustedSlots ?? this.lane.settings.concurrency;
  }

  get slots(): number {
    const slots = Math.min(this.fit - this.waitingResults, Math.max(this.trusted, this.earned));
    return Math.min(this.trialSlots, Math.max(this.leastSlots, slots));
  }

  /** Its part of the room. */
  get charged(): number {
    return this.estimate * this.peak;
  }

  /** The tasks that could run in what its earlier ones left behind. */
  get keptSlots(): number {
    return this.#gauge && this.#bytes > 0 ? Math.floor(Math.min(this.#tasks, this.#gauge.kept / this.#bytes)) : 0;
  }

  /** True if the results that wait fill its share alone. */
  get isPiledUp(): boolean {
    return this.waitingResults >= this.fit;
  }

  /**
   * True if a map with so many should submit no more. Each call leaves a result in the end, however few may run, and that
   * may hide all that its task allocated. So those that are `ready` to start count as running.
   */
  isFullOf(calls: number, ready: number, results: number): boolean {
    if (calls + results > this.resultsFit || ready + results > this.fit) return true;
    return results > 0 && this.isPiledUp;
  }

  look(now: number, processRoundMs: number): void {
    const { inFlight, held, stats } = this.lane;
    if (this.#last === undefined) this.#firstAt = now;
    const last = this.#last ?? { now, finished: stats.finished, inFlight };
    this.#last = { now, finished: stats.finished, inFlight };
    const ended = (this.ended = stats.finished - last.finished);
    this.started = Math.max(0, ended + inFlight - last.inFlight);
    // The first tasks to end are the quick ones.
    if (stats.finished === 0) this.#firstTasks = Math.max(1, inFlight);
    const isEarly = stats.finished < this.#firstTasks;
    this.taskMs = Math.max(stats.serviceMs, isEarly ? Math.min(UNKNOWN_TASK_MS, now - this.#firstAt + 1) : 0);
    this.waitingResults = 0;
    for (const results of this.results) {
      const size = results.deref()?.size ?? 0;
      if (size === 0) this.results.delete(results);
      this.waitingResults += size;
    }

    // A slot that only waits for a poll's answer runs nothing.
    const most = Math.min(Math.max(this.mostHeld, held), inFlight + ended);
    this.mostHeld = held;
    // Memory that stays up while a trial halves the tasks does not show that each costs more.
    const beforeTrial = this.trialSlots < Infinity ? this.peak : 0;
    this.peak = this.#peaks.add(now, Math.max(most, this.waitingResults, beforeTrial), 2 * processRoundMs);
    const settled = Math.max(-this.#running.add(now, -inFlight, this.taskMs), Math.min(most, ended));
    // More tasks in a stall prove nothing, since the memory that they take as they turn over is missing.
    this.settled = ended > 0 || isEarly ? settled : Math.min(settled, this.settled);
    this.proven = this.#settled.add(now, this.settled);
    this.newness = Math.max(0, 1 + this.#running.over(now, 1.5 * this.taskMs + LAG_MS) / most) || 0;
    // Starts go uncounted while a lane is untried, and what those tasks allocate may be yet to show.
    if (this.isUntried) this.started = inFlight;
    this.isUntried &&= this.settled === 0;

    const [elapsedMs, roundMs] = [now - last.now, Math.max(processRoundMs, this.taskMs)];
    this.#bytes *= 0.5 ** (elapsedMs / Math.max(HALF_LIFE.ms, HALF_LIFE.rounds * roundMs));
    if (this.settled > this.#tasks) {
      // More tasks have run in the same memory, unless the ledger now finds otherwise.
      this.#bytes *= this.#tasks / this.settled;
      this.#tasks = this.settled;
    }
    this.estimate = this.#gauge ? this.#bytes / this.#gauge.room : 0;
  }

  /** Its tasks need `part` of the room more than they have reserved, or less if that is negative. */
  charge(part: number, gauge: Gauge): void {
    const rise = part / this.peak;
    this.estimate = Math.max(0, this.estimate + rise);
    [this.#bytes, this.#gauge] = [this.estimate * gauge.room, gauge];
    // What another number of tasks once showed says nothing of the new cost.
    if (rise > 0) this.#tasks += ((this.peak - this.#tasks) * rise) / this.estimate;
  }
}
