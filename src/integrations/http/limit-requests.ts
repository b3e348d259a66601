import type { Dispatcher } from 'undici';
import type { KeyedLimiter } from '../../feeders/keyed/keyed-limiter.ts';
import { FlyballError } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { CLIENT_RULES, HttpClient, type ClientOptions, canResend } from './client.ts';
import { DispatchRelay } from './dispatch-relay.ts';

export type LimitRequestsOptions = ClientOptions<[request: Dispatcher.DispatchOptions]>;

export interface RequestLimiter extends Dispatcher.DispatcherComposeInterceptor {
  /** For `snapshot`, `update`, `pause` and `close`. */
  readonly limiter: KeyedLimiter;
  /** As `dispatcher.compose(this)`, but its `close` also finishes the requests that wait for a slot. */
  readonly wrap: (dispatcher: Dispatcher) => Dispatcher.ComposedDispatcher;
}

type Dispatch = Dispatcher['dispatch'];
type Handler = Dispatcher.DispatchHandler;

const TOO_OLD =
  'limitRequests needs a dispatcher from undici 7 or later. The one built into Node 20 and 22 is older: install undici and use its Agent, or use createFetch.';

/** Headers are an object, or a flat list of names and values. */
function hasIdempotencyKey({ headers }: Dispatcher.DispatchOptions): boolean {
  const names = Array.isArray(headers) ? headers.filter((_, index) => index % 2 === 0) : Object.keys(headers ?? {});
  return names.some((name) => String(name).toLowerCase() === 'idempotency-key');
}

/** A `Pool` or a `Client` has one origin, and need not name it. */
const originOf = ({ origin }: Dispatcher.DispatchOptions): string => (origin ? new URL(origin).origin : 'default');

/** undici reads the options when it is called, so the caller may change its objects afterwards. */
function copyOf(request: Dispatcher.DispatchOptions): Dispatcher.DispatchOptions {
  const { headers, query } = request;
  const copy = { ...request, ...(query && { query: { ...query } }) };
  if (Array.isArray(headers)) copy.headers = [...headers];
  else if (headers) copy.headers = Symbol.iterator in headers ? ([...headers].flat() as string[]) : { ...headers };
  return copy;
}

/** An interceptor for undici 7 or later, with a lane for each origin. */
export function limitRequests(options: LimitRequestsOptions = {}): RequestLimiter {
  check.checkOptions('limitRequests', options, CLIENT_RULES);
  const client = new HttpClient('unnamed-requests', options);

  /** Resolves when undici has all that it will get of the request. */
  function submit(dispatch: Dispatch, given: Dispatcher.DispatchOptions, handler: Handler): Promise<void> {
    if (handler.onRequestStart === undefined) throw new FlyballError('FLYBALL_BAD_OPTION', TOO_OLD);
    const request = copyOf(given);
    const origin = originOf(request);
    const isSafe = request.idempotent ?? (client.isSafe(request.method) || hasIdempotencyKey(request));
    const relay = new DispatchRelay((inner) => dispatch(request, inner), handler, isSafe && canResend(request.body));
    // Only through this can the caller abort a request that waits.
    handler.onRequestStart(relay, undefined);
    const signal = relay.aborted ? AbortSignal.abort(relay.reason) : undefined;
    const route = `${request.method} ${String(request.path).split('?', 1)[0]}`;
    return client.send(origin, route, [request], signal, relay).then(
      () => relay.finish(),
      (error: unknown) => relay.fail(error),
    );
  }

  // An interceptor cannot see its dispatcher, nor hear of its close.
  function wrap(dispatcher: Dispatcher): Dispatcher.ComposedDispatcher {
    const pending = new Set<Promise<unknown>>();
    let closed: Promise<void> | undefined;
    const composed = dispatcher.compose((dispatch) => (request, handler) => {
      const refuse = (): boolean => dispatch(request, handler);
      const sent: Promise<unknown> = closed?.then(refuse, refuse) ?? submit(dispatch, request, handler);
      pending.add(sent);
      void sent.finally(() => pending.delete(sent));
      return true;
    });
    function close(callback?: (error: unknown) => void): Promise<void> | undefined {
      closed ??= Promise.all(pending).then(() => dispatcher.close());
      return callback ? void closed.then(() => callback(null), callback) : closed;
    }
    return new Proxy(composed, { get: (target, key) => (key === 'close' ? close : Reflect.get(target, key)) });
  }

  const interceptor: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (request, handler) => {
    void submit(dispatch, request, handler);
    return true;
  };
  return Object.assign(interceptor, { limiter: client.limiter, wrap });
}
