import { BufferMeter } from '../../src/capacity/readings/buffer-meter.ts';
import { Rises } from '../../src/capacity/readings/rises.ts';
import { createWorld } from '../support/world.ts';

export const MB = 2 ** 20;
const LIMIT = 256 * MB;

/**
 * A world whose heap behaves like V8's: garbage piles up, and what is live is known only at collections.
 * Dead Buffers stay until a collection too, and are read through the real meter.
 */
export function createHeapWorld(options = {}) {
  const heap = { live: 15 * MB, peak: 0, limit: LIMIT };
  const resident = { buffers: 0, children: 0, peak: 0, limit: 640 * MB };
  let [used, collectAt, collected, isFresh, mayForceAt] = [heap.live, 40 * MB, heap.live, false, 0];
  let [promoted, childrenTook, deadBuffers, collectBuffersAt] = [0, 0, 0, 64 * MB];
  const [meter, rises] = [new BufferMeter(), new Rises()];
  let sinceNote = 0;
  const residentBytes = () => 40 * MB + used + resident.buffers + deadBuffers + resident.children;

  function collect() {
    [used, collected, isFresh] = [heap.live, heap.live, true];
    collectAt = Math.min(2 * used + 20 * MB, (used + LIMIT) / 2);
    [deadBuffers, collectBuffersAt] = [0, resident.buffers + 64 * MB];
    mayForceAt = world.clock.now() + 250;
  }

  function sampler({ refresh }) {
    if (refresh && world.clock.now() >= mayForceAt) collect();
    sampler.note();
    meter.rises.add(childrenTook);
    const [offHeap, { all, atOnce }] = [meter.rises.take(), rises.take()];
    const reading = {
      cpu: 0.1,
      heap: collected / LIMIT,
      heapUsed: used / LIMIT,
      heapIsOld: !isFresh,
      heapPromoted: promoted / LIMIT,
      heapAllocated: all / LIMIT,
      heapAtOnce: atOnce / LIMIT,
      heapLimitBytes: LIMIT,
      memory: residentBytes() / resident.limit,
      offHeapAllocated: offHeap.all / resident.limit,
      offHeapAtOnce: offHeap.atOnce / resident.limit,
      offHeapLive: (meter.live + resident.children) / resident.limit,
      memoryLimitBytes: resident.limit,
    };
    [isFresh, promoted, childrenTook] = [false, 0, 0];
    return reading;
  }

  sampler.note = () => {
    meter.note(resident.buffers + deadBuffers);
    rises.add(sinceNote);
    sinceNote = 0;
  };

  const world = createWorld({ sampler, ...options });

  /** Holds `bytes` until `wait` resolves. */
  async function keep(bytes, wait, place = 'heap') {
    if (place === 'child') {
      resident.children += bytes;
      childrenTook += bytes;
    } else if (place === 'buffer') {
      if (resident.buffers + deadBuffers >= collectBuffersAt) collect();
      resident.buffers += bytes;
    } else {
      heap.peak = Math.max(heap.peak, (heap.live += bytes));
      promoted += bytes;
      sinceNote += bytes;
      if ((used += bytes) >= collectAt) collect();
    }
    resident.peak = Math.max(resident.peak, residentBytes());
    await wait();
    if (place === 'child') resident.children -= bytes;
    else if (place === 'heap') heap.live -= bytes;
    else [resident.buffers, deadBuffers] = [resident.buffers - bytes, deadBuffers + bytes];
  }

  /** A task of `ms` that holds `bytes` from `delayMs` on. */
  async function hold(bytes, delayMs = 30, ms = 300) {
    await world.clock.sleep(delayMs);
    await keep(bytes, () => world.clock.sleep(ms - delayMs));
  }

  return { ...world, heap, resident, keep, hold };
}
