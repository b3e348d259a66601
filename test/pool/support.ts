import { createController, createLimiter } from '../../src/index.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

/** A pool that queues its callers, through the interface for custom pools. */
export class FakePool {
  inUse = 0;
  peak = 0;
  waited = 0;
  #waiters = [];

  constructor(size) {
    this.size = size;
  }

  usage() {
    return { inUse: this.inUse, waiters: this.#waiters.length };
  }

  async acquire() {
    if (this.inUse < this.size) {
      this.peak = Math.max(this.peak, ++this.inUse);
      return;
    }
    this.waited++;
    await new Promise((resolve) => this.#waiters.push(resolve));
  }

  release() {
    if (this.#waiters.length > 0) this.#waiters.shift()();
    else this.inUse--;
  }
}

/** A controller on a virtual clock, with what it has said. */
export function setUp(create = createController) {
  const clock = new VirtualClock();
  const controller = create({ clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const said = [];
  controller.on('warning', (warning) => said.push(warning));
  controller.on('notice', (notice) => said.push(notice));

  return {
    clock,
    controller,
    said: (code) => said.filter((notice) => notice.code === code),
    limiter: (options) => createLimiter({ controller, ...options }),
    /** Takes connections one after another, and holds them all to the end. */
    hold: async (pool, connections, ms = 10) => {
      for (let taken = 0; taken < connections; taken++) {
        await pool.acquire();
        await clock.sleep(ms);
      }
      for (let taken = 0; taken < connections; taken++) pool.release();
    },
  };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  throw new Error('Nothing was thrown.');
}
