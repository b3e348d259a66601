import type { Clock } from '../../support/clock.ts';
import { inNoContext } from '../../support/no-context.ts';
import { Timer } from '../../support/timer.ts';

/** Tasks start for this long without a turn of the event loop. */
export const SLICE_MS = 10;

interface Wakeable {
  wake(): void;
}

/** Handlers that never wait would keep timers and sockets from being served. This makes a lane let the loop turn. */
export class LoopYield {
  readonly #sliceMs: number;
  /** Proves that the loop has turned. It is due well before the slice ends, so a loop that turns never waits for it. */
  readonly #turn: Timer;
  /** Work waits on this one, so it keeps the process alive. */
  readonly #wait: Timer;
  /** The lane, or the lanes of its keys. */
  readonly #deferred = new Set<Wakeable>();
  #endsAt = -Infinity;

  constructor(clock: Clock, sliceMs: number) {
    const turned = (): void => inNoContext(() => this.#turned());
    this.#sliceMs = sliceMs;
    this.#turn = new Timer(clock, turned, true);
    this.#wait = new Timer(clock, turned);
  }

  /** Ask before each start. The first that is asked about begins a slice. */
  isDue(now: number): boolean {
    if (now <= this.#endsAt) return false;
    if (this.#turn.isSet) return true;
    this.#endsAt = now + this.#sliceMs;
    this.#turn.set(this.#sliceMs / 2);
    return false;
  }

  /** Wakes the lane once the loop has turned. */
  defer(lane: Wakeable): void {
    if (this.#deferred.has(lane)) return;
    this.#deferred.add(lane);
    // Set anew for each lane, since a test that removes its fake timers takes the last one with them.
    this.#wait.set(0);
  }

  isDeferred(lane: Wakeable): boolean {
    return this.#deferred.has(lane);
  }

  close(): void {
    this.#turn.clear();
  }

  #turned(): void {
    const deferred = [...this.#deferred];
    this.#deferred.clear();
    this.#turn.clear();
    this.#wait.clear();
    this.#endsAt = -Infinity;
    for (const lane of deferred) lane.wake();
  }
}
