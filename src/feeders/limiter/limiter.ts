import { handleOf, internalsOf, type LaneHandle } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';
import { AcceptedCalls } from './accepted-calls.ts';
import { Call, newPromise, takeResolve, type Handler } from './call.ts';
import { Dispatcher, type DispatcherHost } from './dispatcher.ts';
import type { MapOptions, Mapper, Settled } from './map-options.ts';
import { callPolicy, LIMITER_RULES, type LimiterOptions, NO_OPTIONS, RUN_RULES, type RunOptions } from './options.ts';
import { map } from './plain-map.ts';

/** Its methods need no `this`, so they can be passed around. */
export interface Limiter extends LaneHandle {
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
  /** Resolves once no call is waiting, running or in a retry delay. */
  idle(this: void): Promise<void>;
}

export function createLimiter(options: LimiterOptions = {}): Limiter {
  check.checkOptions('createLimiter', options, LIMITER_RULES);
  return limiterOf(openDispatcher('limiter', options));
}

/** `kind` names a lane that has no name. */
export function openDispatcher(kind: string, options: LimiterOptions, sliceMs?: number): Dispatcher {
  const internals = internalsOf(options.controller);
  const host: DispatcherHost = { openLane: (feeder) => internals.openLane(kind, options, feeder) };
  const accepted = new AcceptedCalls(internals.clock, () => dispatcher);
  const dispatcher: Dispatcher = new Dispatcher(host, callPolicy(options, sliceMs), accepted);
  return dispatcher;
}

/** What a limiter has with or without keys. */
export function controlsOf({
  lane,
  accepted,
}: Pick<Dispatcher, 'lane' | 'accepted'>): LaneHandle & Pick<Limiter, 'idle'> {
  const close: LaneHandle['close'] = (options = {}) => accepted.drain.close(options);
  return {
    ...handleOf(lane, { pause: () => accepted.pause(), resume: () => lane.resume(), close }),
    idle: () => accepted.idle(),
  };
}

export function checkRun(handler: unknown, options: RunOptions): void {
  if (typeof handler !== 'function') check.checkValue('run: the task', handler, check.callback);
  if (options !== NO_OPTIONS) check.checkOptions('run', options, RUN_RULES);
}

export function runOn(dispatcher: Dispatcher, handler: Handler<unknown>, options: RunOptions): Promise<unknown> {
  const now = dispatcher.now(options);
  const started = options === NO_OPTIONS ? dispatcher.runAtOnce(handler, now) : undefined;
  if (started !== undefined) return started;
  const promise = newPromise();
  dispatcher.submit(new Call(dispatcher, handler, takeResolve(), now), options);
  return promise;
}

export function limiterOf(dispatcher: Dispatcher): Limiter {
  function run<Value>(handler: Handler<Value>, options: RunOptions = NO_OPTIONS): Promise<Value> {
    try {
      checkRun(handler, options);
    } catch (error) {
      return Promise.reject(error);
    }
    return runOn(dispatcher, handler, options) as Promise<Value>;
  }

  return {
    ...controlsOf(dispatcher),
    run,
    map: ((items, mapper, mapOptions = {}) => map(dispatcher, items, mapper, mapOptions)) as Limiter['map'],
    wrap(fn) {
      check.checkValue('wrap: the argument', fn, check.callback);
      return function (...args) {
        return run(() => fn.apply(this, args));
      };
    },
  };
}
