import type { Clock } from '../../support/clock.ts';
import { READ_AHEAD_BYTES, ReaderWatch } from './reader-watch.ts';

/** Passes a body on, and says when it no longer loads the server. It reads ahead, so a small body needs no reader. */
export class BodyRelay {
  readonly stream: ReadableStream<Uint8Array>;
  /** Resolves when the body has all arrived, is cancelled or is left unread, and rejects if it fails before that. */
  readonly done: Promise<void>;
  readonly #source: ReadableStreamDefaultReader<Uint8Array>;
  readonly #watch: ReaderWatch;
  /** Bounded by `READ_AHEAD_BYTES`, and one chunk more. */
  readonly #chunks: Uint8Array<ArrayBuffer>[] = [];
  #bytes = 0;
  #controller!: ReadableByteStreamController;
  #resolve!: () => void;
  #reject!: (error: unknown) => void;
  #state: 'open' | 'arrived' | 'over' = 'open';
  #isWanted = false;
  #isReading = false;

  constructor(body: ReadableStream<Uint8Array>, clock: Clock) {
    this.#source = body.getReader();
    this.#watch = new ReaderWatch(clock, () => this.#resolve());
    this.done = new Promise<void>((resolve, reject) => {
      [this.#resolve, this.#reject] = [resolve, reject];
    }).finally(() => this.#watch.stop());
    this.stream = new ReadableStream({
      type: 'bytes',
      start: (controller) => void (this.#controller = controller),
      pull: () => {
        this.#isWanted = true;
        this.#watch.asked();
        this.#deliver();
        void this.#readAhead();
      },
      cancel: (reason) => {
        this.#state = 'over';
        this.#resolve();
        return this.#source.cancel(reason);
      },
    });
    void this.#readAhead();
  }

  async #readAhead(): Promise<void> {
    if (this.#isReading) return;
    this.#isReading = true;
    try {
      while (this.#state === 'open' && this.#bytes < READ_AHEAD_BYTES) this.#add((await this.#source.read()).value);
      // The caller has had the response for a while, and has not begun to read.
      if (!this.stream.locked) this.#resolve();
    } catch (error) {
      this.#state = 'over';
      this.#controller.error(error);
      this.#reject(error);
    }
    this.#isReading = false;
  }

  #add(chunk: Uint8Array | undefined): void {
    if (this.#state !== 'open') return;
    if (chunk === undefined) {
      this.#state = 'arrived';
      this.#resolve();
    } else if (chunk.byteLength > 0) {
      // A copy, since a byte stream takes over the whole buffer, which may be a shared one.
      this.#chunks.push(new Uint8Array(chunk));
      this.#bytes += chunk.byteLength;
    }
    this.#deliver();
  }

  #deliver(): void {
    if (!this.#isWanted || this.#state === 'over') return;
    const chunk = this.#chunks.shift();
    if (chunk !== undefined) {
      this.#isWanted = false;
      this.#bytes -= chunk.byteLength;
      this.#watch.satisfied();
      this.#controller.enqueue(chunk);
    } else if (this.#state === 'arrived') {
      this.#state = 'over';
      this.#controller.close();
      this.#controller.byobRequest?.respond(0);
    }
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
