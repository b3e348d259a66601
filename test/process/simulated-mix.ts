import { runMix } from '../../bench/process/mixed.ts';
import { dialledLaw } from '../support/world.ts';
import { createHeapWorld, MB } from './simulated-heap.ts';

/** A Node process with nothing in it. */
const CHILD_BYTES = 42 * MB;

/** Runs a mix with laws that want everything at once. `fullest` is the part of the tighter limit that it reached. */
export async function simulateMix(mix, options = { mode: 'enforce', law: dialledLaw({ limit: 1000 }) }) {
  const { clock, limiter, heap, resident, keep } = createHeapWorld();
  const done = runMix(mix, {
    sleep: clock.sleep,
    hold: (place, bytes, wait) => keep(place === 'child' ? bytes + CHILD_BYTES : bytes, wait, place),
    open: (concurrency) => limiter({ concurrency, ...options }),
  });
  await clock.advance(mix.lastsMs);
  return { done: await done, fullest: Math.max(heap.peak / heap.limit, resident.peak / resident.limit) };
}
