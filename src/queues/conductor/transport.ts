import { Agent, buildConnector, type Dispatcher, Pool, ProxyAgent, request as httpRequest } from 'undici';
import { FlyballError, messageOf } from '../../support/errors.ts';
import type { Clock } from '../../support/clock.ts';
import type { Connection } from './connection.ts';
import { Sockets } from './sockets.ts';

/**
 * Each kind of traffic has connections of its own, so that none can wait behind another.
 * Together they stay well under the server's 200 request threads.
 */
export const CONNECTIONS = { longPolls: 64, polls: 32, updates: 24, upkeep: 8, storage: 8 } as const;

/** Callers give up on a server that hangs and ask again, while their earlier requests still wait for a connection. */
const MOST_PENDING = 10_000;

/** No socket keeps the process alive, so a result that comes after a close does that for this long. */
const LAST_UPDATE_MS = 1000;

export type Channel = keyof typeof CONNECTIONS;

export interface Request {
  readonly channel: Channel;
  readonly method: 'GET' | 'POST';
  readonly url: string;
  /** JSON. */
  readonly body?: string | undefined;
  readonly token?: string | undefined;
  /** How long the server was asked to hold the request. */
  readonly waitMs?: number | undefined;
  /** For a request that is repeated anyway: it is cut off after this long. */
  readonly cutOffMs?: number | undefined;
}

export interface Reply {
  readonly status: number;
  readonly text: string;
}

export class Transport {
  readonly #connection: Connection;
  readonly #clock: Clock;
  readonly #pending = { longPolls: 0, polls: 0, updates: 0, upkeep: 0, storage: 0 };
  readonly #sockets = new Sockets();
  #dispatchers: Partial<Record<Channel, Dispatcher>> = {};

  constructor(connection: Connection, clock: Clock) {
    this.#clock = clock;
    this.#connection = connection;
  }

  async send({ channel, method, url, body, token, waitMs = 0, cutOffMs }: Request): Promise<Reply> {
    const late = new AbortController();
    const giveUp = (): void => late.abort(new Error(`no answer came within ${Math.round(cutOffMs!)} ms`));
    const cancel = cutOffMs === undefined ? undefined : this.#clock.after(cutOffMs, giveUp, true);
    const signal = cancel && late.signal;
    const { requestTimeoutMs } = this.#connection;
    const headers = { ...(body && { 'content-type': 'application/json' }), ...(token && { 'x-authorization': token }) };
    const timeouts = { headersTimeout: Math.ceil(requestTimeoutMs + waitMs), bodyTimeout: Math.ceil(requestTimeoutMs) };
    const letGo = channel === 'updates' ? this.#clock.after(LAST_UPDATE_MS, () => {}) : undefined;
    try {
      if (++this.#pending[channel] > MOST_PENDING) throw new Error(`${MOST_PENDING} requests are waiting already`);
      const dispatcher = (this.#dispatchers[channel] ??= this.#open(channel));
      const reply = await httpRequest(url, { dispatcher, method, headers, body: body ?? null, signal, ...timeouts });
      return { status: reply.statusCode, text: await reply.body.text() };
    } catch (cause) {
      // A host with several addresses fails with an AggregateError, which has a code but no message.
      const why = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
      const message = `No answer from ${new URL(url).origin}: ${why}`;
      throw new FlyballError('FLYBALL_CONDUCTOR_UNREACHABLE', message, { cause });
    } finally {
      cancel?.();
      letGo?.();
      this.#pending[channel]--;
    }
  }

  /** Lets polls and updates under way end. A handler that outlived the drain can still report, on a new connection. */
  async close(): Promise<void> {
    const { longPolls, polls, updates, upkeep, storage } = this.#dispatchers;
    this.#dispatchers = {};
    this.#sockets.abortConnecting();
    await Promise.all([longPolls?.close(), polls?.close(), updates?.close(), upkeep?.destroy(), storage?.destroy()]);
  }

  #open(channel: Channel): Dispatcher {
    const { proxyUrl, tls, connectTimeoutMs: timeout } = this.#connection;
    // The server's authority and client certificate are not for another host's payload store.
    const connect = { ...(channel !== 'storage' && tls), timeout };
    const connections = CONNECTIONS[channel];
    if (!proxyUrl) return new Agent({ connections, connect: this.#sockets.through(buildConnector(connect)) });
    const factory = (origin: string | URL, options: Pool.Options): Pool =>
      new Pool(origin, { ...options, connect: this.#sockets.through(options.connect as buildConnector.connector) });
    return new ProxyAgent({
      uri: proxyUrl,
      connections,
      requestTls: connect,
      proxyTls: { timeout },
      factory,
      clientFactory: factory,
    });
  }
}
