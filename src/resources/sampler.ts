import { availableParallelism, totalmem } from 'node:os';
import { performance } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import { resourceLimits } from 'node:worker_threads';
import type { Reading } from '../control/reading.ts';
import { readContainerLimits } from './cgroup.ts';
import { CpuMeter, type CpuTimes } from './cpu-meter.ts';
import { oldSpaceLimit } from './heap-limit.ts';
import { LiveHeap } from './live-heap.ts';

/** Reads the process, many times a second while tasks run. */
export interface Sampler {
  /** `refresh` is true while the heap figure holds work back, so that a fresh one is worth some cost. */
  (request: { readonly refresh: boolean }): Reading;
  /** No reading will be asked for until work resumes. */
  rest?(): void;
}

function cpuTimes(): CpuTimes {
  const { user, system } = process.cpuUsage();
  const now = performance.now();
  // Idle time is used because active time reads 0 until the loop's first turn.
  return { now, loopActiveMs: now - performance.eventLoopUtilization().idle, cpuMs: (user + system) / 1000 };
}

interface Instruments {
  readonly cpu: CpuMeter;
  readonly heap: LiveHeap;
  readonly heapLimit: number;
  readonly memoryLimit: number;
}

function openInstruments(memoryLimitBytes: number | undefined): Instruments {
  const container = readContainerLimits();
  const heapLimit = oldSpaceLimit({
    heapSizeLimit: getHeapStatistics().heap_size_limit,
    flags: [process.env.NODE_OPTIONS, ...process.execArgv].join(' '),
    workerOldMb: resourceLimits.maxOldGenerationSizeMb,
    v8Major: Number.parseInt(process.versions.v8, 10),
  });
  return {
    cpu: new CpuMeter(Math.min(container.cores, availableParallelism()), cpuTimes()),
    heap: new LiveHeap(heapLimit),
    heapLimit,
    memoryLimit: memoryLimitBytes ?? Math.min(container.memoryBytes, totalmem()),
  };
}

/** The sampler of a real process. It touches nothing until its first reading. */
export function createSampler(memoryLimitBytes?: number): Sampler {
  let instruments: Instruments | undefined;

  const sampler: Sampler = ({ refresh }) => {
    const { cpu, heap, heapLimit, memoryLimit } = (instruments ??= openInstruments(memoryLimitBytes));
    cpu.update(cpuTimes());
    const { live, used, fresh } = heap.read(refresh);
    return {
      cpu: Math.min(1, Math.max(0, cpu.loop, cpu.process)),
      processCpu: Math.min(1, cpu.process),
      heap: live / heapLimit,
      heapUsed: used / heapLimit,
      heapIsOld: !fresh,
      memory: process.memoryUsage.rss() / memoryLimit,
    };
  };
  sampler.rest = () => instruments?.heap.rest();
  return sampler;
}
