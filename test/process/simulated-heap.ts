import { StepTally } from '../../src/capacity/step-tally.ts';
import { createWorld } from '../support/world.ts';

export const MB = 2 ** 20;
const LIMIT = 256 * MB;

/** A world whose heap behaves like V8's: garbage piles up, and what is live is known only at collections. */
export function createHeapWorld(options = {}) {
  const heap = { live: 15 * MB, peak: 0, limit: LIMIT };
  let [used, collectAt, collected, isFresh, mayForceAt] = [heap.live, 40 * MB, heap.live, false, 0];

  const steps = new StepTally();
  let isWeighing = false;
  let promoted = 0;

  function collect() {
    [used, collected, isFresh] = [heap.live, heap.live, true];
    collectAt = Math.min(2 * used + 20 * MB, (used + LIMIT) / 2);
    mayForceAt = world.clock.now() + 250;
  }

  function sampler({ refresh, weigh }) {
    isWeighing = weigh;
    if (refresh && world.clock.now() >= mayForceAt) collect();
    const reading = { cpu: 0.1, heap: collected / LIMIT, heapUsed: used / LIMIT, heapIsOld: !isFresh };
    const heapPromoted = promoted / LIMIT;
    [isFresh, promoted] = [false, 0];
    return { ...reading, heapPromoted, heapUnevenness: steps.unevenness, heapLimitBytes: LIMIT };
  }
  sampler.taskStarts = () => isWeighing && steps.addTask();

  const world = createWorld({ sampler, ...options });

  /** A task of `ms` that holds `bytes` from `delayMs` on. */
  async function hold(bytes, delayMs = 30, ms = 300) {
    await world.clock.sleep(delayMs);
    heap.peak = Math.max(heap.peak, (heap.live += bytes));
    promoted += bytes;
    if (isWeighing) steps.addStep(bytes / LIMIT);
    if ((used += bytes) >= collectAt) collect();
    await world.clock.sleep(ms - delayMs);
    heap.live -= bytes;
  }

  return { ...world, heap, hold };
}
