import { createWorld } from '../support/world.ts';

export const MB = 2 ** 20;
const LIMIT = 256 * MB;

/** A world whose heap behaves like V8's: garbage piles up, and what is live is known only at collections. */
export function createHeapWorld(options = {}) {
  const heap = { live: 15 * MB, peak: 0, limit: LIMIT };
  const resident = { offHeap: 0, peak: 0, limit: 640 * MB };
  let [used, collectAt, collected, isFresh, mayForceAt] = [heap.live, 40 * MB, heap.live, false, 0];
  let [promoted, allocated] = [0, 0];
  const residentBytes = () => 40 * MB + used + resident.offHeap;

  function collect() {
    [used, collected, isFresh] = [heap.live, heap.live, true];
    collectAt = Math.min(2 * used + 20 * MB, (used + LIMIT) / 2);
    mayForceAt = world.clock.now() + 250;
  }

  function sampler({ refresh }) {
    if (refresh && world.clock.now() >= mayForceAt) collect();
    const reading = {
      cpu: 0.1,
      heap: collected / LIMIT,
      heapUsed: used / LIMIT,
      heapIsOld: !isFresh,
      heapPromoted: promoted / LIMIT,
      heapLimitBytes: LIMIT,
      memory: residentBytes() / resident.limit,
      offHeapAllocated: allocated / resident.limit,
      offHeapLive: resident.offHeap / resident.limit,
      memoryLimitBytes: resident.limit,
    };
    [isFresh, promoted, allocated] = [false, 0, 0];
    return reading;
  }

  const world = createWorld({ sampler, ...options });

  /** Holds `bytes` until `wait` resolves. */
  async function keep(bytes, wait, isOffHeap = false) {
    if (isOffHeap) {
      resident.offHeap += bytes;
      allocated += bytes;
    } else {
      heap.peak = Math.max(heap.peak, (heap.live += bytes));
      promoted += bytes;
      if ((used += bytes) >= collectAt) collect();
    }
    resident.peak = Math.max(resident.peak, residentBytes());
    await wait();
    if (isOffHeap) resident.offHeap -= bytes;
    else heap.live -= bytes;
  }

  /** A task of `ms` that holds `bytes` from `delayMs` on. */
  async function hold(bytes, delayMs = 30, ms = 300) {
    await world.clock.sleep(delayMs);
    await keep(bytes, () => world.clock.sleep(ms - delayMs));
  }

  return { ...world, heap, resident, keep, hold };
}
