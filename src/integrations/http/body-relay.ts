import { type Abortable, unwatchSignal, watchSignal } from '../../feeders/limiter/abort-watch.ts';
import type { Clock } from '../../support/clock.ts';
import { within } from '../../support/within.ts';
import type { HttpAttempt } from './client.ts';
import { ERROR_BODY_MS, READ_AHEAD_BYTES, type ReaderWatch } from './reader-watch.ts';

/** The `init` or the `Request`, whose signal follows the caller's only while it is alive. */
export interface Signalled {
  readonly signal?: AbortSignal | null | undefined;
}

/** As `fetch` does, frees the connection of a body that nobody can read any more. */
const unreachable = new FinalizationRegistry<BodyRelay>((relay) => relay.cancel(undefined));

const OWNER: Abortable['owner'] = { abort: (relay: BodyRelay, reason) => relay.fail(reason) };

/** Passes a body on, and says when it no longer loads the server. It reads ahead, so a small body needs no reader. */
export class BodyRelay implements Abortable {
  readonly type = 'bytes';
  readonly owner = OWNER;
  /** Resolves when the body has all arrived, is cancelled or is left unread, and rejects if it fails before that. */
  readonly done: Promise<void>;
  readonly watch: ReaderWatch;
  readonly #source: ReadableStreamDefaultReader<Uint8Array>;
  readonly #caller: Signalled;
  /** A byte stream takes over a chunk's whole buffer. Only those that come from the network are surely ours. */
  readonly #mustCopy: boolean;
  /** Bounded by `READ_AHEAD_BYTES`, and one chunk more. */
  readonly #chunks: Uint8Array<ArrayBuffer>[] = [];
  #bytes = 0;
  /** The socket and the signal refer to the relay, so it may hold the stream only while a reader waits. */
  #controller!: WeakRef<ReadableByteStreamController>;
  #waiting: ReadableByteStreamController | undefined = undefined;
  #resolve!: () => void;
  #reject!: (error: unknown) => void;
  #state: 'open' | 'arrived' | 'over' = 'open';
  #isReading = false;
  #filled!: Promise<void>;

  constructor({ body, type }: Response, caller: Signalled, attempt: HttpAttempt) {
    this.#source = body!.getReader();
    this.#mustCopy = type !== 'basic' && type !== 'cors';
    this.#caller = caller;
    this.done = new Promise<void>((resolve, reject) => {
      [this.#resolve, this.#reject] = [resolve, reject];
    });
    this.watch = attempt.watchReader(this.#resolve, (error) => this.fail(error));
    watchSignal(attempt.signal, this);
  }

  /** Makes the stream that the caller reads. */
  open(): ReadableStream<Uint8Array> {
    const stream = new ReadableStream(this);
    unreachable.register(stream, this, this);
    const { signal } = this.#caller;
    if (signal) watchSignal(signal, this);
    this.watch.unasked(false);
    this.#filled = this.#readAhead();
    return stream;
  }

  /** The whole body, if it is small. Only for a stream that nobody has begun to read. */
  async peek(clock: Clock): Promise<string | undefined> {
    await within(clock, ERROR_BODY_MS, this.#filled);
    return this.#state === 'arrived' ? Buffer.concat(this.#chunks).toString() : undefined;
  }

  fail(error: unknown): void {
    if (this.#state === 'over') return;
    this.#reject(error);
    this.#controller.deref()?.error(error);
    this.cancel(error);
  }

  // Called by the stream.

  start(controller: ReadableByteStreamController): void {
    this.#controller = new WeakRef(controller);
  }

  pull(controller: ReadableByteStreamController): void {
    this.#waiting = controller;
    this.watch.asked();
    this.#deliver();
    void this.#readAhead();
  }

  cancel(reason: unknown): void {
    this.#end();
    this.#source.cancel(reason).catch(() => {});
  }

  async #readAhead(): Promise<void> {
    if (this.#isReading) return;
    this.#isReading = true;
    try {
      while (this.#state === 'open' && this.#bytes < READ_AHEAD_BYTES) this.#add((await this.#source.read()).value);
      this.watch.unasked(true);
    } catch (error) {
      this.fail(error);
    }
    this.#isReading = false;
  }

  #add(chunk: Uint8Array | undefined): void {
    if (this.#state !== 'open') return;
    if (chunk === undefined) {
      this.#state = 'arrived';
      this.watch.stop();
      this.#resolve();
    } else if (chunk.byteLength > 0) {
      const isOurs = !this.#mustCopy && chunk.byteLength === chunk.buffer.byteLength;
      this.#chunks.push(isOurs ? (chunk as Uint8Array<ArrayBuffer>) : new Uint8Array(chunk));
      this.#bytes += chunk.byteLength;
    }
    this.#deliver();
  }

  #deliver(): void {
    const controller = this.#waiting;
    if (controller === undefined) return;
    const chunk = this.#chunks.shift();
    if (chunk !== undefined) {
      this.#waiting = undefined;
      this.#bytes -= chunk.byteLength;
      this.watch.unasked(this.#bytes >= READ_AHEAD_BYTES);
      controller.enqueue(chunk);
    } else if (this.#state === 'arrived') {
      this.#end();
      controller.close();
      controller.byobRequest?.respond(0);
    }
  }

  #end(): void {
    this.#state = 'over';
    this.#waiting = undefined;
    this.#chunks.length = 0;
    this.watch.stop();
    this.#resolve();
    unreachable.unregister(this);
    if (this.#caller.signal) unwatchSignal(this.#caller.signal, this);
  }
}

/** The constructor cannot set a URL or a type, and refuses some statuses that servers send. */
function passFor(copy: Response, original: Response): Response {
  const { url, redirected, type, status, statusText, ok, headers } = original;
  const clone = (): Response => passFor(Response.prototype.clone.call(copy), original);
  const fields = Object.entries({ url, redirected, type, status, statusText, ok, headers, clone });
  for (const [name, value] of fields) Object.defineProperty(copy, name, { value, configurable: true, writable: true });
  return copy;
}

export function withBody(response: Response, body: ReadableStream<Uint8Array>): Response {
  const { status, headers } = response;
  return passFor(new Response(body, { headers, status: Math.min(status, 599) }), response);
}
