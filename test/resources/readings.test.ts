import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { readContainerLimits } from '../../src/resources/cgroup.ts';
import { CpuMeter } from '../../src/resources/cpu-meter.ts';
import { oldSpaceLimit } from '../../src/resources/heap-limit.ts';
import { LiveHeap } from '../../src/resources/live-heap.ts';

const MB = 2 ** 20;

test.each([
  ['v2-container', 0.25, 512 * MB],
  ['v2-nested', 1.5, 1024 * MB],
  ['v1-container', 0.5, 256 * MB],
  ['v1-unlimited', Infinity, Infinity],
  ['no-such-system', Infinity, Infinity],
])('cgroup limits of %s', (name, cores, memoryBytes) => {
  expect(readContainerLimits(fileURLToPath(new URL(`fixtures/${name}`, import.meta.url)))).toEqual({
    cores,
    memoryBytes,
  });
});

test.each([
  [304, '--max-old-space-size=256', 256],
  [112, '--max-old-space-size=512 --max_old_space_size=64', 64],
  [448, '--max-semi-space-size=64', 256],
  [4144, '', 4096],
])('a heap_size_limit of %i MB with "%s" dies at %i MB', (limitMb, flags, oldMb) => {
  expect(oldSpaceLimit({ heapSizeLimit: limitMb * MB, flags, v8Major: 11 })).toBe(oldMb * MB);
});

test('CPU is smoothed, and measured against a fractional quota', () => {
  const meter = new CpuMeter(0.25, { now: 0, loopActiveMs: 0, cpuMs: 0 });
  meter.update({ now: 25, loopActiveMs: 25, cpuMs: 5 });
  expect(meter.loop).toBeLessThan(0.05);
  meter.update({ now: 10_000, loopActiveMs: 1000, cpuMs: 2000 });
  expect(meter.loop).toBeCloseTo(0.1);
  expect(meter.process).toBeCloseTo(0.8);
});

test('a stuck-high heap figure is refreshed by force, but not at every reading', () => {
  const heap = new LiveHeap(1);
  const held = [Array.from({ length: 5e6 }, () => 0.5)];
  const before = heap.read(false).live;
  held.pop();
  const after = heap.read(true);
  expect(after.fresh).toBe(true);
  expect(before - after.live).toBeGreaterThan(30 * MB);
  expect(globalThis.gc).toBeUndefined();
  heap.rest();
});
