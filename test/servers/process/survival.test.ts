import { execSync, spawnSync } from 'node:child_process';
import { beforeAll, expect, test } from 'vitest';

// The workloads are the benchmark's, and use the built package.
beforeAll(() => void execSync('npm run build'));

function run(workload, limit) {
  const args = ['--import=tsx', '--max-old-space-size=256', 'bench/process/child.ts', workload, String(limit)];
  return spawnSync(process.execPath, args, { encoding: 'utf8' });
}

test.each([
  ['heap', 'SIGABRT'],
  ['late-heap', 'SIGABRT'],
  ['stalled', 'SIGABRT'],
  ['buffers', 'SIGKILL'],
  ['stalled-buffers', 'SIGKILL'],
  ['tail', 'SIGABRT'],
  ['beside', 'SIGABRT'],
  ['declared', 'SIGABRT'],
  ['children', 'SIGKILL', 16],
])('the %s workload kills a high fixed limit and finishes under enforce', (workload, signal, high = 1000) => {
  expect(run(workload, high).signal).toBe(signal);
  const { status, stderr } = run(workload, 'enforce');
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
});
