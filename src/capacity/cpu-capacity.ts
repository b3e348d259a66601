import type { CapacitySettings } from './capacity-settings.ts';
import type { Reading } from './readings/reading.ts';

/** Under this part of the target is "far below" it. */
export const FAR = 0.75;
/** Far below the target, capacity keeps this much ahead of use, so that a law which doubles never waits for it. */
const LEAD = 2;

export interface Usage {
  readonly now: number;
  /** Slots in use now. */
  readonly busy: number;
  /** The most in use since the last look. */
  readonly peak: number;
  /** How late this look's timer fired. */
  readonly loopDelayMs: number;
}

/** The slots that the CPU allows: quick to follow demand when there is room, and in small steps near the target. */
export class CpuCapacity {
  slots: number;
  /** The slots that the busy lanes would use if each stayed at its `concurrency`. */
  given = 0;
  readonly #settings: CapacitySettings;
  #tickAt: number | undefined = undefined;
  /** What was allowed before idleness took it away; it comes back as fast as it is used. */
  #granted = 0;
  #cutStands = false;
  #looks = 0;
  #pressedLooks = 0;
  #delayMs = 0;
  #peak = 0;

  constructor(settings: CapacitySettings) {
    this.#settings = settings;
    this.slots = settings.minCapacity;
  }

  allow(slots: number): void {
    if (!this.#cutStands) this.#set(Math.max(this.slots, slots));
  }

  look(reading: Reading, { now, busy, peak, loopDelayMs }: Usage): void {
    const { cpuTarget, tickMs, growth, shrink, maxLoopDelayMs } = this.#settings;
    const pressure = (cpuTarget + 1) / 2;
    this.#tickAt ??= now + tickMs;
    this.#peak = Math.max(this.#peak, peak);
    this.#looks++;
    this.#delayMs = Math.max(this.#delayMs, loopDelayMs);
    if (reading.cpu >= pressure) this.#pressedLooks++;
    if (reading.cpu < FAR * cpuTarget) this.#cutStands = false;
    // What fills the CPU may not be the tasks. So the user's own numbers are cut only if the event loop suffers.
    const isOnTime = reading.processCpu !== undefined && this.#delayMs <= maxLoopDelayMs;
    const least = isOnTime ? this.given : 0;
    const room = reading.cpu < FAR * cpuTarget ? Infinity : Math.max(this.#granted, this.#cutStands ? 0 : least);
    this.#set(Math.max(this.slots, Math.min(room, LEAD * peak)));
    if (now < this.#tickAt) return;

    // A loop that is busy because work flows needs its slots to overlap I/O; fewer would only cost throughput.
    const flowing = isOnTime && (reading.processCpu < pressure || this.#peak <= least);
    const sustained = reading.cpu >= pressure && this.#pressedLooks > this.#looks / 2;
    if (sustained && !flowing) {
      // Cuts from what is really in use, and only once the last cut has taken effect.
      if (busy <= this.slots) this.#set(Math.max(least, Math.floor(Math.min(this.slots, this.#peak) * (1 - shrink))));
      this.#granted = this.slots;
      this.#cutStands = !isOnTime;
    } else if (LEAD * this.#peak < this.slots) {
      this.#set(Math.max(LEAD * this.#peak, Math.floor(this.slots * (1 - shrink))));
    } else if (reading.cpu < cpuTarget && this.#peak * (1 + growth) > this.slots) {
      this.#set(Math.min(Math.ceil(this.slots * (1 + growth)), LEAD * this.#peak));
    }
    this.#tickAt = now + tickMs;
    [this.#looks, this.#pressedLooks, this.#delayMs, this.#peak] = [0, 0, 0, 0];
  }

  #set(slots: number): void {
    this.slots = Math.min(this.#settings.maxCapacity, Math.max(this.#settings.minCapacity, slots));
    this.#granted = Math.max(this.#granted, this.slots);
  }
}
