import type { KeySnapshot, LaneHandle } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import type { Handler } from '../limiter/call.ts';
import { checkRun, controlsOf, type Limiter, runOn } from '../limiter/limiter.ts';
import type { Mapper, Settled } from '../limiter/map-options.ts';
import { NO_OPTIONS, type RunOptions } from '../limiter/options.ts';
import { KeyedDispatcher } from './keyed-dispatcher.ts';
import { keyedMap, type KeyedMapOptions } from './keyed-map.ts';
import { type Key, KEYED_RULES, type KeyedChanges, type KeyedLimiterOptions, toKey } from './options.ts';

/** Its methods need no `this`, so they can be passed around. */
export interface KeyedLimiter extends LaneHandle<KeyedChanges>, Pick<Limiter, 'idle'> {
  /** Runs the handler when its key has a slot, and settles as it does. */
  run<Value>(this: void, key: Key, handler: Handler<Value>, options?: RunOptions): Promise<Value>;
  /** Maps an input of any length, and yields each item's value or error as it comes. */
  map<Item, Value>(
    this: void,
    items: Iterable<Item> | AsyncIterable<Item>,
    mapper: Mapper<Item, Value>,
    options: KeyedMapOptions<Item> & { settle: true },
  ): AsyncGenerator<Settled<Item, Value>, void, undefined>;
  /** Maps an input of any length. Leaving the loop early, or an error, stops it. */
  map<Item, Value>(
    this: void,
    items: Iterable<Item> | AsyncIterable<Item>,
    mapper: Mapper<Item, Value>,
    options: KeyedMapOptions<Item> & { settle?: false | undefined },
  ): AsyncGenerator<Value, void, undefined>;
  /** Nothing for a key that was never used, or has been forgotten. */
  keySnapshot(this: void, key: Key): KeySnapshot | undefined;
}

/** A limiter for each key, such as a host, under one total. */
export function createKeyedLimiter(options: KeyedLimiterOptions = {}): KeyedLimiter {
  check.checkOptions('createKeyedLimiter', options, KEYED_RULES);
  return keyedLimiterOf(new KeyedDispatcher('unnamed-keyed', options));
}

export function keyedLimiterOf(keyed: KeyedDispatcher): KeyedLimiter {
  function run(key: Key, handler: Handler<unknown>, options = NO_OPTIONS): Promise<unknown> {
    try {
      const name = toKey('run: the key', key);
      checkRun(handler, options);
      return keyed.withKey(name, (dispatcher) => runOn(dispatcher, handler, options));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  return {
    ...controlsOf(keyed),
    run: run as KeyedLimiter['run'],
    map: ((items, mapper, options) => keyedMap(keyed, items, mapper, options)) as KeyedLimiter['map'],
    keySnapshot: (key) => keyed.keySnapshot(toKey('keySnapshot: the key', key)),
  };
}
