import {
  checkCloseOptions,
  type CloseOptions,
  type CloseReport,
  hubOf,
  type LaneChanges,
  type LaneSnapshot,
  type LearnedState,
} from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { Call, type Handler } from './call.ts';
import { Dispatcher } from './dispatcher.ts';
import type { MapOptions, Mapper, Settled } from './map-options.ts';
import { callPolicy, LIMITER_RULES, type LimiterOptions, RUN_RULES, type RunOptions } from './options.ts';
import { map } from './plain-map.ts';

/** Its methods need no `this`, so they can be passed around. */
export interface Limiter {
  /** Runs the handler when a slot is free, and settles as it does. */
  run<Value>(this: void, handler: Handler<Value>, options?: RunOptions): Promise<Value>;
  /** Lazily maps an input of any length, and yields each item's value or error. */
  map<Item, Value>(
    this: void,
    items: Iterable<Item> | AsyncIterable<Item>,
    mapper: Mapper<Item, Value>,
    options: MapOptions<Item> & { settle: true },
  ): AsyncGenerator<Settled<Item, Value>, void, undefined>;
  /** Lazily maps an input of any length. Leaving the loop early, or an error, stops it. */
  map<Item, Value>(
    this: void,
    items: Iterable<Item> | AsyncIterable<Item>,
    mapper: Mapper<Item, Value>,
    options?: MapOptions<Item> & { settle?: false | undefined },
  ): AsyncGenerator<Value, void, undefined>;
  /** A function that calls `fn` through the limiter, with the same `this` and arguments. */
  wrap<This, Args extends unknown[], Value>(
    this: void,
    fn: (this: This, ...args: Args) => Value | PromiseLike<Value>,
  ): (this: This, ...args: Args) => Promise<Value>;
  /** Starts nothing more until `resume`. Running calls finish, and new ones wait. */
  pause(this: void): void;
  resume(this: void): void;
  /** Resolves once no call is waiting, running or in a retry delay. */
  idle(this: void): Promise<void>;
  /** Changes the limits, the rate or the quotas. It throws on a value that creation would refuse, and then changes nothing. */
  update(this: void, changes: LaneChanges): void;
  snapshot(this: void): LaneSnapshot;
  /** Plain JSON, for the `learned` option of a later run. */
  learned(this: void): LearnedState;
  /** Refuses new calls and waits for the accepted ones, by default for as long as they take. */
  close(this: void, options?: CloseOptions): Promise<CloseReport>;
}

const NO_OPTIONS: RunOptions = {};

// One executor for all promises saves a closure on every call.
let lastResolve: (value: unknown) => void;
function keepResolve(resolve: (value: unknown) => void): void {
  lastResolve = resolve;
}

export function createLimiter(options: LimiterOptions = {}): Limiter {
  check.checkOptions('createLimiter', options, LIMITER_RULES);
  return limiterOf(openDispatcher('limiter', options));
}

/** `kind` names a lane that has no name. */
export function openDispatcher(kind: string, options: LimiterOptions): Dispatcher {
  return new Dispatcher(callPolicy(options), {
    openLane: (feeder) => hubOf(options.controller).openLane(kind, options, feeder),
  });
}

export function limiterOf(dispatcher: Dispatcher): Limiter {
  const { lane } = dispatcher;
  const { clock } = lane;

  function run<Value>(handler: Handler<Value>, runOptions: RunOptions = NO_OPTIONS): Promise<Value> {
    if (typeof handler !== 'function' || runOptions !== NO_OPTIONS) {
      try {
        check.checkValue('run: the task', handler, check.callback);
        check.checkOptions('run', runOptions, RUN_RULES);
      } catch (error) {
        return Promise.reject(error);
      }
    }
    const promise = new Promise(keepResolve);
    dispatcher.submit(new Call(dispatcher, handler, lastResolve, clock.now()), runOptions);
    return promise as Promise<Value>;
  }

  return {
    run,
    map: ((items, mapper, mapOptions = {}) => map(dispatcher, items, mapper, mapOptions)) as Limiter['map'],
    wrap(fn) {
      check.checkValue('wrap: the argument', fn, check.callback);
      return function (...args) {
        return run(() => fn.apply(this, args));
      };
    },
    pause: () => dispatcher.pause(),
    resume: () => lane.resume(),
    idle: () => dispatcher.idle(),
    learned: () => lane.memory.learned(),
    update: (changes) => lane.update(changes),
    snapshot: () => lane.snapshot(),
    async close(closeOptions = {}) {
      checkCloseOptions(closeOptions);
      return dispatcher.close(closeOptions);
    },
  };
}
