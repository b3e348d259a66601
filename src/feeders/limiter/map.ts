import type { MemoryAccount } from '../../capacity/memory/account.ts';
import type { Drain, Lane, Result } from '../../core/index.ts';
import { FlyballError } from '../../support/errors.ts';
import { type Linked, LinkedList } from '../../support/linked-list.ts';
import * as check from '../../support/option-checks.ts';
import { Call, type Handler } from './call.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { AllMapOptions, Input, Mapper } from './map-options.ts';
import { type CallPolicy, NO_OPTIONS, type RunOptions } from './options.ts';
import { lengthOf, ProgressMeter } from './progress.ts';
import { ResultBuffer } from './result-buffer.ts';
import { withShortcut } from './shortcut.ts';

/** Twice the limit is submitted, so that the law sees waiting work and a raised limit is used at once. */
export const AHEAD = 2;

/** Items may be set aside, or fail at once, without end. After this many, the event loop gets a turn. */
const MOST_UNSTARTED_AT_ONCE = 256;

/** Hears its result before the slot is released, so that nothing new starts after an error. */
class MapCall extends Call {
  override get mayBeShed(): boolean {
    return false;
  }

  override settle(result: Result): void {
    this.resolve(result);
  }
}

/** An item that has been submitted, and has not finished. */
interface Unfinished extends Linked<Unfinished> {
  readonly index: number;
  readonly call: MapCall;
  hasStarted: boolean;
}

/** The result of an item that the map took back while it waited for a slot. */
const WITHDRAWN = Symbol('withdrawn');

const isWithdrawal = (result: Result): boolean => !result.ok && result.error === WITHDRAWN;

/** The limiter, as its maps see it. */
export interface MapOwner {
  readonly lane: Lane;
  readonly policy: CallPolicy;
  readonly accepted: { readonly drain: Drain };
}

/** One pass over an input: takes items while there is room, and holds results until they are asked for. */
export abstract class Mapping<Item, Value, Owner extends MapOwner> {
  /** No item after this index is to be submitted. */
  protected lastWanted = Infinity;
  /** True while the event loop is given a turn. */
  protected isResting = false;
  protected meter: ProgressMeter | undefined = undefined;
  protected readonly owner: Owner;
  protected readonly ordered: boolean;
  protected readonly maxBuffered: number | undefined;
  readonly #mapper: Mapper<Item, Value>;
  readonly #options: AllMapOptions;
  readonly #runOptions: RunOptions;
  readonly #items: unknown;
  readonly #input: Iterator<Item> | AsyncIterator<Item>;
  readonly #isAsync: boolean;
  /** Both are bounded by `hasRoom`. */
  readonly #calls = new LinkedList<Unfinished>();
  readonly #results = new ResultBuffer();
  readonly #resultsForLedger = new WeakRef(this.#results);
  /** The calls after this index have been aborted. */
  #lastKept = Infinity;
  #unstarted = 0;
  #taken = 0;
  #finished = 0;
  #taking = false;
  #inputEnded = false;
  #stopped = false;
  /** Set by `stop` or by the limiter's close: what was started is yielded, and the map then ends with this. */
  #ending: Result | undefined = undefined;
  #abortion: Result | undefined = undefined;
  #notify: (() => void) | undefined = undefined;

  constructor(owner: Owner, items: Input<Item>, mapper: Mapper<Item, Value>, options: AllMapOptions) {
    this.owner = owner;
    this.#mapper = mapper;
    this.ordered = options.ordered ?? true;
    this.maxBuffered = options.maxBuffered;
    this.#options = { ...options };
    const { priority, tenant } = options;
    const isPlain = (priority ?? tenant) === undefined && !owner.policy.sheds;
    this.#runOptions = isPlain ? NO_OPTIONS : { priority, tenant, maxWaitMs: Infinity };
    this.#items = items;
    this.#isAsync = Symbol.asyncIterator in Object(items);
    this.#input = this.#isAsync
      ? (items as AsyncIterable<Item>)[Symbol.asyncIterator]()
      : (items as Iterable<Item>)[Symbol.iterator]();
  }

  results(): AsyncGenerator<unknown, void, undefined> {
    return withShortcut(this.#generate(), () => {
      const result = this.#nextResult();
      if (!result?.ok || result === this.#ending) return undefined;
      this.#results.pass();
      return { value: result.value, done: false };
    });
  }

  #nextResult(): Result | undefined {
    this.submitSetAside();
    if (!this.#taking && this.#mayTake()) void this.#take();
    return this.#abortion ?? this.#results.next ?? this.#resultAfterGap();
  }

  async *#generate(): AsyncGenerator<unknown, void, undefined> {
    const { signal, stop, onProgress } = this.#options;
    if (onProgress) this.meter = new ProgressMeter(this.owner.lane, onProgress);
    const onAbort = (): void => {
      this.#abortion = { ok: false, error: signal?.reason };
      this.#stopAfter(-1, signal?.reason);
      this.#wake();
    };
    if (signal?.aborted) onAbort();
    signal?.addEventListener('abort', onAbort);
    const onStop = (): void => this.#windDown({ ok: true, value: undefined });
    if (stop?.aborted) onStop();
    stop?.addEventListener('abort', onStop);
    let failed = false;
    try {
      for (;;) {
        const result = this.#nextResult();
        if (result === undefined) {
          if (this.#inputEnded && this.#results.turn === this.#taken) return;
          await this.#change();
          continue;
        }
        if (result.ok && result === this.#ending) return;
        failed = !result.ok;
        if (!result.ok) throw result.error;
        this.#results.pass();
        yield result.value;
      }
    } finally {
      signal?.removeEventListener('abort', onAbort);
      stop?.removeEventListener('abort', onStop);
      // As in a for-of loop, an error in closing the input gives way to the one that ended the loop.
      await (failed ? this.#finish().catch(() => {}) : this.#finish());
    }
  }

  /** True if another item may be taken, with so many `calls` unfinished and so many items `buffered` in all. */
  protected abstract hasRoom(calls: number, buffered: number): boolean;

  /** Submits an item, now or later. What it throws is that item's error. */
  protected abstract accept(item: Item, index: number): void;

  /** The least time that paces and quotas allow for so many unfinished items. */
  protected abstract leastMsFor(left: number, now: number): number;

  /** Submits what `accept` has set aside, as far as there is room. */
  protected submitSetAside(): void {}

  /** Results held, if the next one is only waiting to be asked for; otherwise 0. */
  protected get unread(): number {
    return this.#results.next === undefined ? 0 : this.#results.size;
  }

  /** Those submitted and not finished. */
  protected get calls(): number {
    return this.#calls.size;
  }

  /** The most tasks that the lane may run now. Never 0, since only a call that waits would hear of a rise. */
  protected get slots(): number {
    const { limit, gates } = this.owner.lane;
    return Math.max(1, Math.min(limit, gates.process?.slots ?? Infinity));
  }

  /** True while results, with those to come, fill the lane's memory, and a call or the consumer will free some. */
  protected get isFullOfResults(): boolean {
    const account = this.#enforcedAccount();
    if (account === undefined) return false;
    const { held, feeder } = this.owner.lane;
    // A keyed map's other calls wait on their own keys.
    const ready = Math.min(this.calls, held + feeder.waiting());
    return account.isFullOf(this.calls, ready, this.#results.size) && this.calls + this.unread > 0;
  }

  /** True while the consumer leaves results unread that fill the lane's memory. */
  protected get isPiledUp(): boolean {
    return this.unread > 0 && this.#enforcedAccount()?.isPiledUp === true;
  }

  #enforcedAccount(): MemoryAccount | undefined {
    const { mode, gates } = this.owner.lane;
    return mode === 'enforce' ? gates.process?.account : undefined;
  }

  protected withdrawUnstarted(): void {
    this.#abortCalls(({ hasStarted }) => !hasStarted, WITHDRAWN);
  }

  protected countUnstarted(): void {
    if (++this.#unstarted < MOST_UNSTARTED_AT_ONCE || this.isResting) return;
    this.isResting = true;
    this.owner.lane.clock.after(0, () => {
      [this.#unstarted, this.isResting] = [0, false];
      this.#wake();
    });
  }

  /** In a map that winds down, an item that never started leaves a gap. It is certain once no call is left. */
  #resultAfterGap(): Result | undefined {
    if (this.#ending === undefined || this.#calls.size > 0) return undefined;
    // Bare values in order are matched to items by position, so only `stop`, which asks for them all, skips one.
    if (this.#results.size === 0 || (!this.#ending.ok && this.ordered && !this.#options.settle)) return this.#ending;
    while (this.#results.next === undefined) this.#results.pass();
    return this.#results.next;
  }

  #windDown(ending: Result): void {
    if (this.#ending?.ok === false) return;
    this.#ending = ending;
    this.#stopped = true;
    this.lastWanted = -1;
    // A closing limiter still runs the calls that it has accepted.
    if (ending.ok) this.withdrawUnstarted();
    this.#wake();
  }

  #mayTake(): boolean {
    if (this.#stopped || this.#inputEnded || this.isResting || this.isFullOfResults) return false;
    return this.hasRoom(this.#calls.size, this.#taken - this.#results.turn);
  }

  /** Runs beside the consumer, so that an input which is slow to answer holds up no finished result. */
  async #take(): Promise<void> {
    this.#taking = true;
    try {
      do {
        const step = this.#isAsync ? await this.#input.next() : (this.#input.next() as IteratorResult<Item>);
        if (step.done) this.#inputEnded = true;
        else if (!this.#stopped) this.#accept(step.value, this.#taken++);
      } while (this.#mayTake());
    } catch (error) {
      // The input's error comes after every item that it gave.
      this.#inputEnded = true;
      this.#results.put(this.#taken++, { ok: false, error });
    }
    this.#taking = false;
    if (this.#inputEnded) this.#wake();
  }

  #accept(item: Item, index: number): void {
    try {
      this.accept(item, index);
    } catch (error) {
      this.fail(item, index, error);
    }
  }

  /** For an item that cannot be submitted. */
  protected fail(item: Item, index: number, error: unknown): void {
    this.#hear(item, index, { ok: false, error });
    this.countUnstarted();
  }

  protected submit(
    dispatcher: Dispatcher,
    item: Item,
    index: number,
    onSettled?: (wasWithdrawn: boolean) => void,
  ): void {
    const handler: Handler<Value> = (task) => {
      unfinished.hasStarted = true;
      // A start may mean that the lane has more slots, and the tasks that run may never end to say so.
      if (this.#notify !== undefined && this.#mayTake()) this.#wake();
      return this.#mapper(item, task, index);
    };
    const hear = (result: unknown): void => {
      this.#calls.remove(unfinished);
      onSettled?.(isWithdrawal(result as Result));
      this.#hear(item, index, result as Result);
    };
    const call = new MapCall(dispatcher, handler, hear, dispatcher.lane.roughNow());
    call.track();
    const unfinished: Unfinished = { index, call, hasStarted: false, previous: undefined, next: undefined };
    this.#calls.push(unfinished);
    try {
      const { cost: costOf, size: sizeOf } = this.#options;
      const cost = check.atOnce('cost', costOf?.(item, index));
      const size = check.atOnce('size', sizeOf?.(item, index));
      if (sizeOf) check.checkValue("map: the size function's result", size, check.amount);
      dispatcher.submit(call, costOf || sizeOf ? { ...this.#runOptions, cost, size } : this.#runOptions);
    } catch (error) {
      call.settle({ ok: false, error });
    }
    if (!this.#calls.has(unfinished)) this.countUnstarted();
  }

  #hear(item: Item, index: number, result: Result): void {
    if (!result.ok && this.#isClosing(result.error)) this.#windDown(result);
    else if (!isWithdrawal(result)) this.#keep(item, index, result);
    this.#wake();
  }

  #keep(item: Item, index: number, result: Result): void {
    const heard: Result = this.#options.settle ? { ok: true, value: { ...result, item, index } } : result;
    this.#results.put(this.ordered ? index : this.#finished++, heard);
    const account = this.owner.lane.gates.process?.account;
    if (result.ok) account?.resultSizes.note(result.value);
    if (this.#results.size === 2) account?.results.add(this.#resultsForLedger);
    const isWanted = index <= this.#lastKept;
    if (isWanted || result.ok)
      this.meter?.add(result.ok, lengthOf(this.#items), (left, now) => this.leastMsFor(left, now));
    if (!heard.ok && isWanted) this.#stopAfter(this.ordered ? index : -1, stoppedError());
  }

  /** A closed limiter would refuse all the rest of the input, so even a settling map stops. */
  #isClosing(error: unknown): boolean {
    return this.owner.accepted.drain.hasBegun && error instanceof FlyballError && error.code === 'FLYBALL_CLOSED';
  }

  /** Takes no more input, and calls off the items after `index`. */
  #stopAfter(index: number, reason: unknown): void {
    this.#stopped = true;
    this.#lastKept = index;
    this.lastWanted = Math.min(this.lastWanted, index);
    this.#abortCalls((unfinished) => unfinished.index > index, reason);
  }

  /** Aborting one may end others, or start them. */
  #abortCalls(isUnwanted: (unfinished: Unfinished) => boolean, reason: unknown): void {
    for (const each of this.#calls.toArray()) {
      if (this.#calls.has(each) && isUnwanted(each)) each.call.owner.abort(each.call, reason);
    }
  }

  /** Leaves nothing behind: no task running, and the input closed. */
  async #finish(): Promise<void> {
    if (this.#calls.size > 0) this.#stopAfter(-1, stoppedError());
    this.#stopped = true;
    while (this.#calls.size > 0) await this.#change();
    if (this.#inputEnded) return;
    const closing = Promise.resolve(this.#input.return?.());
    // An input that is waiting for its next item closes only when that comes, which may be never.
    if (this.#taking) closing.catch(() => {});
    else await closing;
  }

  /** Ends the wait of `#change`, if there is one. */
  #wake(): void {
    this.#notify?.();
    this.#notify = undefined;
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#notify = resolve;
    });
  }
}

function stoppedError(): FlyballError {
  const error = new FlyballError('FLYBALL_MAP_STOPPED', 'The map stopped early, so this item is not needed.');
  error.name = 'AbortError';
  return error;
}
