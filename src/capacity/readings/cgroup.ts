import { posix } from 'node:path';
import { fieldOf, readKernelFile } from './kernel-file.ts';

/** This process's control group. A limit is Infinity where there is none. */
export interface Container {
  /** May be a fraction, which Node's own reading rounds or ignores. */
  readonly cores: number;
  readonly memoryBytes: number;
  /** What all processes under the memory limit hold and the kernel cannot reclaim; 0 if that is unknown. */
  workingSetBytes(): number;
}

/** Reads a file of one group. */
type Group = (file: string) => string;

/** "max", "-1" and nothing all mean no limit. */
function limitOf(text: string | number | undefined): number {
  const value = Number(text);
  return value > 0 ? value : Infinity;
}

function quota(runtime?: string, period?: string): number {
  return limitOf(period) < Infinity ? limitOf(runtime) / limitOf(period) : Infinity;
}

/** File cache fills whatever is free, and is dropped before anything is killed. */
function lessCache(usage: string, stat: string, cacheFields: readonly string[]): number {
  return Math.max(0, Number(usage) - cacheFields.reduce((bytes, name) => bytes + fieldOf(stat, name), 0));
}

const v2Memory = (group: Group): Omit<Container, 'cores'> => ({
  // Past `memory.high` nothing is killed, but the kernel stalls every allocation.
  memoryBytes: Math.min(limitOf(group('memory.max')), limitOf(group('memory.high'))),
  workingSetBytes: () =>
    lessCache(group('memory.current'), group('memory.stat'), ['inactive_file', 'active_file', 'slab_reclaimable']),
});

const v1Memory = (group: Group): Omit<Container, 'cores'> => ({
  // The hierarchical limit covers parents that a container cannot see.
  memoryBytes: Math.min(
    limitOf(group('memory.limit_in_bytes')),
    limitOf(fieldOf(group('memory.stat'), 'hierarchical_memory_limit')),
  ),
  // `memory.usage_in_bytes` would include the kernel's caches of file names, which v1 does not list.
  workingSetBytes() {
    const stat = group('memory.stat');
    return fieldOf(stat, 'total_rss') + fieldOf(stat, 'total_shmem');
  },
});

/** A parent's limit binds too; and in a container the group's own folder is often the mount's root. Outermost first. */
function groupsAlong(mount: string, path: string): Group[] {
  const group: Group = (file) => readKernelFile(posix.join(mount, path, file));
  return path === '/' ? [group] : [...groupsAlong(mount, posix.dirname(path)), group];
}

/** Reads cgroup v1 and v2. `root` is for fixtures. */
export function readContainer(root = '/'): Container {
  const cores = [Infinity];
  const memories = [{ memoryBytes: Infinity, workingSetBytes: () => 0 }];
  for (const line of readKernelFile(posix.join(root, 'proc/self/cgroup')).split('\n')) {
    const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    if (controllers === undefined || path === undefined) continue;
    const groups = (mount: string): Group[] =>
      groupsAlong(posix.join(root, 'sys/fs/cgroup', mount), posix.resolve('/', path));
    const names = controllers.split(',');
    if (controllers === '') {
      cores.push(...groups('').map((group) => quota(...group('cpu.max').split(' '))));
      memories.push(...groups('').map(v2Memory));
    }
    if (names.includes('cpu')) {
      const all = [...groups('cpu'), ...groups(controllers)];
      cores.push(...all.map((group) => quota(group('cpu.cfs_quota_us'), group('cpu.cfs_period_us'))));
    }
    if (names.includes('memory')) memories.push(...groups('memory').map(v1Memory));
  }
  // Of equal limits the outermost fills first.
  const tightest = memories.reduce((least, memory) => (memory.memoryBytes < least.memoryBytes ? memory : least));
  return { cores: Math.min(...cores), ...tightest };
}
