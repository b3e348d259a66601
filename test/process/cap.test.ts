import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { expect, test } from 'vitest';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { createWorld, feed, stillLaw } from '../support/world.ts';

function capped(maxCapacity) {
  const world = createWorld({ maxCapacity });
  const work = { running: 0, peak: 0, done: 0 };
  const lane = () => world.limiter({ mode: 'enforce', law: stillLaw });
  async function task(ms = 100) {
    work.peak = Math.max(work.peak, ++work.running);
    await world.clock.sleep(ms);
    work.running--;
    work.done++;
  }
  return { ...world, work, lane, task };
}

test.each([100, 10_000])('2,000 limiters with tasks of %i ms keep to maxCapacity, and use all of it', async (ms) => {
  const { clock, work, lane, task, warnings } = capped(50);
  for (let count = 0; count < 2000; count++) void lane().run(() => task(ms));
  await clock.advance(40 * ms);
  expect(work).toMatchObject({ peak: 50, done: 2000 });
  expect([clock.keepingAlive, warnings]).toEqual([0, []]);
});

test('so do 500 limiters that one task calls', async () => {
  const { clock, work, lane, task } = capped(50);
  void lane().run(() => Promise.all(Array.from({ length: 500 }, () => lane().run(() => task()))));
  await clock.advance(1100);
  expect(work).toMatchObject({ peak: 49, done: 500 });
});

test.each([true, false])(
  'outer tasks that fill it and call inward later keep moving (one inner limiter: %s)',
  async (shared) => {
    const { clock, work, lane, task } = capped(20);
    const inner = lane();
    for (let count = 0; count < 400; count++) {
      void lane().run(() => clock.sleep(1).then(() => (shared ? inner : lane()).run(() => task())));
    }
    // Slots go in thirds to inner calls, their callers and the next callers. One lane among 400 has a share of one.
    await clock.advance(shared ? 41_000 : 7500);
    expect(work.done).toBe(400);
    expect(work.peak).toBeLessThanOrEqual(20);
  },
);

test('a stall through a call that cannot be traced to its task ends after a while, with a warning', async () => {
  const { clock, work, lane, task, warnings } = capped(2);
  const [outer, inner] = [lane(), lane()];
  const elsewhere = AsyncResource.bind(() => inner.run(() => task()));
  for (let count = 0; count < 20; count++) void outer.run(() => clock.sleep(1).then(elsewhere));
  await clock.advance(35_000);
  expect(work.done).toBe(20);
  expect(warnings).toContainEqual(expect.objectContaining({ code: 'FLYBALL_CAPACITY_PASSED' }));
});

test("a worker's jobs never run in the async context of a caller who freed their slot", async () => {
  const { clock, controller, lane } = capped(4);
  const storage = new AsyncLocalStorage();
  const seen = [];
  const source = { poll: async ({ count }) => Array(count).fill('job'), report: async () => {} };
  const handler = () => (seen.push(storage.getStore()), clock.sleep(30));
  const worker = storage.run('app', () => createWorker({ controller, mode: 'enforce', source, handler }));
  const flow = storage.run('tenant', () => feed(lane(), 20, () => clock.sleep(7)));
  await clock.advance(3000);
  flow.stopped = true;
  await Promise.all([worker.close(), clock.advance(1000)]);
  expect(seen.length).toBeGreaterThan(50);
  expect(new Set(seen)).toEqual(new Set(['app']));
});
