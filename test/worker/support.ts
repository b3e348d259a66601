import { linkPool } from '../../src/integrations/pool/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createWorld } from '../support/world.ts';

export { never } from '../support/world.ts';

/** A queue in memory that honours `waitMs`, answers after `latencyMs` and records what it is asked. */
export class FakeQueue {
  jobs = [];
  polls = [];
  reports = [];
  /** Claimed and not yet reported. */
  out = 0;
  mostOut = 0;
  serial = 0;
  #waiters = new Set();

  constructor(clock, latencyMs = 0) {
    this.clock = clock;
    this.latencyMs = latencyMs;
  }

  add(count = 1) {
    for (let index = 0; index < count; index++) this.jobs.push({ id: this.serial++, at: this.clock.now() });
    for (const wake of [...this.#waiters].slice(0, count)) wake();
    return this;
  }

  get longPolls() {
    return this.#waiters.size;
  }

  async poll({ count, waitMs }) {
    this.polls.push({ count, waitMs, at: this.clock.now() });
    if (this.latencyMs > 0) await this.clock.sleep(this.latencyMs);
    if (this.jobs.length === 0 && waitMs > 0) await this.#wait(waitMs);
    const batch = this.jobs.splice(0, count);
    this.out += batch.length;
    this.mostOut = Math.max(this.mostOut, this.out);
    return batch;
  }

  async report(job, result) {
    this.out--;
    this.reports.push({ job, result });
  }

  #wait(ms) {
    return new Promise((resolve) => {
      const wake = () => {
        this.#waiters.delete(wake);
        cancel();
        resolve();
      };
      const cancel = this.clock.after(ms, wake, true);
      this.#waiters.add(wake);
    });
  }
}

export function setUp(controllerOptions = {}) {
  const world = createWorld(controllerOptions);
  const { clock, controller, warnings } = world;
  return {
    ...world,
    codes: () => warnings.map(({ code }) => code),
    queue: (members = {}, latencyMs = 0) => Object.assign(new FakeQueue(clock, latencyMs), members),
    start: (source, options = {}) => createWorker({ controller, source, handler: () => clock.sleep(100), ...options }),
    /** Moves the clock until a promise settles. */
    finish: async (promise) => {
      let done = false;
      void promise.finally(() => (done = true));
      for (let step = 0; step < 10_000 && !done; step++) await clock.advance(100);
      return promise;
    },
  };
}

/** A law that holds whatever limit the test sets. */
export function steerable(limit) {
  const state = { limit, samples: [] };
  const advise = () => ({ limit: state.limit, reason: 'set by the test' });
  return Object.assign(state, {
    law: () => ({ record: (sample) => (state.samples.push({ ...sample }), advise()), pulse: advise }),
  });
}

export const gaps = (times) => times.slice(1).map((time, index) => time - times[index]);

export const poolOf = (max) =>
  linkPool({ options: { max }, totalCount: 0, idleCount: 0, waitingCount: 0, on() {} }, { safetyMargin: 0 });
