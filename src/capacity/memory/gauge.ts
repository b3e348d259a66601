import { LargeTasks } from './large-tasks.ts';
import { type Level, type Load, UNKNOWN_BYTES } from './look.ts';
import { RecentMax } from './recent-max.ts';

/** "Lately" is this many rounds. */
const LATELY = 10;
/** Tasks that allocate more than this many times what they hold may be making garbage. Past the second, they are. */
const TIMES_HELD = { firm: 4, most: 16 };
/** Growth that rests on no estimate may go this far from the target to the pause. */
const PAST_TARGET = 0.6;
/** While the firm need is under this part of the room, every lane can grow to its `concurrency`. */
export const ROOMY = 2 / 3;

/** One memory limit: the room that it leaves for tasks, and how much of that they need. */
export class Gauge {
  /** Bytes from the base up to the target, and the most that were in use above the base in the last round. */
  room = Infinity;
  held = 0;
  /** What tasks need, as a part of the room: what they hold, or would if a stall left each with all that it allocates. */
  need = 0;
  /** The same from this look's level, which may be a trough. Its mean is the usual need. */
  needNow = 0;
  /** The most `need` lately, as far as it cannot be garbage. */
  firmNeed = 0;
  /** One unusually large task, and the need that would reach the limit itself. */
  largeTask = 0;
  fatalNeed = 1;
  /** How many times their number would fit: now; at the fullest lately; and if all garbage were live. */
  timesNow = Infinity;
  times = Infinity;
  timesWithGarbage = Infinity;
  /** What is in use with no task running, or has been shown to be other work's. */
  #base = Infinity;
  #baseLive = Infinity;
  #lowest = Infinity;
  #freshAt = -Infinity;
  /** A fading sum of what was allocated and is no longer live. */
  #freed = 0;
  #lastLive = 0;
  readonly #level = new RecentMax();
  readonly #atMost = new RecentMax();
  readonly #live = new RecentMax();
  /** The bytes by which a stall would raise what is in use, by `need` and by the firm need. */
  #rise = { most: 0, firm: 0 };
  #firmNeed = new RecentMax();
  #large = new LargeTasks();

  /** Bytes that stayed in use when tasks ended. A pool of children, or the allocator, may keep them for the next. */
  get kept(): number {
    return this.#base - this.#lowest;
  }

  /** What a stall adds to an `inner` kind of memory is added to this one too. */
  look(look: Level, load: Load, inner?: Gauge): void {
    const { now, roundMs } = load;
    const { limitBytes } = look;
    const [target, pause] = [look.target * limitBytes, look.pause * limitBytes];
    // Tasks that start together free together, so one level may be a trough.
    const level = this.#level.add(now, look.level * limitBytes, roundMs);
    const mostLive = this.#live.add(now, look.live * limitBytes, roundMs);
    this.#base = load.isIdle ? look.level * limitBytes : Math.min(this.#base, level);
    this.#baseLive = load.isIdle ? look.live * limitBytes : Math.min(this.#baseLive, mostLive);
    this.#lowest = Math.min(this.#lowest, this.#base);
    // Other memory may pass the target by itself. Tasks still get half of what is left.
    this.room = Math.max(1, target - this.#base, (pause - this.#base) / 2);
    this.fatalNeed = Math.max(1, (limitBytes - this.#base) / this.room);

    const held = (this.held = level - this.#base);
    const live = Math.min(held, mostLive - this.#baseLive);
    const atMost = this.#atMost.add(now, look.atMost * limitBytes, roundMs) - this.#base;
    // With no collection in the last round, any of what is in use may be live.
    if (look.isFresh) this.#freshAt = now;
    const unseen = now - this.#freshAt > roundMs ? atMost - held : 0;
    this.#freed = load.isIdle ? 0 : load.fade * this.#freed + look.allocated * limitBytes - (mostLive - this.#lastLive);
    this.#lastLive = mostLive;
    const undeclared = (bytes: number): number => Math.max(0, bytes - load.declaredBytes);
    // In one turn, every running task allocates what it will, however briefly it holds it.
    const inTurn = this.#freed / load.turns;
    const innerRise = inner ? inner.#rise : { most: 0, firm: 0 };
    const need = (kind: keyof typeof TIMES_HELD, least = held): number => {
      const atOnce = Math.min(inTurn, TIMES_HELD[kind] * live + unseen);
      const inStall = atOnce + Math.max(held - live, Math.min(look.garbageBytes, atOnce)) + innerRise[kind];
      return undeclared(Math.max(least, inStall)) / this.room;
    };
    this.need = need('most');
    this.needNow = need('most', look.level * limitBytes - this.#base);
    const firmNow = need('firm');
    const riseTo = (part: number): number => (limitBytes < UNKNOWN_BYTES ? Math.max(0, part * this.room - atMost) : 0);
    this.#rise = { most: riseTo(this.need), firm: riseTo(firmNow) };
    this.firmNeed = this.#firmNeed.add(now, firmNow, LATELY * roundMs);
    this.#large.look(look, this.need * this.room, load);
    this.largeTask = this.#large.bytes(load.ordinary * this.room, this.room) / this.room;

    const risen = this.#level.over(now, LATELY * roundMs) - this.#lowest;
    const line = target + PAST_TARGET * (pause - target);
    const mayFill = Math.max(1, (line - this.#base) / this.room);
    this.timesNow = mayFill / Math.max(this.need, load.charged);
    this.times = Math.min(this.timesNow, Math.max(1, line - this.#lowest) / risen);
    this.timesWithGarbage = Math.max(this.room, pause - this.#base) / undeclared(atMost);
  }

  /** So many of the bytes that are held have been shown to be other work's. */
  disown(bytes: number): void {
    this.#base += bytes;
    this.#baseLive += bytes;
    [this.#firmNeed, this.#large] = [new RecentMax(), new LargeTasks()];
  }
}
