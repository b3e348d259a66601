import * as check from '../../support/option-checks.ts';
import type { Dispatcher } from './dispatcher.ts';
import { AHEAD, Mapping } from './map.ts';
import { type AllMapOptions, checkMapArguments, type Input, MAP_RULES, type Mapper } from './map-options.ts';
import { msUntilStarted } from './progress.ts';

/** In order, finished results wait behind a slow one; more room keeps the slots busy meanwhile. */
const AHEAD_IN_ORDER = 4;

class PlainMapping<Item, Value> extends Mapping<Item, Value, Dispatcher> {
  /** The slots that it keeps busy. More are of use only while the consumer waits for a result. */
  #width = 0;

  protected hasRoom(calls: number, buffered: number): boolean {
    if (this.unread === 0 || this.slots < this.#width) this.#width = this.slots;
    const width = this.#width;
    return calls < width * AHEAD && buffered < (this.maxBuffered ?? width * (this.ordered ? AHEAD_IN_ORDER : AHEAD));
  }

  protected leastMsFor(left: number, now: number): number {
    return msUntilStarted(this.owner.lane, left, now);
  }

  protected accept(item: Item, index: number): void {
    this.submit(this.owner, item, index);
  }
}

export function map<Item, Value>(
  dispatcher: Dispatcher,
  items: Input<Item>,
  mapper: Mapper<Item, Value>,
  options: AllMapOptions,
): AsyncGenerator<unknown, void, undefined> {
  checkMapArguments(items, mapper);
  check.checkOptions('map', options, MAP_RULES);
  return new PlainMapping(dispatcher, items, mapper, options).results();
}
