import type { IncomingMessage, ServerResponse } from 'node:http';
import { Registry } from 'prom-client';
import { defaultController } from '../../core/index.ts';
import { messageOf } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { systemClock } from '../../support/clock.ts';
import { assetAt, type Content } from './assets.ts';
import { History } from './history/history.ts';
import { METRICS_RULES, type MetricsOptions } from './options.ts';
import { registerPrometheusMetrics } from './prometheus.ts';

export interface TelemetryOptions extends MetricsOptions {
  /** The prefix to answer under, such as `/flyball`. Leave it out where a router strips it, as Express does. */
  basePath?: string | undefined;
  /** `/healthz` answers 503 while this returns false, or a promise of it. Default: always healthy. */
  healthy?: (() => boolean | PromiseLike<boolean>) | undefined;
}

/** A `node:http` request listener, and a Connect or Express middleware. */
export interface TelemetryHandler {
  /** A path that is not its own goes to `next`, or without one gets 404. */
  (request: IncomingMessage, response: ServerResponse, next?: () => void): void;
  /** Stops gathering figures. Nothing of the handler's keeps the process alive, so few programs need this. */
  close(): void;
}

interface Reply extends Content {
  readonly status?: number;
  readonly headers?: Readonly<Record<string, string>>;
}

type Route = (query: URLSearchParams) => Reply | Promise<Reply>;

const RULES: check.Rules<TelemetryOptions> = {
  ...METRICS_RULES,
  basePath: check.rule(
    "a path that starts with '/', such as '/flyball'",
    (value) => typeof value === 'string' && /^\/[^?#\s]*$/.test(value),
  ),
  healthy: check.callback,
};

/** More plots than this do not fit on a screen. */
const MOST_PLOTTED = 24;

const HEADERS = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'content-security-policy': "default-src 'self'; base-uri 'none'; form-action 'none'",
};

const text = (status: number, line: string, headers: Reply['headers'] = {}): Reply => ({
  status,
  headers,
  type: 'text/plain; charset=utf-8',
  body: `${line}\n`,
});

function split(url: string): { path: string; query: string } {
  const mark = url.indexOf('?');
  return mark < 0 ? { path: url, query: '' } : { path: url.slice(0, mark), query: url.slice(mark) };
}

function send(response: ServerResponse, { status = 200, type, body, headers }: Reply): void {
  // Another middleware, such as a timeout, may have answered meanwhile.
  if (response.headersSent) return;
  const length = Buffer.byteLength(body);
  response.writeHead(status, { ...HEADERS, ...headers, 'content-type': type, 'content-length': length }).end(body);
}

/** Serves `/metrics`, `/healthz` and the dashboard at `/`. It is read-only, and checks no credentials. */
export function createTelemetryHandler(options: TelemetryOptions = {}): TelemetryHandler {
  check.checkOptions('createTelemetryHandler', options, RULES);
  const { controller = defaultController(), maxLanes, healthy = () => true } = options;
  const base = (options.basePath ?? '').replace(/\/+$/, '');
  const registry = new Registry();
  const removeMetrics = registerPrometheusMetrics({ controller, maxLanes, registry });
  const history = new History(controller, systemClock);

  const routes = new Map<string, Route>([
    ['/metrics', async () => ({ type: registry.contentType, body: await registry.metrics() })],
    ['/healthz', async () => ((await healthy()) ? text(200, 'ok') : text(503, 'unavailable'))],
    [
      '/assets/state.json',
      (query) => {
        const view = query.get('view') === 'hour' ? 'hour' : 'minutes';
        const state = history.state(query.getAll('lane').slice(0, MOST_PLOTTED), view, query.get('search') ?? '');
        return { type: 'application/json', body: JSON.stringify(state) };
      },
    ],
  ]);

  /** Nothing, for a path that is not ours. */
  async function answer(request: IncomingMessage & { originalUrl?: string }): Promise<Reply | undefined> {
    const { path: fullPath, query } = split(request.url ?? '/');
    if (fullPath !== base && !fullPath.startsWith(`${base}/`)) return undefined;
    const path = fullPath.slice(base.length) || '/';
    const [route, asset] = [routes.get(path), routes.has(path) ? undefined : assetAt(path)];
    if (!route && !asset) return undefined;
    if (request.method !== 'GET' && request.method !== 'HEAD') return text(405, 'Read-only.', { allow: 'GET, HEAD' });

    // The page's links are relative, so that it works under any prefix; that takes a final slash.
    const typed = split(request.originalUrl ?? fullPath).path;
    if (path === '/' && !typed.endsWith('/')) {
      return text(302, 'Moved.', { location: `.${typed.slice(typed.lastIndexOf('/'))}/${query}` });
    }
    return asset ?? route?.(new URLSearchParams(query));
  }

  function handle(request: IncomingMessage, response: ServerResponse, next?: () => void): void {
    void answer(request)
      .catch((error: unknown) => text(500, `flyball could not answer: ${messageOf(error)}`))
      .then((reply) => (!reply && next ? next() : send(response, reply ?? text(404, 'Not found.'))));
  }

  return Object.assign(handle, {
    close() {
      removeMetrics();
      history.close();
    },
  });
}
