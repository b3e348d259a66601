import type { ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import type { Lane } from '../../core/index.ts';
import { Timer } from '../../support/timer.ts';
import type { Ending } from './server-outcomes.ts';

/** No request holds a slot for longer. */
const LONGEST_MS = 60_000;
/** A handler whose client has left may stop without a word. It is given this long, or twice the slowest of late. */
const SILENT_MS = 2000;
/** What each handler that ends leaves of the slowest time. */
const FADE = 0.99;

/** On a closed response, these never reach `writeHead`. */
const LAST_CALLS = ['write', 'end', 'destroy'] as const;

/** Under HTTP/2, only the stream says so. */
export const isGone = (response: ServerResponse): boolean =>
  response.destroyed ?? (response as Partial<Pick<Http2ServerResponse, 'stream'>>).stream?.destroyed === true;

function before(response: ServerResponse, method: 'writeHead' | (typeof LAST_CALLS)[number], hear: Function): void {
  const original: Function = response[method];
  response[method] = (...args: unknown[]) => {
    hear(args[0]);
    return original.apply(response, args);
  };
}

/** Runs a server's handlers, and tells when each has done its work. */
export class ServerHandlers {
  readonly #lane: Lane;
  #slowestMs = 0;

  constructor(lane: Lane) {
    this.#lane = lane;
  }

  /** Resolves once the handler has an answer, so that slow clients and endless streams hold no slot. */
  run(response: ServerResponse, next: () => unknown): Promise<Ending> {
    const { clock, stats } = this.#lane;
    const startedAt = clock.now();
    return new Promise((resolve) => {
      let departure: Ending | undefined;
      let hasEnded = false;
      let hasStream = false;
      let hasReturned = false;
      const tooLong = new Timer(clock, () => resolve(departure ?? 'left'), true);
      const end = (ending: Ending): void => {
        if (hasEnded) return;
        hasEnded = true;
        tooLong.clear();
        this.#slowestMs = Math.max(FADE * this.#slowestMs, clock.now() - startedAt);
        resolve(departure ?? ending);
      };
      const leave = (): void => {
        if (hasEnded) return;
        const now = clock.now();
        departure = now - startedAt > stats.medianMs ? 'gave up' : 'left';
        if (hasStream || hasReturned) return end(departure);
        for (const method of LAST_CALLS) before(response, method, end);
        tooLong.setBy(startedAt + Math.max(SILENT_MS, 2 * this.#slowestMs), now);
      };

      if (isGone(response)) return resolve('left');
      before(response, 'writeHead', end);
      response.on('close', leave);
      // A stream that is piped to a closed response never writes.
      response.on('pipe', () => (departure ? end(departure) : (hasStream = true)));
      tooLong.setBy(startedAt + LONGEST_MS, startedAt);
      // A WebSocket is answered on its socket, and never through the response.
      if (response.headersSent || (response.req as { upgrade?: boolean } | undefined)?.upgrade) end('left');
      try {
        const returned = next();
        // `finally` leaves a rejection unhandled, as it would be without a guard.
        if (returned instanceof Promise)
          void returned.finally(() => (departure ? end(departure) : (hasReturned = true)));
      } catch (error) {
        end('left');
        process.nextTick(() => {
          throw error;
        });
      }
    });
  }
}
