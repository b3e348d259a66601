import type { Result, Slot, SlotListener, Verdict } from '../../core/index.ts';
import type { Linked } from '../../support/linked-list.ts';
import type { StreamSettings } from './options.ts';
import type { Entry } from './partition.ts';

export interface FlightOwner {
  answered(flight: Flight, result: Result, verdict: Verdict, now: number): void;
}

/** One call of the handler. All its slots run the same promise, so that the lane counts and samples records. */
export class Flight implements Linked<Flight>, SlotListener<unknown> {
  previous: Flight | undefined = undefined;
  next: Flight | undefined = undefined;
  readonly entries: readonly Entry[];
  readonly slots: readonly Slot[];
  /** Settles when the handler ends, which after a timeout is later than the answer. */
  work: Promise<unknown> | undefined = undefined;
  readonly #owner: FlightOwner;
  #unanswered: number;
  #result: Result | undefined = undefined;
  #verdict: Verdict | undefined = undefined;

  constructor(entries: readonly Entry[], slots: readonly Slot[], owner: FlightOwner) {
    this.entries = entries;
    this.slots = slots;
    this.#owner = owner;
    this.#unanswered = slots.length;
  }

  start(handle: StreamSettings['handle'], now: number): void {
    const { entries, slots } = this;
    const call: Parameters<Slot['run']>[0] = (task) => {
      try {
        this.work ??= Promise.resolve(handle(entries.map(recordOf), task));
      } catch (error) {
        this.work = Promise.reject(error);
      }
      return this.work;
    };
    for (let index = 0; index < slots.length; index++) slots[index]?.run(call, this, now, entries[index]?.fetchedAt);
  }

  answer(result: Result, verdict: Verdict, _slot: Slot, now: number): void {
    // Each slot times out by itself, and the handler may return between two of them, without having done its work.
    this.#result ??= result;
    this.#verdict ??= verdict;
    if (--this.#unanswered === 0) this.#owner.answered(this, this.#result, this.#verdict, now);
  }
}

const recordOf = (entry: Entry): Entry['record'] => entry.record;
