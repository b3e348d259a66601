import { readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** The limits of this process's control group; Infinity where there is none. */
export interface ContainerLimits {
  /** May be a fraction, which Node's own reading rounds or ignores. */
  readonly cores: number;
  readonly memoryBytes: number;
}

/** A missing file means no limit: another system, or another cgroup version. */
function read(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

/** "max", "-1" and nothing all mean no limit. */
function limitOf(text: string | undefined): number {
  const value = Number(text);
  return value > 0 ? value : Infinity;
}

function quota(runtime: string | undefined, period: string | undefined): number {
  return limitOf(period) < Infinity ? limitOf(runtime) / limitOf(period) : Infinity;
}

/** A parent's limit binds too; and in a container the group's own folder is often the mount's root. */
function leastAlong(mount: string, group: string, limitIn: (folder: string) => number): number {
  const here = limitIn(posix.join(mount, group));
  return group === '/' ? here : Math.min(here, leastAlong(mount, posix.dirname(group), limitIn));
}

/** Reads cgroup v1 and v2. `root` is for fixtures. */
export function readContainerLimits(root = '/'): ContainerLimits {
  let [cores, memoryBytes] = [Infinity, Infinity];
  for (const line of read(posix.join(root, 'proc/self/cgroup')).split('\n')) {
    const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    if (controllers === undefined || path === undefined) continue;
    const least = (mount: string, limitIn: (file: (name: string) => string) => number): number =>
      leastAlong(posix.join(root, 'sys/fs/cgroup', mount), posix.resolve('/', path), (folder) =>
        limitIn((name) => read(posix.join(folder, name))),
      );
    const names = controllers.split(',');
    if (controllers === '') {
      cores = Math.min(
        cores,
        least('', (file) => quota(...(file('cpu.max').split(' ') as [string, string]))),
      );
      memoryBytes = Math.min(
        memoryBytes,
        least('', (file) => limitOf(file('memory.max'))),
      );
    }
    if (names.includes('cpu')) {
      for (const mount of new Set(['cpu', controllers])) {
        cores = Math.min(
          cores,
          least(mount, (file) => quota(file('cpu.cfs_quota_us'), file('cpu.cfs_period_us'))),
        );
      }
    }
    if (names.includes('memory')) {
      memoryBytes = Math.min(
        memoryBytes,
        least('memory', (file) => limitOf(file('memory.limit_in_bytes'))),
      );
    }
  }
  return { cores, memoryBytes };
}
