import { execSync, spawnSync } from 'node:child_process';
import { beforeAll, expect, test } from 'vitest';
import { FULL } from '../../support/full.ts';

// The workloads are the benchmark's, and use the built package.
beforeAll(() => void execSync('npm run build'));

function run(workload, limit, part = 1) {
  const args = ['--import=tsx', '--max-old-space-size=256', 'bench/process/child.ts', workload, `${limit}`, `${part}`];
  return spawnSync(process.execPath, args, { encoding: 'utf8' });
}

/** Each has the part of its tasks that CI runs, if any, and a fixed limit that kills it. */
const WORKLOADS = [
  { name: 'heap', part: 0.3 },
  { name: 'twelve-lanes', part: 0.4, high: 16 },
  { name: 'stalled-buffers', part: 0.4, signal: 'SIGKILL' },
  { name: 'declared', part: 0.2 },
  { name: 'large-children', part: 0.15, high: 16, signal: 'SIGKILL' },
  { name: 'slow-consumer', part: 0.4 },
  { name: 'slow-keyed-consumer', part: 0.4 },
  { name: 'stopped-consumer', part: 0.6 },
  { name: 'stopped-buffers', signal: 'SIGKILL' },
  { name: 'stopped-closures' },
  { name: 'stopped-hidden-buffers', signal: 'SIGKILL' },
  { name: 'brief' },
  { name: 'late-heap' },
  { name: 'stalled' },
  { name: 'buffers', signal: 'SIGKILL' },
  { name: 'tail' },
  { name: 'uneven' },
  { name: 'beside' },
  { name: 'after' },
  { name: 'children', high: 16, signal: 'SIGKILL' },
].filter(({ part }) => FULL || part);

// A law that asks for 1,000 at once leaves all the work to the ledger.
test.each(WORKLOADS)('$name finishes under enforce', ({ name, part }) => {
  for (const limit of FULL ? ['greedy', 'enforce'] : ['greedy']) {
    const { status, stderr } = run(name, limit, FULL ? 1 : part);
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  }
});

test.each(WORKLOADS.filter(({ name, high }) => (FULL ? name !== 'slow-keyed-consumer' : high)))(
  '$name kills a high fixed limit',
  ({ name, high = 1000, signal = 'SIGABRT' }) => expect(run(name, high).signal).toBe(signal),
);

test.runIf(FULL).each(Array.from({ length: 20 }, (_, index) => `usual-${index + 1}`))('the mix %s finishes', (name) => {
  expect(run(name, 'greedy').status).toBe(0);
});
