import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { performance } from 'node:perf_hooks';
import { fileURLToPath } from 'node:url';
import { getHeapStatistics } from 'node:v8';
import { expect, test, vi } from 'vitest';
import { BufferMeter } from '../../src/capacity/readings/buffer-meter.ts';
import { readContainer } from '../../src/capacity/readings/cgroup.ts';
import { CpuMeter } from '../../src/capacity/readings/cpu-meter.ts';
import { oldSpaceLimit } from '../../src/capacity/readings/heap-limit.ts';
import { LiveHeap } from '../../src/capacity/readings/live-heap.ts';
import { ProcessTree } from '../../src/capacity/readings/process-tree.ts';
import { ProcessReader } from '../../src/capacity/readings/sampler.ts';

const MB = 2 ** 20;
const container = (name) => readContainer(fileURLToPath(new URL(`fixtures/${name}`, import.meta.url)));

test.each([
  ['v2-container', 0.25, 512 * MB],
  ['v2-nested', 1.5, 1024 * MB],
  ['v1-container', 0.5, 256 * MB],
  ['v2-high', Infinity, 400 * MB],
  ['v1-hidden-parent', Infinity, 300 * MB],
  ['v1-unlimited', Infinity, Infinity],
  ['no-such-system', Infinity, Infinity],
])('cgroup limits of %s', (name, cores, memoryBytes) => {
  expect(container(name)).toMatchObject({ cores, memoryBytes });
});

test.each([
  ['v2-high', 100 * MB],
  ['v1-hidden-parent', 125 * MB],
  ['v2-container', 0],
])('the working set of %s leaves out file cache', (name, bytes) => {
  expect(container(name).workingSetBytes()).toBe(bytes);
});

test.each(['--max-old-space-size-percentage=1.5', '--max-old-space-size-percentage 1.5 --max-old-space-size=1000'])(
  'Node 24 with "%s" dies at that part of the available memory',
  (flags) => {
    expect(oldSpaceLimit({ heapSizeLimit: 553 * MB, flags, v8Major: 13, availableBytes: 24_102 * MB })).toBe(361 * MB);
  },
);

test.runIf(process.platform === 'linux')("a grandchild's memory and CPU count, and its CPU outlasts it", async () => {
  const tree = new ProcessTree(process.pid);
  const read = () => new ProcessReader().read(false, 1000 * MB);
  const [before, alone] = [tree.read(), read()];
  const program = `process.title = 'a) 1 (b'; const held = Buffer.alloc(${100 * MB}, 1);
    while (process.cpuUsage().user < 200_000); console.log(); process.stdin.on('data', () => held)`;
  const child = spawn('sh', ['-c', '"$0" -e "$1"; true', process.execPath, program]);
  await once(child.stdout, 'data');
  const during = tree.read();
  const { memory } = read();
  child.stdin.end();
  await once(child, 'exit');
  const after = tree.read();
  expect(during.residentBytes - before.residentBytes).toBeGreaterThan(100 * MB);
  expect(memory - alone.memory).toBeGreaterThan(0.1);
  expect(after.takenBytes - before.takenBytes).toBeGreaterThan(100 * MB);
  expect(during.cpuMs).toBeGreaterThanOrEqual(180);
  expect(during.residentBytes - after.residentBytes).toBeGreaterThan(100 * MB);
  expect(after.cpuMs).toBeGreaterThanOrEqual(during.cpuMs);
});

test('a container that is resized is read again', ({ onTestFinished }) => {
  const root = mkdtempSync(`${tmpdir()}/flyball-cgroup-`);
  const now = vi.spyOn(performance, 'now').mockReturnValue(1000);
  onTestFinished(() => (now.mockRestore(), rmSync(root, { recursive: true })));
  cpSync(new URL('fixtures/v2-container', import.meta.url), root, { recursive: true });
  const reader = new ProcessReader(root);
  const limitAt = (ms) => (now.mockReturnValue(ms), reader.read(false).memoryLimitBytes);
  expect(limitAt(1000)).toBe(512 * MB);
  writeFileSync(`${root}/sys/fs/cgroup/memory.max`, String(300 * MB));
  expect([limitAt(1100), limitAt(3100)]).toEqual([512 * MB, 300 * MB]);
});

test('Buffers that a collection hid are taken to have been allocated as before', () => {
  const meter = new BufferMeter();
  expect([10, 15, 21, 8, 8, 2].map((bytes) => (meter.note(bytes), meter.rises.take().all))).toEqual([0, 5, 6, 6, 0, 0]);
  expect(meter.live).toBe(1);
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
  const meter = new CpuMeter();
  meter.update({ now: 0, loopActiveMs: 0, cpuMs: 0 }, 0.25);
  meter.update({ now: 25, loopActiveMs: 25, cpuMs: 5 }, 0.25);
  expect(meter.loop).toBeLessThan(0.05);
  meter.update({ now: 10_000, loopActiveMs: 1000, cpuMs: 2000 }, 0.25);
  expect(meter.loop).toBeCloseTo(0.1);
  expect(meter.process).toBeCloseTo(0.8);
});

test('a stuck-high heap figure is refreshed by force, but not at every reading', () => {
  const heap = new LiveHeap(1);
  const held = [Array.from({ length: 5e6 }, () => 0.5)];
  const before = heap.read(false).heap;
  held.pop();
  const after = heap.read(true);
  expect(after.heapIsOld).toBe(false);
  expect(before - after.heap).toBeGreaterThan(30 * MB);
  expect(globalThis.gc).toBeUndefined();
});

const collectGarbage = () => new LiveHeap(1).read(true);

test('what collections hide between two notes is taken to be the usual rise', () => {
  const held = [Array.from({ length: 5e6 }, () => 0.5)];
  const heap = new LiveHeap(MB);
  heap.read(true);
  held.pop();
  collectGarbage();
  const { used_heap_size: start } = getHeapStatistics();
  // Rises of 4 MB and of nothing take turns, and the young generation is emptied in every fourth large one.
  for (let step = 1; step <= 800; step++) heap.note(start + 4 * MB * (Math.floor(step / 2) % 4));
  expect(heap.read(false).heapPromoted / (400 * 4)).toBeCloseTo(1, 1);
});

test('a major collection that frees next to nothing still confirms the heap figure', async () => {
  const heap = new LiveHeap(1);
  heap.read(true);
  const held = Array.from({ length: 5e6 }, () => 0.5);
  collectGarbage();
  await vi.waitFor(() => expect(heap.read(false).heap).toBeGreaterThan(getHeapStatistics().used_heap_size - 20 * MB));
  expect(held).toHaveLength(5e6);
});
