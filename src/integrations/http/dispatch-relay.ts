import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import type { Task } from '../../core/index.ts';
import type { Clock } from '../../support/clock.ts';
import type { Exchange } from './client.ts';
import { READ_AHEAD_BYTES, ReaderWatch } from './reader-watch.ts';

type Handler = Dispatcher.DispatchHandler;
type Controller = Dispatcher.DispatchController;

/** What an attempt returns, for the lane to classify. */
interface Head {
  readonly statusCode: number;
  readonly headers: IncomingHttpHeaders;
}

/** A refusal that the caller sees only if no other attempt follows. */
interface HeldBack {
  readonly steps: (() => void)[];
  bytes: number;
}

/** Stands between one undici request and its attempts. To the caller's handler it is the request's controller. */
export class DispatchRelay implements Exchange, Controller {
  mayRepeat: boolean;
  paused = false;
  readonly #send: (handler: Handler) => void;
  readonly #handler: Handler;
  readonly #clock: Clock;
  readonly #abort = new AbortController();
  /** Both are those of the latest attempt. */
  #inner: Controller | undefined = undefined;
  #heldBack: HeldBack | undefined = undefined;
  #watch: ReaderWatch | undefined = undefined;
  #isOver = false;

  constructor(send: (handler: Handler) => void, handler: Handler, mayRepeat: boolean, clock: Clock) {
    this.#send = send;
    this.#handler = handler;
    this.mayRepeat = mayRepeat;
    this.#clock = clock;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get aborted(): boolean {
    return this.signal.aborted;
  }

  get reason(): Error | null {
    return this.signal.reason ?? null;
  }

  get rawHeaders(): Controller['rawHeaders'] {
    return this.#inner?.rawHeaders;
  }

  get rawTrailers(): Controller['rawTrailers'] {
    return this.#inner?.rawTrailers;
  }

  abort(reason: Error): void {
    // fetch answers an error with an abort, which would hide the error from the lane.
    if (this.#isOver) return;
    this.#abort.abort(reason);
    this.#inner?.abort(reason);
  }

  pause(): void {
    this.paused = true;
    this.#watch?.satisfied();
    this.#inner?.pause();
  }

  resume(): void {
    this.paused = false;
    this.#watch?.asked();
    this.#inner?.resume();
  }

  attempt(task: Task, isRefusal: (response: Head) => boolean): Promise<Head | undefined> {
    const handler = this.#handler;
    const { signal } = task;
    let head: Head | undefined;
    let own: Controller | undefined;
    let watch: ReaderWatch | undefined;
    this.#heldBack = undefined;
    const done = new Promise<Head | undefined>((resolve, reject) => {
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
          if (this.mayRepeat && isRefusal(head)) this.#heldBack = { steps: [], bytes: 0 };
          else this.mayRepeat = false;
          this.#watch = watch = new ReaderWatch(this.#clock, () => resolve(head));
          watch.asked();
          this.#pass(start, 0);
        },
        onResponseData: (_controller, chunk) => this.#pass(() => handler.onResponseData?.(this, chunk), chunk.length),
        onResponseEnd: (_controller, trailers) => {
          this.#pass(() => {
            handler.onResponseEnd?.(this, trailers);
            this.#isOver = true;
          }, 0);
          resolve(head);
        },
        onResponseError: (_controller, error) => {
          // With part of the answer passed on, the task may have ended already.
          if (head !== undefined && !this.mayRepeat) this.fail(error);
          reject(error);
        },
      });
    });
    return done.finally(() => watch?.stop());
  }

  /** No attempt follows, so a refusal that was held back is the answer. */
  finish(): void {
    try {
      this.#flush();
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: unknown): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#handler.onResponseError?.(this, error as Error);
  }

  #pass(step: () => void, bytes: number): void {
    const heldBack = this.#heldBack;
    if (heldBack === undefined) return step();
    heldBack.steps.push(step);
    if ((heldBack.bytes += bytes) > READ_AHEAD_BYTES) this.#flush();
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
