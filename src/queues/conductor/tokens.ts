import { z } from 'zod/v4';
import { FlyballError } from '../../support/errors.ts';
import { backoffMs } from '../../support/backoff.ts';
import type { Clock } from '../../support/clock.ts';
import type { Connection } from './connection.ts';
import { parseReply, RefusedError, succeeded } from './replies.ts';
import type { Transport } from './transport.ts';

const GRANT = z.object({ token: z.string().min(1) });
const RETRY = { baseMs: 1000, maxMs: 8000 };
/** A token this young has not expired, so another would fare no better. */
const LEAST_LIFE_MS = 1000;

/** Exchanges the key and secret for tokens: one request at a time, however many callers wait. */
export class Tokens {
  readonly #connection: Connection;
  readonly #transport: Transport;
  readonly #clock: Clock;
  readonly #random: () => number;
  #token: string | undefined = undefined;
  #grantedAt = -Infinity;
  #renewAt = -Infinity;
  #renewing: Promise<void> | undefined = undefined;
  #failure: { readonly error: unknown; readonly inARow: number } | undefined = undefined;

  constructor(connection: Connection, transport: Transport, clock: Clock, random: () => number) {
    this.#connection = connection;
    this.#transport = transport;
    this.#clock = clock;
    this.#random = random;
  }

  /** Nothing if the server needs none. While renewal fails, the old token serves. */
  async current(): Promise<string | undefined> {
    if (!this.#connection.credentials) return undefined;
    if (this.#clock.now() >= this.#renewAt) {
      this.#renewing ??= this.#renew().finally(() => {
        this.#renewing = undefined;
      });
      if (this.#token === undefined) await this.#renewing;
    }
    if (this.#token === undefined && this.#failure) throw this.#failure.error;
    return this.#token;
  }

  /** The token to try after the server refused one; the same one if there is no better. */
  async replace(refused: string | undefined): Promise<string | undefined> {
    const stale = refused === this.#token && this.#clock.now() - this.#grantedAt >= LEAST_LIFE_MS;
    if (stale && !this.#failure) this.#renewAt = -Infinity;
    await this.current();
    await this.#renewing;
    // The old token is kept, since other routes may take it. The failure says more than the refusal does.
    if (this.#failure) throw this.#failure.error;
    return this.#token;
  }

  async #renew(): Promise<void> {
    try {
      this.#token = await this.#request();
      this.#failure = undefined;
      this.#grantedAt = this.#clock.now();
      this.#renewAt = this.#grantedAt + this.#connection.tokenLifeMs;
    } catch (error) {
      this.#failure = { error, inARow: (this.#failure?.inARow ?? 0) + 1 };
      this.#renewAt = this.#clock.now() + backoffMs(this.#failure.inARow, RETRY, this.#random);
    }
  }

  async #request(): Promise<string | undefined> {
    const { apiUrl, credentials } = this.#connection;
    const body = JSON.stringify(credentials);
    const reply = await this.#transport.send({ channel: 'updates', method: 'POST', url: `${apiUrl}/token`, body });
    // Conductor OSS has no such route, and asks for no token.
    if (reply.status === 404) return undefined;
    if (succeeded(reply)) return parseReply('POST /token', reply, GRANT).token;
    const { message, code } = new RefusedError('POST /token', reply, [credentials?.keySecret]);
    // Not the RefusedError itself, whose status would be taken for an answer to the caller's own request.
    throw new FlyballError(code, message);
  }
}
