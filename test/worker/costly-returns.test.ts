// Sources whose queue takes nothing back for free, bills its requests, or takes jobs back by itself.
import { expect, test } from 'vitest';
import { httpError } from '../support/world.ts';
import { never, setUp } from './support.ts';

function costly(world, members = {}) {
  const returned = [];
  const queue = world.queue({
    handBackCosts: true,
    handBack: async ({ id }) => returned.push(id),
    attachInbox: (inbox) => (queue.inbox = inbox),
    ...members,
  });
  return Object.assign(queue, { returned });
}
const GRACE = { outageGraceMs: 600_000 };
const unavailable = () => Promise.reject(httpError(503));

test('surplus runs here, even during a close', async () => {
  const world = setUp();
  const queue = costly(world);
  const worker = world.start(queue, { concurrency: 1 });
  queue.inbox.deliver([{ id: 0 }, { id: 1 }, { id: 2 }]);
  expect(await world.finish(worker.close())).toEqual({ running: 0, waiting: 0 });
  expect([queue.reports.length, queue.returned]).toEqual([3, []]);
});

test('a close that times out hands back what it never started', async () => {
  const world = setUp();
  const queue = costly(world);
  const worker = world.start(queue, { concurrency: 1, handler: never, paused: true });
  queue.inbox.deliver([{ id: 0 }, { id: 1 }]);
  expect(await world.finish(worker.close({ timeoutMs: 10 }))).toEqual({ running: 1, waiting: 1 });
  expect(queue.returned).toEqual([1]);
});

test('in an outage jobs wait here under their leases, a bounded number of them, and then run again', async () => {
  const world = setUp();
  const renewed = new Set();
  const queue = costly(world, { mayRerun: () => true, renew: async ({ id }) => renewed.add(id) }).add(1500);
  const handler = () => world.clock.sleep(1).then(() => world.clock.now() > 60_000 || unavailable());
  world.start(queue, { ...GRACE, concurrency: 4, handler });
  await world.clock.advance(59_000);
  expect(queue.reports).toHaveLength(1);
  expect(queue.mostOut).toBeLessThanOrEqual(1008);
  expect(renewed.size).toBe(queue.out);
  await world.clock.advance(60_000);
  expect(queue.reports.filter(({ result }) => result.ok)).toHaveLength(1499);
  expect(world.codes()).toContain('FLYBALL_JOB_POSTPONED');
});

test('a job that waits to run again holds up no other, and fails once others succeed', async () => {
  const world = setUp();
  const queue = costly(world, { mayRerun: () => true }).add(5);
  world.start(queue, { ...GRACE, concurrency: 1, handler: ({ id }) => id > 1 || unavailable() });
  await world.clock.advance(5000);
  expect(queue.reports.map(({ job, result }) => `${job.id} ${result.ok}`).join()).toBe(
    '0 false,2 true,3 true,4 true,1 false',
  );
});

test('a close hands back the jobs that wait to run again', async () => {
  const world = setUp();
  const queue = costly(world, { mayRerun: () => true }).add(3);
  const worker = world.start(queue, { ...GRACE, concurrency: 1, handler: unavailable, standbyWaitMs: 0 });
  await world.clock.advance(500);
  expect(await world.finish(worker.close())).toEqual({ running: 0, waiting: 0 });
  expect(queue.returned).toEqual([1, 2]);
});

test('a close in an outage ends, though the queue takes nothing back', async () => {
  const world = setUp();
  const handBack = () => world.clock.sleep(1).then(unavailable);
  const queue = costly(world, { mayRerun: () => true, handBack }).add(3);
  const worker = world.start(queue, {
    ...GRACE,
    concurrency: 1,
    handler: () => world.clock.sleep(100).then(unavailable),
  });
  await world.clock.advance(250);
  const closed = worker.close({ timeoutMs: 5000 });
  expect(await world.finish(closed)).toEqual({ running: 0, waiting: 0 });
  expect([queue.reports.length, worker.snapshot().reserved]).toEqual([3, 0]);
});

test('a lost job is aborted if it runs, and otherwise never starts', async () => {
  const world = setUp();
  const queue = costly(world);
  const signals = [];
  const handler = (_, { signal }) => (signals.push(signal), world.clock.sleep(100));
  world.start(queue, { concurrency: 1, handler, paused: true });
  const jobs = [{ id: 0 }, { id: 1 }, { id: 2 }];
  queue.inbox.deliver(jobs);
  queue.inbox.lose(jobs.slice(0, 2), new Error('gone'));
  await world.clock.advance(1000);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  expect(queue.reports.map(({ job }) => job.id)).toEqual([0, 2]);
});

test('idle queues that always wait make only long polls, however many they are', async () => {
  const world = setUp();
  let readings = 0;
  const members = { alwaysWaits: true, backlogEveryMs: 60_000, backlog: async () => (readings++, 0) };
  const queues = Array.from({ length: 40 }, () => world.queue(members));
  for (const queue of queues) world.start(queue, { mode: 'enforce', standbyWaitMs: 20_000 });
  await world.clock.advance(599_000);
  expect(Math.max(...queues.map(({ polls }) => polls.length))).toBe(30);
  expect(readings).toBe(40 * 10);
});

test('a job that comes during a pause waits for its end', async () => {
  const world = setUp();
  const queue = costly(world);
  const worker = world.start(queue);
  await world.clock.advance(1000);
  worker.pause();
  queue.add(1);
  await world.clock.advance(60_000);
  expect([queue.out, queue.reports.length]).toEqual([1, 0]);
  worker.resume();
  await world.clock.advance(200);
  expect([queue.reports.length, queue.returned]).toEqual([1, []]);
});

test.each([
  ['goes back', {}, [2]],
  ['is dropped if it cannot go back', { handBack: undefined }, []],
])('a job that cannot start in time for its deadline %s', async (_, members, returned) => {
  const world = setUp();
  const queue = costly(world, { deadlineMs: () => 1500, ...members });
  const started = [];
  const handler = ({ id }) => (started.push(id), world.clock.sleep(id === 0 ? 100 : 2000));
  world.start(queue, { concurrency: 1, handler, paused: true });
  queue.inbox.deliver([{ id: 0 }, { id: 1 }, { id: 2 }]);
  await world.clock.advance(10_000);
  expect([started, queue.returned]).toEqual([[0, 1], returned]);
});

test('a pause hands back the jobs that wait for a slot, where that is free', async () => {
  const world = setUp();
  const queue = costly(world, { handBackCosts: false });
  const quotas = [{ limit: 10, perMs: 10_000, unit: 'tokens' }];
  const worker = world.start(queue, { concurrency: 3, quotas, cost: () => ({ tokens: 10 }) });
  queue.inbox.deliver([{ id: 0 }, { id: 1 }]);
  await world.clock.advance(2000);
  worker.pause();
  await world.clock.advance(60_000);
  expect([queue.reports.length, queue.returned]).toEqual([1, [1]]);
});
