import type { GateOwner } from './gate.ts';

/** Wakes a lane when a gate opens with time. Work waits on it, so it keeps the process alive. */
export class WakeTimer {
  readonly #lane: GateOwner;
  #at = Number.NaN;
  #cancel: (() => void) | undefined = undefined;

  constructor(lane: GateOwner) {
    this.#lane = lane;
  }

  get isSet(): boolean {
    return this.#cancel !== undefined;
  }

  /** A wake that is set for sooner stands, since the gate is then asked again. */
  set(waitMs: number, now: number): void {
    if (this.#cancel !== undefined && this.#at <= now + waitMs) return;
    this.clear();
    this.#at = now + waitMs;
    this.#cancel = this.#lane.clock.after(waitMs, () => {
      this.#cancel = undefined;
      this.#lane.wake();
    });
  }

  clear(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }
}
