import { readFileSync } from 'node:fs';

/** A file under /proc or /sys. It is empty if missing: another system, another cgroup version, or a process that ended. */
export function readKernelFile(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

/** The number on the line that begins with `name`, or 0. */
export function fieldOf(text: string, name: string): number {
  return Number(new RegExp(`^${name}\\s+(\\d+)`, 'm').exec(text)?.[1] ?? 0);
}
