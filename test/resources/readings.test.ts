import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { promiseHooks } from 'node:v8';
import { expect, test, vi } from 'vitest';
import { readContainer } from '../../src/capacity/readings/cgroup.ts';
import { CpuMeter } from '../../src/capacity/readings/cpu-meter.ts';
import { oldSpaceLimit } from '../../src/capacity/readings/heap-limit.ts';
import { LiveHeap } from '../../src/capacity/readings/live-heap.ts';
import { ProcessTree } from '../../src/capacity/readings/process-tree.ts';
import { createSampler } from '../../src/capacity/readings/sampler.ts';
import { StepMeter } from '../../src/capacity/readings/step-meter.ts';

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
  const sampler = createSampler(1000 * MB);
  const [before, alone] = [tree.read(), sampler({ refresh: false })];
  const program = `process.title = 'a) 1 (b'; const held = Buffer.alloc(${100 * MB}, 1);
    while (process.cpuUsage().user < 200_000); console.log(); process.stdin.on('data', () => held)`;
  const child = spawn('sh', ['-c', '"$0" -e "$1"; true', process.execPath, program]);
  await once(child.stdout, 'data');
  const during = tree.read();
  const { memory } = createSampler(1000 * MB)({ refresh: false });
  child.stdin.end();
  await once(child, 'exit');
  const after = tree.read();
  expect(during.residentBytes - before.residentBytes).toBeGreaterThan(100 * MB);
  expect(memory - alone.memory).toBeGreaterThan(0.1);
  expect(during.cpuMs).toBeGreaterThanOrEqual(180);
  expect(during.residentBytes - after.residentBytes).toBeGreaterThan(100 * MB);
  expect(after.cpuMs).toBeGreaterThanOrEqual(during.cpuMs);
});

test('one task of 16 MB is told from sixteen of 1 MB that allocate together', async () => {
  const deviationMb = async (megabytesOf) => {
    const meter = new StepMeter(MB, MB);
    meter.run();
    const task = async (_, index) => {
      meter.taskStarts();
      await new Promise(setImmediate);
      return Buffer.alloc(megabytesOf(index) * MB);
    };
    await Promise.all(Array.from({ length: 16 }, task));
    meter.stop();
    return Math.sqrt(meter.resident.unevenness.variance);
  };
  expect(await deviationMb((index) => (index === 3 ? 16 : 0))).toBeGreaterThan(2);
  expect(await deviationMb(() => 1)).toBeLessThan(1);
});

test('the promise hook comes off by itself, though no further reading comes', async ({ onTestFinished }) => {
  const { onAfter } = promiseHooks;
  let calls = 0;
  const spy = vi.spyOn(promiseHooks, 'onAfter').mockImplementation((hook) => onAfter(() => (calls++, hook())));
  onTestFinished(() => spy.mockRestore());
  const meter = new StepMeter(MB, MB);
  for (const expected of [1000, 2000]) {
    meter.run();
    for (let step = 0; step < 5000; step++) await Promise.resolve();
    expect(calls).toBe(expected);
  }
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
