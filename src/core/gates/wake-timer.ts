import { Timer } from '../../support/timer.ts';
import type { GateOwner } from './gate.ts';

/** Wakes a lane when a gate opens with time. Work waits on it, so it keeps the process alive. */
export class WakeTimer {
  readonly #lane: Pick<GateOwner, 'clock' | 'wake'>;
  /** Made when a task first waits, since there may be a gate for each of very many keys. */
  #timer: Timer | undefined = undefined;

  constructor(lane: Pick<GateOwner, 'clock' | 'wake'>) {
    this.#lane = lane;
  }

  get isSet(): boolean {
    return this.#timer?.isSet === true;
  }

  /** A wake that is set for sooner stands, since the gate is then asked again. */
  set(waitMs: number, now: number): void {
    this.#timer ??= new Timer(this.#lane.clock, () => this.#lane.wake());
    this.#timer.setBy(now + waitMs, now);
  }

  clear(): void {
    this.#timer?.clear();
  }
}
