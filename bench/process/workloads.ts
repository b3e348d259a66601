import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Piscina } from 'piscina';
import spin from './spin.js';

const MB = 2 ** 20;

export interface Workload {
  readonly tasks: number;
  /** Passing it ends the child, as a container's limit would. */
  readonly memoryLimitBytes?: number;
  /** The first limit under `enforce`. */
  readonly concurrency?: number;
  /** Declared as each task's cost. */
  readonly memoryBytes?: number;
  /** Cheap tasks come first, on the same lane or another, and on another they may go on. They are not counted. */
  readonly cheap?: 'same lane' | 'other lane' | 'other lane throughout';
  readonly task: () => Promise<unknown>;
}

/** Copying is the cheapest way to fill the heap, which keeps memory the constraint rather than CPU. */
const numbers = Array.from({ length: (2 * MB) / 8 }, (_, index) => index + 0.5);
const onHeap = (bytes: number): number[] => numbers.slice(0, bytes / 8);
const inPieces = (megabytes: number): number[][] => Array.from({ length: megabytes / 2 }, () => onHeap(2 * MB));

async function hold(held: { length: number }, ms: number): Promise<number> {
  await sleep(ms);
  return held.length;
}

/** The ids of the child processes that are running. */
export const children = new Set<number>();

async function inChild(): Promise<void> {
  const program = `const held = Buffer.alloc(${8 * MB}, 1); setTimeout(() => held, 500)`;
  const child = spawn(process.execPath, ['-e', program], { stdio: 'ignore' });
  children.add(child.pid!);
  await once(child, 'exit');
  children.delete(child.pid!);
}

const costly = (): Promise<number> => sleep(30).then(() => hold(inPieces(4), 270));

const around = (ms: number): Promise<void> => sleep(ms * (0.5 + Math.random()));
let stall: Promise<void> | undefined;
let writes = 0;

/** Reads, and then holds what it read while it writes. Late in the run, all writes stall for a second. */
async function readThenWrite(read: () => { length: number }): Promise<number> {
  await around(150);
  const held = read();
  if (++writes === 2000) stall = sleep(1000);
  await around(150);
  await stall;
  return held.length;
}

let threads: Piscina | undefined;
/** Long enough for garbage to reach the old generation. */
const ring = Array.from<unknown>({ length: 40 });
let turn = 0;

export const workloads = {
  heap: { tasks: 2500, task: () => hold(onHeap(2 * MB), 300) },
  'late-heap': { tasks: 2500, task: () => sleep(150).then(() => hold(onHeap(2 * MB), 150)) },
  stalled: { tasks: 2500, task: () => readThenWrite(() => onHeap(2 * MB)) },
  buffers: { tasks: 2500, memoryLimitBytes: 384 * MB, task: () => hold(Buffer.alloc(2 * MB, 1), 300) },
  'stalled-buffers': {
    tasks: 2500,
    memoryLimitBytes: 384 * MB,
    task: () => readThenWrite(() => Buffer.alloc(2 * MB, 1)),
  },
  tail: {
    tasks: 4000,
    task: () => sleep(30).then(() => hold(Math.random() < 0.02 ? inPieces(20) : onHeap(50_000), 270)),
  },
  beside: { tasks: 1200, cheap: 'other lane throughout', task: costly },
  after: { tasks: 1200, cheap: 'other lane', task: costly },
  declared: { tasks: 1200, cheap: 'same lane', memoryBytes: 4 * MB, task: costly },
  children: { tasks: 80, concurrency: 4, memoryLimitBytes: 400 * MB, task: inChild },
  garbage: {
    tasks: 10_000,
    task() {
      ring[turn++ % ring.length] = onHeap(MB / 4);
      return sleep(100);
    },
  },
  'main-thread': { tasks: 1500, task: async () => spin(5) },
  'io-then-cpu': { tasks: 12_000, task: () => sleep(40).then(() => spin(1)) },
  piscina: {
    tasks: 1500,
    task: () => (threads ??= new Piscina({ filename: new URL('spin.js', import.meta.url).href, execArgv: [] })).run(20),
  },
} satisfies Record<string, Workload>;

export type WorkloadName = keyof typeof workloads;
