import type { KeyedLimiter } from '../../feeders/keyed/keyed-limiter.ts';
import * as check from '../../support/option-checks.ts';
import { BodyRelay, withBody } from './body-relay.ts';
import { CLIENT_RULES, Client, type ClientOptions, canResend, type Exchange } from './client.ts';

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

/** A `fetch` with a lane for each origin. */
export function createFetch(options: FetchOptions = {}): LimitedFetch {
  check.checkOptions('createFetch', options, { ...CLIENT_RULES, fetch: check.callback });
  // Taken now, so that the result may itself become the global one.
  const { fetch: send = globalThis.fetch } = options;
  const client = new Client('unnamed-fetch', options);

  const limitedFetch: Fetch = async (input, given) => {
    // Its fields are getters, which a copy would lose.
    if (given instanceof Request) return limitedFetch(new Request(input, given));
    const request = isRequest(input) ? input : undefined;
    const href = request?.url ?? String(input as string | URL);
    // So that the error is the one that `fetch` gives.
    if (!URL.canParse(href)) return send(input, given);
    const url = new URL(href);
    // The caller may reuse its objects while this request waits.
    const init: RequestInit = { ...given, ...(given?.headers && { headers: new Headers(given.headers) }) };
    init.body &&= copyOf(init.body);
    const { method = request?.method ?? 'GET', headers = request?.headers, signal = request?.signal } = init;
    const isSafe = client.isSafe(method) || (headers as Headers | undefined)?.has('idempotency-key') === true;
    const isRepeatable = isSafe && canResend(init.body ?? request?.body);

    return new Promise<Response>((resolve, reject) => {
      const exchange: Exchange = {
        mayRepeat: isRepeatable,
        async attempt(task, isRefusal) {
          // The caller's signal must still reach a body that is read after the task has ended.
          const either = signal ? AbortSignal.any([signal, task.signal]) : task.signal;
          const response = await send(request ?? href, { ...init, signal: either });
          if (task.signal.aborted || !response.body?.getReader || isRefusal(response)) return response;
          const relay = new BodyRelay(response.body, client.clock);
          exchange.mayRepeat = false;
          resolve(withBody(response, relay.stream));
          await relay.done;
          return response;
        },
      };
      const last = client.send(url.origin, [url, { ...init, method, headers }], signal ?? undefined, exchange);
      (last as Promise<Response>).then(resolve, reject);
    });
  };
  return Object.assign(limitedFetch, { limiter: client.limiter });
}
