import { performance } from 'node:perf_hooks';
import type { Clock } from '../../support/clock.ts';

/** Handlers start for this long in each turn of the loop, so that a backlog waits where priorities and deadlines reach it. */
export const SLICE_MS = 4;
/** Less idle time than this is only the cost of polling. */
const IDLE_MS = 1;
/** It stops timing the loop after this many turns with no request. */
const QUIET_TURNS = 1000;

/** Measures how long requests lie in their sockets while the event loop is blocked. */
export class LoopLag {
  readonly #clock: Clock;
  #isWatching = false;
  #quietTurns = 0;
  #turnAt = 0;
  #idleAtTurn = 0;
  /** The time for which the loop was busy in the last turn, and in the one before. */
  #lastMs = 0;
  #earlierMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** About how long a request that is read now has lain in its socket. One long turn is a hiccup, and does not count. */
  lagMs(now: number): number {
    this.#quietTurns = 0;
    if (!this.#isWatching) {
      [this.#lastMs, this.#earlierMs, this.#isWatching] = [0, 0, true];
      this.#beginTurn(now, performance.nodeTiming.idleTime);
    }
    if (this.#lastMs < SLICE_MS || performance.nodeTiming.idleTime - this.#idleAtTurn > IDLE_MS) return 0;
    return Math.min(this.#lastMs, Math.max(this.#earlierMs, now - this.#turnAt));
  }

  /** An immediate that is not ref'd runs with each turn, but causes none. */
  #beginTurn(now: number, idleTime: number): void {
    [this.#turnAt, this.#idleAtTurn] = [now, idleTime];
    setImmediate(this.#endTurn).unref();
  }

  readonly #endTurn = (): void => {
    const [now, { idleTime }] = [this.#clock.now(), performance.nodeTiming];
    [this.#earlierMs, this.#lastMs] = [this.#lastMs, now - this.#turnAt - (idleTime - this.#idleAtTurn)];
    this.#isWatching = ++this.#quietTurns < QUIET_TURNS;
    if (this.#isWatching) this.#beginTurn(now, idleTime);
  };
}
