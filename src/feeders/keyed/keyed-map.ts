import { DEFAULT_CONCURRENCY, type Lane } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { type Linked, LinkedList } from '../../support/linked-list.ts';
import { AHEAD, Mapping } from '../limiter/map.ts';
import {
  type AllMapOptions,
  checkMapArguments,
  type Input,
  MAP_RULES,
  type MapOptions,
  type Mapper,
} from '../limiter/map-options.ts';
import { lengthOf, msUntilStarted } from '../limiter/progress.ts';
import type { KeyedDispatcher } from './keyed-dispatcher.ts';
import { type Key, toKey } from './options.ts';

export interface KeyedMapOptions<Item> extends MapOptions<Item> {
  key: (item: Item, index: number) => Key;
  /** Default true, or false with `settle`. In order, a slow key holds back the results that follow its own. */
  ordered?: boolean | undefined;
  /** The most items taken from the input and not yet yielded. Default 10,000, or all of an array that is not `ordered`. */
  maxBuffered?: number | undefined;
}

type AllOptions<Item> = AllMapOptions & Pick<KeyedMapOptions<Item>, 'key'>;

const DEFAULT_MAX_BUFFERED = 10_000;

interface Entry<Item> extends Linked<Entry<Item>> {
  readonly item: Item;
  readonly index: number;
}

/** The unfinished items of one key. */
interface Group<Item> extends Linked<Group<Item>> {
  readonly key: string;
  readonly setAside: LinkedList<Entry<Item>>;
  submitted: number;
  /** The key's limit, as last seen. */
  limit: number;
}

/** Reads past the items of a key that has enough to do, so that input sorted by key keeps every key at work. */
class KeyedMapping<Item, Value> extends Mapping<Item, Value, KeyedDispatcher> {
  readonly #keyOf: AllOptions<Item>['key'];
  readonly #mostBuffered: number;
  /** Bounded by `hasRoom`. */
  readonly #groups = new Map<string, Group<Item>>();
  /** Those with an item set aside, and room for it. */
  readonly #ready = new LinkedList<Group<Item>>();
  /** Calls that were taken back until the consumer has caught up. Each still counts as submitted. */
  readonly #withdrawn: [Group<Item>, Entry<Item>][] = [];
  /** When the slowest key's gates will have let all its items start, as last seen. */
  #lastStartAt = 0;
  /** The most tasks that have run while the consumer waited for a result. */
  #width = DEFAULT_CONCURRENCY;

  constructor(keyed: KeyedDispatcher, items: Input<Item>, mapper: Mapper<Item, Value>, options: AllOptions<Item>) {
    super(keyed, items, mapper, { ...options, ordered: options.ordered ?? !options.settle });
    this.#keyOf = options.key;
    // An array's items are in memory already, and out of order no result waits for another.
    const isFree = !this.ordered && lengthOf(items) !== undefined;
    this.#mostBuffered = this.maxBuffered ?? (isFree ? Infinity : DEFAULT_MAX_BUFFERED);
  }

  /** More keys are of no use while as many wait for a turn as there are slots. */
  protected hasRoom(calls: number, buffered: number): boolean {
    const { slots } = this;
    return (
      buffered < this.#mostBuffered && !this.#isReaderBehind() && (this.owner.lane.line.size < slots || calls < slots)
    );
  }

  protected leastMsFor(_left: number, now: number): number {
    return this.#lastStartAt - now;
  }

  protected accept(item: Item, index: number): void {
    const key = toKey('map: the key', check.atOnce('key', this.#keyOf(item, index)));
    let group = this.#groups.get(key);
    if (group === undefined) {
      group = { key, setAside: new LinkedList(), submitted: 0, limit: 1, previous: undefined, next: undefined };
      this.#groups.set(key, group);
    }
    group.setAside.push({ item, index, previous: undefined, next: undefined });
    this.#review(group);
    this.submitSetAside();
    if (group.setAside.size > 0) this.countUnstarted();
  }

  protected override submitSetAside(): void {
    if (this.#withdrawn.length > 0 && this.unread === 0) this.#resubmit();
    while (this.#ready.first !== undefined && !this.isResting && !this.#isReaderBehind()) {
      const group = this.#ready.first;
      const entry = group.setAside.first!;
      this.#ready.remove(group);
      // Then neither are the key's later items.
      if (entry.index > this.lastWanted) continue;
      group.setAside.remove(entry);
      this.#submitEntry(group, entry);
      this.#review(group);
    }
  }

  #resubmit(): void {
    for (const [group, entry] of this.#withdrawn.splice(0)) {
      group.submitted--;
      if (entry.index <= this.lastWanted) this.#submitEntry(group, entry);
      this.#review(group);
    }
  }

  #isReaderBehind(): boolean {
    if (this.#withdrawn.length > 0) return true;
    const { unread, calls } = this;
    if (unread === 0) this.#width = Math.max(this.#width, this.owner.lane.held);
    return (unread > 0 && unread + calls >= AHEAD * this.#width) || this.isFullOfResults;
  }

  #submitEntry(group: Group<Item>, entry: Entry<Item>): void {
    const { item, index } = entry;
    try {
      this.owner.withKey(group.key, (dispatcher) => {
        group.submitted++;
        group.limit = dispatcher.lane.limit;
        this.submit(dispatcher, item, index, (wasWithdrawn) => {
          if (wasWithdrawn) return void this.#withdrawn.push([group, entry]);
          group.submitted--;
          group.limit = dispatcher.lane.limit;
          this.#review(group);
          if (this.meter) this.#foresee(group, dispatcher.lane);
          // Calls that wait on their keys would go on adding results, since a lane always runs one.
          if (this.isPiledUp) this.withdrawUnstarted();
        });
      });
    } catch (error) {
      this.fail(item, index, error);
    }
  }

  #foresee({ submitted, setAside }: Group<Item>, lane: Lane): void {
    const now = lane.clock.now();
    this.#lastStartAt = Math.max(this.#lastStartAt, now + msUntilStarted(lane, submitted + setAside.size, now));
  }

  #review(group: Group<Item>): void {
    const { setAside, submitted, limit } = group;
    if (setAside.size === 0 && submitted === 0) this.#groups.delete(group.key);
    else if (setAside.size > 0 && submitted < AHEAD * limit && !this.#ready.has(group)) this.#ready.push(group);
  }
}

export function keyedMap<Item, Value>(
  keyed: KeyedDispatcher,
  items: Input<Item>,
  mapper: Mapper<Item, Value>,
  options: AllOptions<Item>,
): AsyncGenerator<unknown, void, undefined> {
  checkMapArguments(items, mapper);
  check.checkOptions('map', options, { ...MAP_RULES, key: check.callback }, ['key']);
  return new KeyedMapping(keyed, items, mapper, options).results();
}
