import { Agent, type Dispatcher, ProxyAgent, request } from 'undici';
import { FlyballError, messageOf } from '../admission/errors.ts';
import type { Connection } from './connection.ts';

/**
 * Each kind of traffic has connections of its own, so that none can wait behind another.
 * Together they stay well under the server's 200 request threads.
 */
export const CONNECTIONS = { longPolls: 64, polls: 32, updates: 24, upkeep: 8, storage: 8 } as const;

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
}

export interface Reply {
  readonly status: number;
  readonly text: string;
}

export class Transport {
  readonly #connection: Connection;
  #dispatchers: Partial<Record<Channel, Dispatcher>> = {};

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async send({ channel, method, url, body, token, waitMs = 0 }: Request): Promise<Reply> {
    const { requestTimeoutMs } = this.#connection;
    const headers = { ...(body && { 'content-type': 'application/json' }), ...(token && { 'x-authorization': token }) };
    const timeouts = { headersTimeout: Math.ceil(requestTimeoutMs + waitMs), bodyTimeout: Math.ceil(requestTimeoutMs) };
    try {
      const dispatcher = (this.#dispatchers[channel] ??= this.#open(channel));
      const reply = await request(url, { dispatcher, method, headers, body: body ?? null, ...timeouts });
      return { status: reply.statusCode, text: await reply.body.text() };
    } catch (cause) {
      // A host with several addresses fails with an AggregateError, which has a code but no message.
      const why = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
      throw new FlyballError('FLYBALL_CONDUCTOR_UNREACHABLE', `No answer from ${new URL(url).origin}: ${why}`, {
        cause,
      });
    }
  }

  /** Lets polls and updates under way end. A handler that outlived the drain can still report, on a new connection. */
  async close(): Promise<void> {
    const { longPolls, polls, updates, upkeep, storage } = this.#dispatchers;
    this.#dispatchers = {};
    await Promise.all([longPolls?.close(), polls?.close(), updates?.close(), upkeep?.destroy(), storage?.destroy()]);
  }

  #open(channel: Channel): Dispatcher {
    const { proxyUrl, tls, connectTimeoutMs: timeout } = this.#connection;
    // The server's authority and client certificate are not for another host's payload store.
    const connect = { ...(channel !== 'storage' && tls), timeout };
    const connections = CONNECTIONS[channel];
    return proxyUrl
      ? new ProxyAgent({ uri: proxyUrl, connections, requestTls: connect, proxyTls: { timeout } })
      : new Agent({ connections, connect });
  }
}
