import * as check from '../../support/option-checks.ts';
import type { Dispatcher } from './dispatcher.ts';
import { AHEAD, Mapping } from './map.ts';
import { type AllMapOptions, checkMapArguments, MAP_RULES, type Mapper } from './map-options.ts';
import { msUntilStarted } from './progress.ts';

/** In order, finished results wait behind a slow one; more room keeps the slots busy meanwhile. */
const AHEAD_IN_ORDER = 4;

class PlainMapping<Item, Value> extends Mapping<Item, Value> {
  readonly #dispatcher: Dispatcher;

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
    const { limit } = this.#dispatcher.lane;
    return calls < limit * AHEAD && buffered < (this.maxBuffered ?? limit * (this.ordered ? AHEAD_IN_ORDER : AHEAD));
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
