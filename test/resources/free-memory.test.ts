import { freemem, totalmem } from 'node:os';
import { expect, test, vi } from 'vitest';
import { ProcessReader } from '../../src/capacity/readings/sampler.ts';

vi.mock('node:os', async (original) => ({ ...(await original()), freemem: vi.fn() }));

const MB = 2 ** 20;
// A root with no cgroup files is no container.
const read = (limitBytes) => new ProcessReader(import.meta.dirname).read(false, limitBytes);

test.runIf(process.platform !== 'darwin')('outside a container, the limit is what other programs leave', () => {
  freemem.mockReturnValue(100 * MB);
  const { memory, memoryLimitBytes } = read();
  expect((1 - memory) * memoryLimitBytes).toBeCloseTo(100 * MB, -3);
  expect(read(4000 * MB).memoryLimitBytes).toBe(4000 * MB);
});

test("if free memory cannot be read, it is the machine's", () => {
  freemem.mockReturnValue(0);
  expect(read().memoryLimitBytes).toBe(totalmem());
});
