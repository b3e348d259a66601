import type { Cost, Result, Slot, SlotListener, Task, Verdict } from '../../core/index.ts';
import type { Linked } from '../../support/linked-list.ts';
import type { StreamSettings } from './options.ts';
import type { BufferEntry } from './partition.ts';

export interface FlightOwner {
  answered(flight: Flight, result: Result, verdict: Verdict, now: number): void;
}

/** One call of the handler. All its slots run the same promise, so that the lane counts and samples records. */
export class Flight implements Linked<Flight>, SlotListener<unknown> {
  previous: Flight | undefined = undefined;
  next: Flight | undefined = undefined;
  readonly entries: readonly BufferEntry[];
  readonly slots: readonly Slot[];
  /** Settles when the handler ends, which after a timeout is later than the answer. */
  work: Promise<unknown> | undefined = undefined;
  readonly #owner: FlightOwner;
  #unanswered: number;
  #result: Result | undefined = undefined;
  #verdict: Verdict | undefined = undefined;

  constructor(entries: readonly BufferEntry[], slots: readonly Slot[], owner: FlightOwner) {
    this.entries = entries;
    this.slots = slots;
    this.#owner = owner;
    this.#unanswered = slots.length;
  }

  start(handle: StreamSettings['handle'], now: number): void {
    const { entries, slots } = this;
    const tasks: Task[] = [];
    const refusal = entries[0]?.price?.refusal;
    const call = (task: Task): Promise<unknown> => {
      tasks.push(task);
      try {
        if (refusal) throw refusal.error;
        this.work ??= Promise.resolve(handle(entries.map(recordOf), slots.length > 1 ? batchTask(tasks) : task));
      } catch (error) {
        this.work = Promise.reject(error);
      }
      return this.work;
    };
    for (let index = 0; index < slots.length; index++) {
      slots[index]!.size = entries[index]?.price?.size;
      slots[index]!.run(call, this, now, entries[index]?.fetchedAt);
    }
  }

  answer(result: Result, verdict: Verdict, _slot: Slot, now: number): void {
    // Each slot times out by itself, and the handler may return between two of them, without having done its work.
    this.#result ??= result;
    this.#verdict ??= verdict;
    if (--this.#unanswered === 0) this.#owner.answered(this, this.#result, this.#verdict, now);
  }
}

const recordOf = (entry: BufferEntry): BufferEntry['record'] => entry.record;

/** What a batch has spent in all is charged to its first record, and nothing to the others. */
const batchTask = (tasks: readonly Task[]): Task => ({
  get signal() {
    return tasks[0]!.signal;
  },
  spent(actual: Cost) {
    tasks[0]!.spent(actual);
    const none = Object.fromEntries(Object.entries(actual).map(([unit, amount]) => [unit, amount && 0]));
    // The handler may call this before the other slots have run.
    queueMicrotask(() => tasks.slice(1).forEach((task) => task.spent(none)));
  },
});
