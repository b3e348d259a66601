import { addAbortSignal, Readable } from 'node:stream';
import { errorBodies } from '../../core/index.ts';
import type { KeyedLimiter } from '../../feeders/keyed/keyed-limiter.ts';
import * as check from '../../support/option-checks.ts';
import { BodyRelay, type Signalled, withBody } from './body-relay.ts';
import { CLIENT_RULES, type ClientOptions, canResend, type Exchange, type HttpAttempt, HttpClient } from './client.ts';

type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface FetchOptions extends ClientOptions<[url: URL, init: RequestInit]> {
  /** What sends the requests. Default: the global `fetch`, as it is when `createFetch` is called. */
  fetch?: Fetch | undefined;
}

export interface LimitedFetch extends Fetch {
  /** For `snapshot`, `update`, `pause` and `close`. */
  readonly limiter: KeyedLimiter;
}

/** A request may be another library's, so its class says nothing. */
const isRequest = (input: unknown): input is Request => typeof (input as Request | undefined)?.url === 'string';

type Body = NonNullable<RequestInit['body']>;

/** `fetch` reads these when it is called, so the caller may change them afterwards. */
function copyOf(body: Body): Body {
  if (body instanceof URLSearchParams) return new URLSearchParams(body);
  if (body instanceof ArrayBuffer) return body.slice(0);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (!(body instanceof FormData)) return body;
  const form = new FormData();
  for (const [name, value] of body) form.append(name, value);
  return form;
}

/** `fetch` reads these by name, so they may be inherited, or getters as a `Request`'s are. */
const FIELDS =
  `body cache credentials dispatcher duplex headers integrity keepalive method mode priority redirect referrer
  referrerPolicy signal`.split(/\s+/) as (keyof RequestInit)[];

/** The caller may reuse its objects while this request waits. */
function initAtCall(request: Request | undefined, given: RequestInit | undefined): RequestInit {
  const init: RequestInit = { ...given };
  for (const name of FIELDS) if (given?.[name] !== undefined) Reflect.set(init, name, given[name]);
  // Any `init` resets the referrer, and ours is never empty.
  const isBare = request !== undefined && Object.keys(init).length === 0;
  const headers = init.headers ?? request?.headers;
  if (headers) init.headers = new Headers(headers);
  init.body &&= copyOf(init.body);
  return isBare ? { ...init, referrer: request.referrer, referrerPolicy: request.referrerPolicy } : init;
}

/** Holds one attempt's slot. `answer` is given a response that no other attempt will follow, before its body has arrived. */
async function receive(
  original: Response,
  attempt: HttpAttempt,
  exchange: Exchange,
  caller: Signalled,
  answer: (response: Response) => void,
): Promise<Response> {
  const { body, status } = original;
  // That of node-fetch, which is read after the task has ended.
  if (body instanceof Readable && caller.signal) addAbortSignal(caller.signal, body);
  if (attempt.signal.aborted || !body?.getReader) return original;
  const relay = new BodyRelay(original, caller, attempt);
  const response = withBody(original, relay.open());
  if (status >= 400) {
    // A body that fails is the reader's error, and must not hide the status.
    relay.done.catch(() => {});
    errorBodies.set(response, await relay.peek(attempt.clock));
  }
  if ((status >= 400 || exchange.mayRepeat) && attempt.isRefusal(response)) relay.watch.release();
  else {
    exchange.mayRepeat = false;
    answer(response);
    await relay.done;
  }
  return response;
}

/** A `fetch` with a lane for each origin. */
export function createFetch(options: FetchOptions = {}): LimitedFetch {
  check.checkOptions('createFetch', options, { ...CLIENT_RULES, fetch: check.callback });
  // Taken now, so that the result may itself become the global one.
  const { fetch: send = globalThis.fetch } = options;
  const client = new HttpClient('unnamed-fetch', options);

  const limitedFetch: Fetch = async (input, given) => {
    const request = isRequest(input) ? input : undefined;
    const href = request?.url ?? String(input as string | URL);
    // So that the error is the one that `fetch` gives.
    if (!URL.canParse(href) || (given?.signal && !given.signal.addEventListener)) return send(input, given);
    const url = new URL(href);
    const init = initAtCall(request, given);
    const { method = request?.method ?? 'GET', headers } = init;
    const caller = init.signal === undefined && request ? request : { signal: init.signal };
    const isSafe = client.isSafe(method) || (headers as Headers | undefined)?.has('idempotency-key') === true;
    const isRepeatable = isSafe && canResend(init.body ?? request?.body);

    return new Promise<Response>((resolve, reject) => {
      const exchange: Exchange = {
        mayRepeat: isRepeatable,
        async attempt(attempt) {
          const original = await send(request ?? href, { ...init, signal: attempt.signal });
          return receive(original, attempt, exchange, caller, resolve);
        },
      };
      const route = `${method.toUpperCase()} ${url.pathname}`;
      const last = client.send(url.origin, route, [url, { ...init, method }], caller.signal ?? undefined, exchange);
      (last as Promise<Response>).then(resolve, reject);
    });
  };
  return Object.assign(limitedFetch, { limiter: client.limiter });
}
