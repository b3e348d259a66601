import type { IncomingMessage, ServerResponse } from 'node:http';
import type { LaneOptions, Result, Tenant } from '../../core/index.ts';
import { Call } from '../../feeders/limiter/call.ts';
import { type Limiter, limiterOf, openDispatcher } from '../../feeders/limiter/limiter.ts';
import { LIMITER_RULES } from '../../feeders/limiter/options.ts';
import { type FlyballError, messageOf } from '../../support/errors.ts';
import * as check from '../../support/option-checks.ts';
import { ServerHandlers, isGone } from './handlers.ts';
import { LoopLag, SLICE_MS } from './loop-lag.ts';
import { classifyEndings } from './server-outcomes.ts';

/** What the requests of node:http, Express and Fastify have in common. */
type AnyRequest = Pick<IncomingMessage, 'headers' | 'method' | 'url' | 'socket'>;

export interface ShedLoadOptions<Request = AnyRequest> extends Omit<LaneOptions, 'timeoutMs' | 'classify'> {
  /** A request that waits this long, or clearly would, gets a 503. Default 1,000. */
  maxWaitMs?: number | undefined;
  /** Beyond this many waiting, requests get a 503, lowest priority first. Default: no bound but `maxWaitMs`. */
  maxWaiting?: number | undefined;
  /** Higher is served first. Default 0. */
  priority?: ((request: Request) => number | undefined) | undefined;
  /** Tenants of one priority take turns. */
  tenant?: ((request: Request) => Tenant | undefined) | undefined;
  /** True lets a request through with no slot, as a health check or a long poll needs. */
  skip?: ((request: Request) => boolean) | undefined;
}

/** Fastify's reply. */
interface Reply {
  readonly raw: ServerResponse;
  code(status: number): unknown;
  headers(headers: Record<string, string>): unknown;
  send(body: string): unknown;
}

export interface LoadShedder<Request = AnyRequest> {
  (request: Request, response: ServerResponse | Reply, next: () => unknown): void;
  /** For `snapshot`, `update`, `pause` and `close`. */
  readonly limiter: Limiter;
}

const DEFAULT_MAX_WAIT_MS = 1000;

const LEFT = { message: 'The client left.' };

const { timeoutMs: _a, classify: _b, retry: _c, giveUpAfterMs: _d, ...SHARED_RULES } = LIMITER_RULES;
const RULES: check.Rules<ShedLoadOptions> = {
  ...SHARED_RULES,
  priority: check.callback,
  tenant: check.callback,
  skip: check.callback,
};

/** Its `resolve` hears only of a request that is turned away, and later, since answering runs the server's own hooks. */
class RequestCall extends Call {
  override settle(result: Result): void {
    if (!result.ok) queueMicrotask(() => this.resolve(result.error));
  }
}

function refuse(response: ServerResponse | Reply, retryAfterMs = 0): void {
  const headers = {
    'content-type': 'text/plain; charset=utf-8',
    'retry-after': String(Math.max(1, Math.ceil(retryAfterMs / 1000))),
  };
  const body = 'The server is busy. Try again later.\n';
  if (!('raw' in response)) return void response.writeHead(503, headers).end(body);
  response.code(503);
  response.headers(headers);
  response.send(body);
}

/** Guards a server: middleware for node:http and Express, and an `onRequest` hook for Fastify. */
export function shedLoad<Request = AnyRequest>(options: ShedLoadOptions<Request> = {}): LoadShedder<Request> {
  check.checkOptions('shedLoad', options, RULES);
  const { maxWaitMs = DEFAULT_MAX_WAIT_MS, priority: priorityOf, tenant: tenantOf, skip } = options;
  const dispatcher = openDispatcher('server', { ...options, maxWaitMs, classify: classifyEndings() }, SLICE_MS);
  const { lane } = dispatcher;
  const loop = new LoopLag(lane.clock);
  const handlers = new ServerHandlers(lane);

  /** A throw from here would take a plain node:http server down. */
  function ask<Answer>(
    name: string,
    callback: ((request: Request) => Answer) | undefined,
    request: Request,
  ): Answer | undefined {
    try {
      return check.atOnce(name, callback?.(request));
    } catch (error) {
      const message = `The ${name} of "${lane.name}" failed and was passed over: ${messageOf(error)}`;
      lane.warn('FLYBALL_LISTENER_FAILED', message);
      return undefined;
    }
  }

  function guard(request: Request, response: ServerResponse | Reply, next: () => unknown): void {
    if (ask('skip', skip, request)) return void next();
    const raw = 'raw' in response ? response.raw : response;
    if (isGone(raw)) return;
    // It may come from a header, and a client's nonsense must not throw.
    const priority = Number(ask('priority', priorityOf, request)) || 0;
    const now = lane.clock.now();
    const lagMs = priority > 0 ? 0 : loop.lagMs(now);
    if (lagMs > (maxWaitMs || DEFAULT_MAX_WAIT_MS)) {
      lane.countShed('waitTooLong', 1);
      return refuse(response, lagMs);
    }

    const call = new RequestCall(
      dispatcher,
      () => handlers.run(raw, next),
      (error) => {
        if (!isGone(raw) && !raw.headersSent) refuse(response, (error as FlyballError).retryAfterMs);
      },
      now,
    );
    dispatcher.submit(call, {
      priority,
      tenant: ask('tenant', tenantOf, request),
      maxWaitMs: Math.max(0, maxWaitMs - lagMs),
    });
    if (call.line !== undefined) raw.once('close', () => call.line && dispatcher.abort(call, LEFT));
  }
  return Object.assign(guard, { limiter: limiterOf(dispatcher) });
}
