import type { IncomingHttpHeaders } from 'node:http';
import { brotliDecompressSync, unzipSync } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { errorBodies } from '../../core/index.ts';
import { Timer } from '../../support/timer.ts';
import type { HttpAttempt, Exchange } from './client.ts';
import { ERROR_BODY_MS, READ_AHEAD_BYTES, type ReaderWatch } from './reader-watch.ts';

type Handler = Dispatcher.DispatchHandler;
type Controller = Dispatcher.DispatchController;

/** What an attempt returns, for the lane to classify. */
interface Head {
  readonly statusCode: number;
  readonly headers: IncomingHttpHeaders;
}

/** An answer that may be a refusal. The caller sees it once the lane has, and only if no other attempt follows. */
interface HeldBack {
  readonly steps: (() => void)[];
  readonly chunks: Buffer[];
  bytes: number;
}

/** Nothing for a body that is too large once unpacked, or is not packed as it says. */
function textOf(chunks: Buffer[], encoding: unknown): string | undefined {
  const [body, unpack] = [Buffer.concat(chunks), encoding === 'br' ? brotliDecompressSync : unzipSync];
  try {
    return String(encoding ? unpack(body, { maxOutputLength: READ_AHEAD_BYTES }) : body);
  } catch {
    return undefined;
  }
}

/** Stands between one undici request and its attempts. To the caller's handler it is the request's controller. */
export class DispatchRelay implements Exchange, Controller {
  mayRepeat: boolean;
  cancel: Exchange['cancel'] = undefined;
  paused = false;
  aborted = false;
  reason: Error | null = null;
  readonly #send: (handler: Handler) => void;
  readonly #handler: Handler;
  /** These are of the latest attempt. */
  #inner: Controller | undefined = undefined;
  #heldBack: HeldBack | undefined = undefined;
  #watch: ReaderWatch | undefined = undefined;
  #isOver = false;

  constructor(send: (handler: Handler) => void, handler: Handler, mayRepeat: boolean) {
    this.#send = send;
    this.#handler = handler;
    this.mayRepeat = mayRepeat;
  }

  get rawHeaders(): Controller['rawHeaders'] {
    return this.#inner?.rawHeaders;
  }

  get rawTrailers(): Controller['rawTrailers'] {
    return this.#inner?.rawTrailers;
  }

  abort(reason: Error): void {
    // fetch answers an error with an abort, which would hide the error from the lane.
    if (this.#isOver || this.aborted) return;
    [this.aborted, this.reason] = [true, reason ?? AbortSignal.abort().reason];
    this.cancel?.(this.reason);
    this.#inner?.abort(reason);
  }

  pause(): void {
    this.paused = true;
    this.#watch?.unasked(true);
    this.#inner?.pause();
  }

  resume(): void {
    this.paused = false;
    this.#watch?.asked();
    this.#inner?.resume();
  }

  attempt(attempt: HttpAttempt): Promise<Head | undefined> {
    const handler = this.#handler;
    const { signal } = attempt;
    let head: Head | undefined;
    let own: Controller | undefined;
    const earlier = this.#inner;
    this.#inner = this.#heldBack = undefined;
    // The body of a refusal may still be coming.
    earlier?.abort(new Error('The request is sent again.'));
    return new Promise<Head | undefined>((resolve, reject) => {
      const watch = attempt.watchReader(
        () => resolve(head),
        (error) => this.abort(error),
      );
      const slowBody = new Timer(attempt.clock, () => (attempt.isRefusal(head!) ? watch.release() : this.finish()));
      this.#watch = watch;
      signal.addEventListener('abort', () => (own ? own.abort(signal.reason) : reject(signal.reason)));
      this.#send({
        onRequestStart: (controller, context) => {
          if (signal.aborted) return controller.abort(signal.reason);
          this.#inner = own = controller;
          if (context) handler.onRequestStart?.(this, context);
        },
        onRequestUpgrade: (_controller, statusCode, headers, socket) => {
          this.#isOver = true;
          handler.onRequestUpgrade?.(this, statusCode, headers, socket);
          resolve(undefined);
        },
        onResponseStarted: () => handler.onResponseStarted?.(),
        onResponseStart: (_controller, statusCode, headers, statusMessage) => {
          const start = (): void => handler.onResponseStart?.(this, statusCode, headers, statusMessage);
          if (statusCode < 200) return start();
          head = { statusCode, headers };
          if (statusCode >= 400 || (this.mayRepeat && attempt.isRefusal(head))) {
            this.#heldBack = { steps: [], chunks: [], bytes: 0 };
            slowBody.set(ERROR_BODY_MS);
          } else this.mayRepeat = false;
          this.#pass(start);
        },
        onResponseData: (_controller, chunk) => this.#pass(() => handler.onResponseData?.(this, chunk), chunk),
        onResponseEnd: (_controller, trailers) => {
          watch.stop();
          slowBody.clear();
          if (this.#heldBack) errorBodies.set(head!, textOf(this.#heldBack.chunks, head!.headers['content-encoding']));
          this.#pass(() => {
            handler.onResponseEnd?.(this, trailers);
            this.#isOver = true;
          });
          resolve(head);
        },
        onResponseError: (_controller, error) => {
          watch.stop();
          slowBody.clear();
          if (head === undefined || signal.aborted) reject(error);
          if (head === undefined || own !== this.#inner) return;
          // With part of the answer passed on, the task may have ended already.
          if (this.#heldBack === undefined) {
            reject(error);
            return this.fail(error);
          }
          // The error must not hide the status, and fetch loses one that comes in the same turn as the headers.
          this.#pass(() => setImmediate(() => this.fail(error)));
          resolve(head);
        },
      });
    });
  }

  /** No attempt follows, so what was held back is the answer. */
  finish(): void {
    try {
      this.#flush();
      // Until a reader has paused, nothing else says that it waits.
      if (!this.paused) this.#watch?.asked();
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: unknown): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#inner?.abort(error as Error);
    this.#handler.onResponseError?.(this, error as Error);
  }

  #pass(step: () => void, chunk?: Buffer): void {
    const heldBack = this.#heldBack;
    if (heldBack === undefined) return step();
    heldBack.steps.push(step);
    if (chunk === undefined) return;
    heldBack.chunks.push(chunk);
    if ((heldBack.bytes += chunk.length) > READ_AHEAD_BYTES) this.#flush();
  }

  #flush(): void {
    const steps = this.#heldBack?.steps ?? [];
    this.#heldBack = undefined;
    this.mayRepeat = false;
    for (const step of steps) {
      if (this.aborted) return this.fail(this.reason);
      step();
    }
  }
}
