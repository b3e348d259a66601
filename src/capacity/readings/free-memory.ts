import { freemem } from 'node:os';
import { posix } from 'node:path';
import { fieldOf, readKernelFile } from './kernel-file.ts';

const { bun, deno, uv } = process.versions;

/** On macOS, free memory is always low unless the file cache is counted, which libuv does from 1.52 on. */
const countsCache = !bun && !deno && uv.localeCompare('1.52', 'en', { numeric: true }) >= 0;

const READERS: Partial<Record<NodeJS.Platform, (root: string) => number>> = {
  // Bun's and Deno's `freemem` leaves out the file cache.
  linux: (root) => 1024 * fieldOf(readKernelFile(posix.join(root, 'proc/meminfo')), 'MemAvailable:'),
  win32: () => freemem(),
  ...(countsCache && { darwin: () => process.availableMemory() }),
};

/** Reads the bytes that the machine could still give out, or 0 if that fails. `root` is for fixtures. */
export const readFreeMemory = READERS[process.platform];
