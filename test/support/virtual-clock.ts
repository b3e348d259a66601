/** Lets every pending promise reaction run. */
export const settle = () => new Promise((resolve) => setImmediate(resolve));

// A tick queued from a microtask runs only once the microtask queue is empty.
const drainMicrotasks = () => new Promise((resolve) => process.nextTick(resolve));

/** A clock for `createController` that moves only when told. */
export class VirtualClock {
  time = 0;
  epoch = 1.8e12;
  /** Latest first, so that the next one pops off the end. */
  #timers = [];

  now = () => this.time;
  wall = () => this.epoch + this.time;

  after = (ms, action, background = false) => {
    const timer = { at: this.time + Math.max(0, ms), action, background };
    let [low, high] = [0, this.#timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#timers[middle].at > timer.at) low = middle + 1;
      else high = middle;
    }
    this.#timers.splice(low, 0, timer);
    return () => {
      timer.action = undefined;
    };
  };

  sleep = (ms) => new Promise((resolve) => this.after(ms, resolve));

  get pending() {
    return this.#timers.filter(({ action }) => action).length;
  }

  /** Timers that would keep a real process alive. */
  get keepingAlive() {
    return this.#timers.filter(({ action, background }) => action && !background).length;
  }

  async advance(ms) {
    const end = this.time + ms;
    await settle();
    while (this.#timers.length > 0 && this.#timers.at(-1).at <= end) {
      const { at, action } = this.#timers.pop();
      if (!action) continue;
      this.time = Math.max(this.time, at);
      action();
      await drainMicrotasks();
    }
    this.time = Math.max(this.time, end);
  }
}
