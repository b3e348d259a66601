import { type CloseOptions, type CloseReport, checkCloseOptions } from '../admission/feeder.ts';
import { LANE_RULES, type LaneOptions } from '../admission/lane/options.ts';
import * as check from '../support/option-checks.ts';
import type { LaneSnapshot } from '../admission/snapshot.ts';
import { Call, type Handler, track } from './call.ts';
import { Dispatcher } from './dispatcher.ts';
import { type MapOptions, type Mapper, map, signalRule } from './map.ts';
import { type RetryOptions, retryPolicy } from './retry.ts';

export interface LimiterOptions extends LaneOptions {
  /** Calls beyond this many waiting are rejected with `FLYBALL_QUEUE_FULL`. Default: no bound. */
  maxWaiting?: number | undefined;
  /** Tries `overload` and `throttled` calls again. Only for work that is safe to repeat. Default false. */
  retry?: boolean | RetryOptions | undefined;
}

export interface RunOptions {
  /** Rejects the call while it waits, and aborts `task.signal` once it runs. */
  signal?: AbortSignal | undefined;
}

/** Its methods need no `this`, so they can be passed around. */
export interface Limiter {
  /** Runs the handler when a slot is free, and settles as it does. */
  run<Value>(this: void, handler: Handler<Value>, options?: RunOptions): Promise<Value>;
  /** Lazily maps an input of any length. Leaving the loop early, or an error, stops it. */
  map<Item, Value>(
    this: void,
    items: Iterable<Item> | AsyncIterable<Item>,
    mapper: Mapper<Item, Value>,
    options?: MapOptions,
  ): AsyncGenerator<Value, void, undefined>;
  /** A function that calls `fn` through the limiter, with the same `this` and arguments. */
  wrap<This, Args extends unknown[], Value>(
    this: void,
    fn: (this: This, ...args: Args) => Value | PromiseLike<Value>,
  ): (this: This, ...args: Args) => Promise<Value>;
  snapshot(this: void): LaneSnapshot;
  /** Refuses new calls and waits for the accepted ones, by default for as long as they take. */
  close(this: void, options?: CloseOptions): Promise<CloseReport>;
}

const RULES: check.Rules<LimiterOptions> = {
  ...LANE_RULES,
  maxWaiting: check.orInfinity(check.wholeFrom(0)),
  retry: check.rule('true, false or an object', (value) => typeof value === 'boolean' || value instanceof Object),
};

const RUN_RULES: check.Rules<RunOptions> = { signal: signalRule };

// One executor for all promises saves a closure on every call.
let lastResolve: (value: unknown) => void;
function keepResolve(resolve: (value: unknown) => void): void {
  lastResolve = resolve;
}

export function createLimiter(options: LimiterOptions = {}): Limiter {
  check.checkOptions('createLimiter', options, RULES);
  const { maxWaiting = Infinity } = options;
  const dispatcher = new Dispatcher(options, retryPolicy(options.retry));
  const { lane, retry } = dispatcher;
  const { clock } = lane;

  function run<Value>(handler: Handler<Value>, runOptions?: RunOptions): Promise<Value> {
    if (typeof handler !== 'function' || runOptions !== undefined) {
      try {
        check.checkValue('run: the task', handler, check.callback);
        check.checkOptions('run', runOptions as RunOptions, RUN_RULES);
      } catch (error) {
        return Promise.reject(error);
      }
    }
    const signal = runOptions?.signal;
    const tracking = signal !== undefined || retry !== undefined ? track(signal) : undefined;
    const promise = new Promise(keepResolve);
    dispatcher.submit(new Call(dispatcher, handler, lastResolve, clock.now(), tracking), maxWaiting);
    return promise as Promise<Value>;
  }

  return {
    run,
    map: (items, mapper, mapOptions = {}) => map(dispatcher, items, mapper, mapOptions),
    wrap(fn) {
      check.checkValue('wrap: the argument', fn, check.callback);
      return function (...args) {
        return run(() => fn.apply(this, args));
      };
    },
    snapshot: () => lane.snapshot(),
    async close(closeOptions = {}) {
      checkCloseOptions(closeOptions);
      return dispatcher.close(closeOptions);
    },
  };
}
