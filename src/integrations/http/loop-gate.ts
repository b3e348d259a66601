import { performance } from 'node:perf_hooks';
import type { Explanation } from '../../laws/law.ts';
import type { Gate, GateOwner } from '../../core/index.ts';

/** Handlers start for this long in each turn of the event loop. */
const SLICE_MS = 4;
/** Less idle time than this is only the cost of polling. */
const IDLE_MS = 1;
/** It stops timing the loop after this many turns with no request. */
const QUIET_TURNS = 1000;

/**
 * Keeps the event loop turning under handlers that block it. Otherwise their backlog would wait in the sockets, where
 * no priority or deadline reaches it. It also measures what is still spent there.
 */
export class LoopGate implements Gate {
  readonly kind = 'time';
  readonly #lane: GateOwner;
  /** When the first handler of this turn started. */
  #sliceAt = Infinity;
  #nextTurn: NodeJS.Immediate | undefined = undefined;
  #isRefusing = false;
  #quietTurns = 0;
  #turnAt = 0;
  #idleAtTurn = 0;
  /** The time for which the loop was busy in the last turn, and in the one before. */
  #lastMs = 0;
  #earlierMs = 0;

  constructor(lane: GateOwner) {
    this.#lane = lane;
  }

  /** About how long a request that is read now has lain in its socket. One long turn is a hiccup, and does not count. */
  lagMs(now: number): number {
    this.#quietTurns = 0;
    this.#watch(now);
    if (this.#lastMs < SLICE_MS || performance.nodeTiming.idleTime - this.#idleAtTurn > IDLE_MS) return 0;
    return Math.min(this.#lastMs, Math.max(this.#earlierMs, now - this.#turnAt));
  }

  admits(_ticket: unknown, now: number): boolean {
    if (now - this.#sliceAt < SLICE_MS) return true;
    this.#isRefusing = true;
    this.#nextTurn?.ref();
    return false;
  }

  take(_ticket: unknown, now: number): void {
    this.#sliceAt = Math.min(this.#sliceAt, now);
    this.#watch(now);
  }

  explain(): Explanation {
    return { boundBy: 'cpu', reason: 'The event loop is busy, so requests wait for its next turn.', evidence: {} };
  }

  #watch(now: number): void {
    if (this.#nextTurn !== undefined) return;
    [this.#lastMs, this.#earlierMs] = [0, 0];
    this.#beginTurn(now, performance.nodeTiming.idleTime);
  }

  /** An immediate that is not ref'd runs with each turn, but causes none. */
  #beginTurn(now: number, idleTime: number): void {
    [this.#turnAt, this.#idleAtTurn] = [now, idleTime];
    this.#nextTurn = setImmediate(this.#endTurn).unref();
  }

  readonly #endTurn = (): void => {
    const [now, { idleTime }] = [this.#lane.clock.now(), performance.nodeTiming];
    [this.#earlierMs, this.#lastMs] = [this.#lastMs, now - this.#turnAt - (idleTime - this.#idleAtTurn)];
    [this.#nextTurn, this.#sliceAt] = [undefined, Infinity];
    if (++this.#quietTurns < QUIET_TURNS) this.#beginTurn(now, idleTime);
    if (!this.#isRefusing) return;
    this.#isRefusing = false;
    this.#lane.wake();
  };
}
