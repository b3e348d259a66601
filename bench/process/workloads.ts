import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Piscina } from 'piscina';
import { generateMix, type RANGES, runMix, type Stage } from './mixed.ts';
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
  /** So many limiters share the tasks, each with 60 callers. */
  readonly lanes?: number;
  /** The tasks are those of a `map`, whose consumer takes 50 results a second. */
  readonly consumer?: 'plain' | 'keyed';
  /** The consumer instead takes each result as it comes, and stops once. */
  readonly stops?: true;
  /** Other work in the process makes so much garbage a second. */
  readonly otherGarbageBytes?: number;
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

/** Node itself takes about 42 MB more. */
async function inChild(bytes: number, wait: () => Promise<unknown>): Promise<void> {
  const program = `const held = Buffer.alloc(${Math.round(bytes)}, 1); console.log(); process.stdin.on('data', () => held)`;
  const child = spawn(process.execPath, ['-e', program], { stdio: ['pipe', 'pipe', 'ignore'] });
  children.add(child.pid!);
  await once(child.stdout, 'data');
  await wait();
  child.stdin.end();
  await once(child, 'exit');
  children.delete(child.pid!);
}

const costly = (): Promise<number> => sleep(30).then(() => hold(inPieces(4), 270));

const around = (ms: number): Promise<void> => sleep(ms * (0.5 + Math.random()));
let stall: Promise<void> | undefined;
let writes = 0;
let stallsAt = 2000;

/** For a run of fewer tasks. */
export function stallSooner(part: number): void {
  stallsAt = Math.round(2000 * part);
}

/** Reads, and then holds what it read while it writes. Late in the run, all writes stall. */
async function readThenWrite(read: () => { length: number }, stallMs = 1000): Promise<number> {
  await around(150);
  const held = read();
  void write(stallMs);
  await around(150);
  await stall;
  return held.length;
}

/** Counts a write. Late in the run, all writes stall. */
export function write(stallMs = 1000): Promise<void> | undefined {
  if (++writes === stallsAt) stall = sleep(stallMs);
  return stall;
}

/** Holds what it read for a hundredth of its length, unless the write stalls. */
async function readThenWriteQuickly(read: () => { length: number }): Promise<number> {
  await around(300);
  const held = read();
  await sleep(3);
  await write();
  return held.length;
}

/** In pieces small enough for the young generation, as parsed rows are. */
export const rows = (bytes: number): number[][] => Array.from({ length: bytes / 8192 }, () => onHeap(8192));

/** Tasks that wait on one batch end together, and so the next ones start together. */
const holdForBatch = (held: { length: number }): Promise<number> => hold(held, 300 - (performance.now() % 100));
const nowAndThenLarge = (): { length: number } => (Math.random() < 0.02 ? inPieces(20) : onHeap(50_000));

let origin: Promise<string> | undefined;

/** Calls a server of its own, which answers with a small body after about a second. */
async function callServer(): Promise<unknown> {
  origin ??= new Promise((resolve) => {
    const server = createServer((_, response) => void around(1000).then(() => response.end('{"ok":true}')));
    server.listen(0, '127.0.0.1', 4096, () => resolve(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
  });
  return (await fetch(await origin)).json();
}

/** No walk of a result can find what a closure holds. */
const hidden = (held: unknown) => (): unknown => held;

const text = 'x'.repeat(10 * MB);
let cache: unknown;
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
  brief: { tasks: 2500, task: () => readThenWriteQuickly(() => rows(MB)) },
  'brief-buffers': {
    tasks: 2500,
    memoryLimitBytes: 384 * MB,
    task: () => readThenWriteQuickly(() => Buffer.alloc(MB, 1)),
  },
  tail: { tasks: 4000, task: () => sleep(30).then(() => hold(nowAndThenLarge(), 270)) },
  'bunched-tail': { tasks: 4000, task: () => holdForBatch(nowAndThenLarge()) },
  uneven: { tasks: 1000, task: () => holdForBatch(Math.random() < 0.3 ? inPieces(10) : onHeap(50_000)) },
  beside: { tasks: 1200, cheap: 'other lane throughout', task: costly },
  after: { tasks: 1200, cheap: 'other lane', task: costly },
  declared: { tasks: 1200, cheap: 'same lane', memoryBytes: 4 * MB, task: costly },
  children: { tasks: 80, concurrency: 4, memoryLimitBytes: 400 * MB, task: () => inChild(8 * MB, () => sleep(500)) },
  'large-children': {
    tasks: 120,
    concurrency: 4,
    memoryLimitBytes: 400 * MB,
    task: () => inChild(18 * MB, () => sleep(1000)),
  },
  'twelve-lanes': { tasks: 2520, lanes: 12, task: () => readThenWrite(() => onHeap(2 * MB), 1500) },
  'slow-consumer': { tasks: 400, consumer: 'plain', task: () => sleep(300).then(() => onHeap(200_000)) },
  'slow-keyed-consumer': { tasks: 400, consumer: 'keyed', task: () => sleep(300).then(() => onHeap(200_000)) },
  'stopped-consumer': { tasks: 2500, consumer: 'plain', stops: true, task: () => around(300).then(() => rows(MB)) },
  'stopped-buffers': {
    tasks: 2500,
    consumer: 'plain',
    stops: true,
    memoryLimitBytes: 384 * MB,
    task: () => around(300).then(() => Buffer.alloc(2 * MB, 1)),
  },
  'stopped-closures': {
    tasks: 2500,
    consumer: 'plain',
    stops: true,
    task: () => around(300).then(() => hidden(rows(MB))),
  },
  'stopped-hidden-buffers': {
    tasks: 2500,
    consumer: 'plain',
    stops: true,
    memoryLimitBytes: 384 * MB,
    task: () => around(300).then(() => hidden(Buffer.alloc(2 * MB, 1))),
  },
  'shared-results': { tasks: 8000, consumer: 'plain', stops: true, task: () => around(300).then(() => text) },
  'small-bodies': { tasks: 6000, task: callServer },
  'beside-garbage': { tasks: 8000, otherGarbageBytes: 200 * MB, task: () => around(1000) },
  'young-garbage': {
    tasks: 600,
    concurrency: 1,
    async task() {
      cache ??= inPieces(70);
      await sleep(20);
      for (let piece = 0; piece < 160; piece++) rows(MB / 4);
    },
  },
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

export const MIX_LIMIT_BYTES = 640 * MB;

/** Returns the tasks that the mix finished. */
export async function runRealMix(range: keyof typeof RANGES, seed: number, open: Stage['open']): Promise<number> {
  const done = await runMix(generateMix(seed, range), {
    sleep,
    open,
    async hold(place, bytes, wait) {
      if (place === 'child') return inChild(bytes, wait);
      const onePiece = (_: unknown, index: number): number[] => onHeap(Math.min(2 * MB, bytes - 2 * MB * index));
      const held =
        place === 'heap'
          ? Array.from({ length: Math.ceil(bytes / 2 / MB) }, onePiece)
          : Buffer.alloc(Math.round(bytes), 1);
      await wait();
      return held.length;
    },
  });
  return done.reduce((sum, tasks) => sum + tasks, 0);
}

export type WorkloadName = keyof typeof workloads;
