import { expect, it } from 'vitest';
import { useRedis } from './support.ts';

const setUp = useRedis();

it('jobs keep to a quota of their costs, and one that can never fit fails without running', async () => {
  const { queue, start, events } = setUp();
  await queue.addBulk([60, 500, 60, 60].map((tokens) => ({ name: `of ${tokens}`, data: { tokens } })));
  const startedAt = [];
  start(async () => void startedAt.push(performance.now()), {
    concurrency: 4,
    quotas: [{ limit: 100, perMs: 200, unit: 'tokens' }],
    cost: (job) => job.data,
  });
  await expect.poll(() => events).toHaveLength(4);
  expect(events).toContainEqual(['failed', 'of 500', expect.stringContaining('can never fit')]);
  expect(await queue.getJobCounts('completed', 'failed', 'active')).toEqual({ completed: 3, failed: 1, active: 0 });
  expect(startedAt[2] - startedAt[0]).toBeGreaterThan(300);
});

it('a job that waits for its cost goes back before a lock that is not renewed ends', async () => {
  const { start, add, completed, events, warnings } = setUp();
  await add(2);
  const ran = [];
  start(async ({ id }) => void ran.push(id), {
    concurrency: 2,
    skipLockRenewal: true,
    lockDuration: 2000,
    quotas: [{ limit: 10, perMs: 3000, unit: 'tokens' }],
    cost: () => ({ tokens: 6 }),
  });
  await completed(2);
  expect([ran.toSorted((a, b) => a - b), events.filter(([name]) => name !== 'completed'), warnings]).toEqual([
    ['1', '2'],
    [],
    [],
  ]);
});
