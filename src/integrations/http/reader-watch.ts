import type { Lane } from '../../core/index.ts';
import { timeoutError } from '../../support/errors.ts';
import { Timer } from '../../support/timer.ts';

/** A body that is not asked for during this long gives up its slot. */
export const UNREAD_MS = 1000;
/** This much of a body is held in memory for a reader that has not come yet. */
export const READ_AHEAD_BYTES = 64 * 1024;
/** An error's body comes with its headers. One that takes longer than this is classified without it. */
export const ERROR_BODY_MS = 250;

/** What one client has learned of its caller. */
export interface Readers {
  /** How long a full buffer waits for its reader. Less, for a caller that has been leaving bodies unread. */
  graceMs: number;
}

/** Decides how long a body that is still arriving keeps its slot. */
export class ReaderWatch {
  readonly #lane: Lane;
  readonly #readers: Readers;
  readonly #release: () => void;
  /** It keeps the process alive, since other requests may wait for the slot. */
  readonly #unread: Timer;
  /** Stands in for the task's `timeoutMs`, for a reader that comes when the task has ended. */
  readonly #timeout: Timer;
  #state: 'holding' | 'released' | 'read late' | 'over' = 'holding';

  constructor(lane: Lane, readers: Readers, release: () => void, fail: (error: Error) => void) {
    this.#lane = lane;
    this.#readers = readers;
    this.#release = release;
    this.#unread = new Timer(lane.clock, () => {
      readers.graceMs /= 2;
      this.release();
    });
    this.#timeout = new Timer(lane.clock, () => fail(timeoutError(lane.name, lane.settings.timeoutMs!)), true);
  }

  /** The reader waits for more. */
  asked(): void {
    this.#unread.clear();
    if (this.#state !== 'released') return;
    this.#state = 'read late';
    this.#readers.graceMs = UNREAD_MS;
    if (this.#lane.settings.timeoutMs !== undefined) this.#timeout.set(this.#lane.settings.timeoutMs);
  }

  /** The reader wants nothing for now. `isFull` says that the body can come no further without it. */
  unasked(isFull: boolean): void {
    if (this.#state !== 'holding') return;
    const now = this.#lane.clock.now();
    this.#unread.setBy(now + (isFull ? this.#readers.graceMs : UNREAD_MS), now);
  }

  /** Frees the slot, though the body may yet be read. */
  release(): void {
    if (this.#state === 'holding') this.#state = 'released';
    this.#unread.clear();
    this.#release();
  }

  /** The body has arrived, or never will. */
  stop(): void {
    this.#state = 'over';
    this.#unread.clear();
    this.#timeout.clear();
  }
}
