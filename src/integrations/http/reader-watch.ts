import type { Clock } from '../../support/clock.ts';

/** A body that is not asked for during one such span gives up its slot. */
const UNREAD_MS = 1000;
/** This much of a body is held in memory for a reader that has not come yet. */
export const READ_AHEAD_BYTES = 64 * 1024;

/** Notices that nobody reads a body. Its timer keeps the process alive, since other requests may wait for the slot. */
export class ReaderWatch {
  #isWaiting = false;
  #hasAsked = false;
  #cancel: () => void;

  constructor(clock: Clock, onUnread: () => void) {
    const look = (): void => {
      if (!this.#hasAsked && !this.#isWaiting) return onUnread();
      this.#hasAsked = false;
      this.#cancel = clock.after(UNREAD_MS, look);
    };
    this.#cancel = clock.after(UNREAD_MS, look);
  }

  /** The reader wants more. */
  asked(): void {
    this.#isWaiting = true;
    this.#hasAsked = true;
  }

  /** The reader has enough for now. */
  satisfied(): void {
    this.#isWaiting = false;
  }

  stop(): void {
    this.#cancel();
  }
}
