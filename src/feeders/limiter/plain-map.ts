import * as check from '../../support/option-checks.ts';
import type { Dispatcher } from './dispatcher.ts';
import { AHEAD, Mapping } from './map.ts';
import { type AllMapOptions, checkMapArguments, MAP_RULES, type Mapper } from './map-options.ts';
import { msUntilStarted } from './progress.ts';

/** In order, finished results wait behind a slow one; more room keeps the slots busy meanwhile. */
const AHEAD_IN_ORDER = 4;

class PlainMapping<Item, Value> extends Mapping<Item, Value> {
  readonly #dispatcher: Dispatcher;
  /** The slots that it keeps busy. More are of use only while the consumer waits for a result. */
  #width = 0;

  constructor(
    dispatcher: Dispatcher,
    items: Iterable<Item> | AsyncIterable<Item>,
    mapper: Mapper<Item, Value>,
    options: AllMapOptions,
  ) {
    super(dispatcher, items, mapper, options);
    this.#dispatcher = dispatcher;
  }

  protected hasRoom(calls: number, buffered: number): boolean {
    if (this.unread === 0 || this.slots < this.#width) this.#width = this.slots;
    const width = this.#width;
    return calls < width * AHEAD && buffered < (this.maxBuffered ?? width * (this.ordered ? AHEAD_IN_ORDER : AHEAD));
  }

  protected leastMsFor(left: number, now: number): number {
    return msUntilStarted(this.#dispatcher.lane, left, now);
  }

  protected accept(item: Item, index: number): void {
    this.submit(this.#dispatcher, item, index);
  }
}

export function map<Item, Value>(
  dispatcher: Dispatcher,
  items: Iterable<Item> | AsyncIterable<Item>,
  mapper: Mapper<Item, Value>,
  options: AllMapOptions,
): AsyncGenerator<unknown, void, undefined> {
  checkMapArguments(items, mapper);
  check.checkOptions('map', options, MAP_RULES);
  return new PlainMapping(dispatcher, items, mapper, options).results(options);
}
