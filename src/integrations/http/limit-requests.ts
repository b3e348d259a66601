import type { Dispatcher } from 'undici';
import type { KeyedLimiter } from '../../feeders/keyed/keyed-limiter.ts';
import * as check from '../../support/option-checks.ts';
import { CLIENT_RULES, Client, type ClientOptions, canResend } from './client.ts';
import { DispatchRelay } from './dispatch-relay.ts';

export type LimitRequestsOptions = ClientOptions<[request: Dispatcher.DispatchOptions]>;

export interface RequestLimiter extends Dispatcher.DispatcherComposeInterceptor {
  /** For `snapshot`, `update`, `pause` and `close`. */
  readonly limiter: KeyedLimiter;
}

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
  const client = new Client('unnamed-requests', options);

  const interceptor: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (given, handler) => {
    const request = copyOf(given);
    const origin = originOf(request);
    const isSafe = request.idempotent ?? (client.isSafe(request.method) || hasIdempotencyKey(request));
    const send = (inner: Dispatcher.DispatchHandler): boolean => dispatch(request, inner);
    const relay = new DispatchRelay(send, handler, isSafe && canResend(request.body), client.clock);
    // Only through this can the caller abort a request that waits.
    handler.onRequestStart?.(relay, undefined);
    client.send(origin, [request], relay.signal, relay).then(
      () => relay.finish(),
      (error: unknown) => relay.fail(error),
    );
    return true;
  };
  return Object.assign(interceptor, { limiter: client.limiter });
}
