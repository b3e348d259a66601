import { availableParallelism, totalmem } from 'node:os';
import { performance } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import { resourceLimits } from 'node:worker_threads';
import { clamp } from '../../support/numbers.ts';
import { BufferMeter } from './buffer-meter.ts';
import { type Container, readContainer } from './cgroup.ts';
import { CpuMeter } from './cpu-meter.ts';
import { readFreeMemory } from './free-memory.ts';
import { oldSpaceLimit } from './heap-limit.ts';
import { LiveHeap } from './live-heap.ts';
import { ProcessTree, type TreeUsage } from './process-tree.ts';
import type { Reading, Sampler } from './reading.ts';
import { ResidentMemory } from './resident.ts';

/** Reading the process tree takes at most this part of the time. */
const TREE_DUTY = 0.02;
/** A container may be resized while it runs. */
const CONTAINER_MS = 2000;

const { bun, deno } = process.versions;

/** What this runtime cannot read, if anything. Bun's heap has no limit of its own, and to read it is to walk it. */
export const MISSING_READINGS = [
  bun && 'Bun gives no event-loop utilisation or heap limit, so only CPU time and resident memory are read.',
  deno && 'Deno gives no event-loop utilisation, so only CPU time is read of the CPU.',
  !readFreeMemory && "This runtime does not give the machine's free memory, so that of child processes is not seen.",
]
  .filter(Boolean)
  .join(' ');

/** A reading that stands for as long as `standsMs` says, given what it cost. */
function cached<Value>(read: () => Value, standsMs: (costMs: number) => number): () => Value {
  let [value, dueAt, leastMs] = [read(), 0, Infinity];
  return () => {
    const now = performance.now();
    if (now < dueAt) return value;
    value = read();
    // One slow reading was probably only interrupted, so the cost that is believed can no more than double.
    leastMs = Math.min(2 * leastMs, performance.now() - now);
    dueAt = now + standsMs(leastMs);
    return value;
  };
}

function heapLimit(): number {
  return oldSpaceLimit({
    heapSizeLimit: getHeapStatistics().heap_size_limit,
    // Deno does not show its V8 flags, and its young generation is of this size whatever the heap's.
    flags: deno ? '--max-semi-space-size=32' : [process.env.NODE_OPTIONS, ...process.execArgv].join(' '),
    workerOldMb: resourceLimits.maxOldGenerationSizeMb,
    v8Major: Number.parseInt(process.versions.v8, 10),
    availableBytes: Math.min(process.constrainedMemory() || Infinity, totalmem()),
  });
}

/** Reads a real process and its children. */
export class ProcessReader {
  readonly #container: () => Container & { readonly machineBytes: number };
  readonly #children: () => TreeUsage;
  readonly #root: string;
  readonly #tree = new ProcessTree(process.pid);
  readonly #resident = new ResidentMemory();
  readonly #cpu = new CpuMeter();
  readonly #heap = bun ? undefined : new LiveHeap(heapLimit());
  readonly #buffers = new BufferMeter();
  #childrenTook = 0;

  /** `root` is for fixtures. */
  constructor(root = '/') {
    this.#root = root;
    // A machine may run thousands of processes.
    this.#children = cached(
      () => this.#tree.read(),
      (costMs) => costMs / TREE_DUTY,
    );
    this.#container = cached(
      () => {
        const container = readContainer(root);
        return { ...container, cores: Math.min(container.cores, availableParallelism()), machineBytes: totalmem() };
      },
      () => CONTAINER_MS,
    );
  }

  read(refresh: boolean, givenLimitBytes = Infinity): Reading {
    const [container, children, cpu] = [this.#container(), this.#children(), this.#cpu];
    const { user, system } = process.cpuUsage();
    const loopActiveMs = performance.eventLoopUtilization().active;
    cpu.update(
      { now: performance.now(), loopActiveMs, cpuMs: (user + system) / 1000 + children.cpuMs },
      container.cores,
    );

    const heap = this.#heap?.read(refresh);
    const { bytes: resident, limitBytes: memoryLimitBytes } = this.#resident.read(
      () => process.memoryUsage.rss(),
      givenLimitBytes,
      {
        container,
        machineBytes: container.machineBytes,
        childrenBytes: this.#tree.isReadable ? children.residentBytes : undefined,
        freeBytes: () => readFreeMemory?.(this.#root),
      },
    );
    this.note();
    this.#buffers.rises.add(Math.max(0, children.takenBytes - this.#childrenTook));
    this.#childrenTook = children.takenBytes;
    const offHeap = this.#buffers.rises.take();
    return {
      cpu: Math.min(1, Math.max(0, cpu.loop, cpu.process)),
      processCpu: clamp(cpu.process, 0, 1),
      heap: 0,
      ...heap,
      memory: resident / memoryLimitBytes,
      offHeapAllocated: offHeap.all / memoryLimitBytes,
      offHeapAtOnce: offHeap.atOnce / memoryLimitBytes,
      offHeapLive: (this.#buffers.live + children.residentBytes) / memoryLimitBytes,
      memoryLimitBytes,
    };
  }

  note(): void {
    if (!this.#heap) return;
    const { used_heap_size, external_memory } = getHeapStatistics();
    this.#heap.note(used_heap_size);
    this.#buffers.note(external_memory);
  }
}

let reader: ProcessReader | undefined;

/** The one sampler of this process. It touches nothing until its first reading. */
export const processSampler: Sampler = ({ refresh, memoryLimitBytes }) =>
  (reader ??= new ProcessReader()).read(refresh, memoryLimitBytes);
processSampler.note = () => reader?.note();
