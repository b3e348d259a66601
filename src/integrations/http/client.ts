// What createFetch and limitRequests share: their options, a lane for each origin, and what is safe to repeat.
import type { Lane, Task } from '../../core/index.ts';
import { Call } from '../../feeders/limiter/call.ts';
import type { Dispatcher } from '../../feeders/limiter/dispatcher.ts';
import { KeyedDispatcher } from '../../feeders/keyed/keyed-dispatcher.ts';
import { type KeyedLimiter, keyedLimiterOf } from '../../feeders/keyed/keyed-limiter.ts';
import { type Key, KEYED_RULES, type KeyedLimiterOptions, toKey } from '../../feeders/keyed/options.ts';
import { RUN_RULES, type RunOptions } from '../../feeders/limiter/options.ts';
import type { RetryOptions } from '../../feeders/limiter/retry.ts';
import type { Clock } from '../../support/clock.ts';
import * as check from '../../support/option-checks.ts';
import { type Readers, ReaderWatch, UNREAD_MS } from './reader-watch.ts';

export interface RequestOptions extends Omit<RunOptions, 'signal'> {
  /** The lane that it goes through. Default: its origin. */
  key?: Key | undefined;
}

export interface ClientOptions<Args extends unknown[]> extends KeyedLimiterOptions {
  /** Tries refused requests again, if their method is in `methods` and their body can be sent again. Default false. */
  retry?: boolean | (RetryOptions & { methods?: readonly string[] | undefined }) | undefined;
  /** Gives a request its `key`, `priority`, `tenant`, `cost` or `maxWaitMs`. */
  perRequest?: ((...args: Args) => RequestOptions | undefined) | undefined;
}

export const CLIENT_RULES: check.Rules<ClientOptions<never>> = { ...KEYED_RULES, perRequest: check.callback };

/** Those that RFC 9110 calls idempotent. */
const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE'];

const { signal: _signal, ...REQUEST_RULES } = RUN_RULES;

const methodsRule = check.rule(
  "a list such as ['GET', 'POST']",
  (value) => Array.isArray(value) && value.every((method) => typeof method === 'string'),
);

/** One sending of a request. */
export class HttpAttempt {
  readonly signal: AbortSignal;
  readonly #lane: Lane;
  readonly #readers: Readers;

  constructor(task: Task, lane: Lane, readers: Readers) {
    this.signal = task.signal;
    this.#lane = lane;
    this.#readers = readers;
  }

  get clock(): Clock {
    return this.#lane.clock;
  }

  /** Whether a response is one that `retry` is for. */
  isRefusal(value: object): boolean {
    const { outcome, final } = this.#lane.judge.verdict({ ok: true, value });
    return !final && (outcome === 'throttled' || outcome === 'overload');
  }

  watchReader(release: () => void, fail: (error: Error) => void): ReaderWatch {
    return new ReaderWatch(this.#lane, this.#readers, release, fail);
  }
}

/** One request, through all its attempts. */
export interface Exchange {
  /** False once another attempt would do harm, or the caller has part of an answer. */
  mayRepeat: boolean;
  /** Set once it is submitted. It does what a signal would, at a fraction of the cost. */
  cancel?: ((reason: unknown) => void) | undefined;
  /** Holds the slot until it settles. */
  attempt(attempt: HttpAttempt): Promise<unknown>;
}

class ExchangeCall extends Call {
  readonly #exchange: Exchange;

  constructor(dispatcher: Dispatcher, exchange: Exchange, readers: Readers, resolve: (value: unknown) => void) {
    const { lane } = dispatcher;
    super(dispatcher, (task) => exchange.attempt(new HttpAttempt(task, lane, readers)), resolve, lane.clock.now());
    this.#exchange = exchange;
    exchange.mayRepeat &&= dispatcher.retries;
    exchange.cancel = (reason) => dispatcher.abort(this, reason);
  }

  override get mayRepeat(): boolean {
    return this.#exchange.mayRepeat;
  }
}

/** False for a stream or a generator, which is used up in the sending. */
export function canResend(body: unknown): boolean {
  if (typeof body !== 'object' || body === null) return true;
  return !(Symbol.asyncIterator in body || 'next' in body || 'pipe' in body);
}

export class HttpClient<Args extends unknown[]> {
  readonly limiter: KeyedLimiter;
  readonly #readers: Readers = { graceMs: UNREAD_MS };
  readonly #keyed: KeyedDispatcher;
  readonly #methods: ReadonlySet<string>;
  readonly #perRequest: ClientOptions<Args>['perRequest'];

  constructor(kind: string, options: ClientOptions<Args>) {
    const { methods = SAFE_METHODS, ...timing } = typeof options.retry === 'object' ? options.retry : {};
    check.checkValue('retry: methods', methods, methodsRule);
    this.#methods = new Set(methods.map((method) => method.toUpperCase()));
    this.#perRequest = options.perRequest;
    this.#keyed = new KeyedDispatcher(kind, { ...options, retry: options.retry && timing });
    this.limiter = keyedLimiterOf(this.#keyed);
  }

  isSafe(method: string): boolean {
    return this.#methods.has(method.toUpperCase());
  }

  /** Settles as the last attempt does. */
  send(
    origin: string,
    route: string,
    args: Args,
    signal: AbortSignal | undefined,
    exchange: Exchange,
  ): Promise<unknown> {
    return new Promise((resolve) => {
      const { key = origin, ...options } = check.atOnce('perRequest', this.#perRequest?.(...args)) ?? {};
      check.checkOptions("perRequest's result", options, REQUEST_RULES);
      this.#keyed.withKey(toKey("perRequest's key", key), (dispatcher) => {
        const call = new ExchangeCall(dispatcher, exchange, this.#readers, resolve);
        call.track().ticket = { purpose: 'work', route };
        dispatcher.submit(call, { ...options, signal });
      });
    });
  }
}
