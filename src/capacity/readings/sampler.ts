import { availableParallelism, totalmem } from 'node:os';
import { performance } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import { resourceLimits } from 'node:worker_threads';
import type { Reading } from './reading.ts';
import { readContainer } from './cgroup.ts';
import { CpuMeter, type CpuTimes } from './cpu-meter.ts';
import { oldSpaceLimit } from './heap-limit.ts';
import { LiveHeap } from './live-heap.ts';
import { ProcessTree, type TreeUsage } from './process-tree.ts';
import { StepMeter } from './step-meter.ts';

export interface SampleRequest {
  /** True while the heap figure holds work back, so that a fresh one is worth some cost. */
  readonly refresh: boolean;
  /** True while a lane runs enough slow tasks for their unevenness to matter. */
  readonly weigh?: boolean;
}

/** Reads the process, many times a second while tasks run. */
export interface Sampler {
  (request: SampleRequest): Reading;
  /** A handler of an `enforce` lane is about to start. */
  taskStarts?(): void;
  /** No reading will be asked for until work resumes. */
  rest?(): void;
}

/** Reading the process tree takes at most this part of the time. */
const TREE_DUTY = 0.01;
/** Tasks are weighed only once the heap, or Buffers, have been seen to fill this part of their limit. */
const WEIGHED_FROM = 0.1;
/** V8 collects once Buffers have grown by this much, so any more than this are taken to be live. */
const BUFFER_GARBAGE_BYTES = 64 * 2 ** 20;

function cpuTimes(children: TreeUsage): CpuTimes {
  const { user, system } = process.cpuUsage();
  const now = performance.now();
  // Idle time is used because active time reads 0 until the loop's first turn.
  const loopActiveMs = now - performance.eventLoopUtilization().idle;
  return { now, loopActiveMs, cpuMs: (user + system) / 1000 + children.cpuMs };
}

/** A machine may run thousands of processes, so a reading stands for as long as it was costly. */
function watchChildren(): () => TreeUsage {
  const tree = new ProcessTree(process.pid);
  let [usage, dueAt, leastMs] = [tree.read(), 0, Infinity];
  return () => {
    const now = performance.now();
    if (now < dueAt) return usage;
    usage = tree.read();
    // One slow reading was probably only interrupted, so the cost that is believed can no more than double.
    leastMs = Math.min(2 * leastMs, performance.now() - now);
    dueAt = now + leastMs / TREE_DUTY;
    return usage;
  };
}

interface Instruments {
  readonly cpu: CpuMeter;
  readonly heap: LiveHeap;
  readonly steps: StepMeter;
  readonly children: () => TreeUsage;
  /** 0 unless the limit is the container's, and its use can be read. */
  readonly workingSetBytes: () => number;
  readonly heapLimitBytes: number;
  readonly memoryLimitBytes: number;
}

function openInstruments(givenLimitBytes: number | undefined): Instruments {
  const container = readContainer();
  const heapLimitBytes = oldSpaceLimit({
    heapSizeLimit: getHeapStatistics().heap_size_limit,
    flags: [process.env.NODE_OPTIONS, ...process.execArgv].join(' '),
    workerOldMb: resourceLimits.maxOldGenerationSizeMb,
    v8Major: Number.parseInt(process.versions.v8, 10),
    availableBytes: Math.min(process.constrainedMemory() || Infinity, totalmem()),
  });
  const memoryLimitBytes = givenLimitBytes ?? Math.min(container.memoryBytes, totalmem());
  const children = watchChildren();
  const isContained = givenLimitBytes === undefined && container.memoryBytes < totalmem();
  return {
    cpu: new CpuMeter(Math.min(container.cores, availableParallelism()), cpuTimes(children())),
    heap: new LiveHeap(heapLimitBytes),
    steps: new StepMeter(heapLimitBytes, memoryLimitBytes),
    children,
    workingSetBytes: () => (isContained ? container.workingSetBytes() : 0),
    heapLimitBytes,
    memoryLimitBytes,
  };
}

/** The sampler of a real process and its children. It touches nothing until its first reading. */
export function createSampler(givenLimitBytes?: number): Sampler {
  let instruments: Instruments | undefined;
  let isWorthWeighing = false;

  const sampler: Sampler = ({ refresh, weigh }) => {
    instruments ??= openInstruments(givenLimitBytes);
    const { cpu, heap, steps, heapLimitBytes, memoryLimitBytes } = instruments;
    const children = instruments.children();
    cpu.update(cpuTimes(children));
    const { live, used, fresh, promoted } = heap.read(refresh);
    const buffers = getHeapStatistics().external_memory;
    isWorthWeighing ||= Math.max(live / heapLimitBytes, buffers / memoryLimitBytes) >= WEIGHED_FROM;
    if (weigh && isWorthWeighing) steps.run();
    else steps.stop();
    const residentBytes = instruments.workingSetBytes() || process.memoryUsage.rss() + children.residentBytes;
    return {
      cpu: Math.min(1, Math.max(0, cpu.loop, cpu.process)),
      processCpu: Math.min(1, cpu.process),
      heap: live / heapLimitBytes,
      heapUsed: used / heapLimitBytes,
      heapIsOld: !fresh,
      heapPromoted: promoted / heapLimitBytes,
      memory: residentBytes / memoryLimitBytes,
      buffersAllocated: steps.takeBufferBytes() / memoryLimitBytes,
      buffersLive: Math.max(0, buffers - BUFFER_GARBAGE_BYTES) / memoryLimitBytes,
      heapUnevenness: steps.heap.unevenness,
      memoryUnevenness: steps.resident.unevenness,
      heapLimitBytes,
      memoryLimitBytes,
    };
  };
  sampler.taskStarts = () => instruments?.steps.taskStarts();
  sampler.rest = () => {
    instruments?.heap.rest();
    instruments?.steps.stop();
  };
  return sampler;
}
