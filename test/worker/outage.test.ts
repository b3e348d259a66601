import { describe, expect, it } from 'vitest';
import { httpError } from '../support/world.ts';
import { setUp } from './support.ts';

/** A queue that gives each job three attempts. */
function retrying({ queue, clock }) {
  const source = queue({ done: [], dead: [] }, 1);
  source.report = async (job, { ok }) => {
    job.attempts = (job.attempts ?? 0) + 1;
    (ok ? source.done : job.attempts < 3 ? source.jobs : source.dead).push(job);
  };
  source.postpone = async (job, delayMs) => void clock.after(delayMs, () => source.jobs.push(job), true);
  return source;
}

describe.each(['fixed', 'observe', 'enforce'])('in %s mode', (mode) => {
  function stage(fails, options) {
    const world = setUp();
    const source = retrying(world);
    const handler = async (job) => {
      await world.clock.sleep(10);
      if (fails(job, world.clock.now())) throw httpError(503);
    };
    world.start(source, { mode, handler, outageGraceMs: mode === 'enforce' ? undefined : 600_000, ...options });
    return { ...world, source };
  }

  it.each([1, 500])('an outage of 40 s fails none of %i jobs', async (count) => {
    const { clock, source } = stage((_, now) => now < 40_000);
    source.add(count);
    await clock.advance(120_000);
    expect([source.done.length, source.dead]).toEqual([count, []]);
  });

  it('a job that fails while others succeed uses up its attempts', async () => {
    const { clock, source } = stage(({ id }) => id === 0);
    for (let second = 0; second < 30; second++) {
      source.add();
      await clock.advance(1000);
    }
    expect(source.dead).toMatchObject([{ id: 0 }]);
  });

  it('a job that fails alone waits out the grace and no more, and a later outage has a grace of its own', async () => {
    const { clock, source } = stage(() => true);
    for (const dead of [0, 1]) {
      source.add();
      await clock.advance(590_000);
      expect(source.dead).toHaveLength(dead);
      await clock.advance(3_000_000);
      expect(source.dead).toHaveLength(dead + 1);
    }
  });
});

it.each([
  ['the defaults of fixed', { outageGraceMs: undefined }, {}],
  ['the defaults of observe', { outageGraceMs: undefined, mode: 'observe' }, {}],
  ['a grace of 0', { outageGraceMs: 0 }, {}],
  ['a source that declines', {}, { postpone: async () => false }],
  ['a source that fails', {}, { postpone: () => Promise.reject(new Error('down')) }],
])('every failure is reported with %s', async (_, options, members) => {
  const world = setUp();
  const source = Object.assign(retrying(world), members).add(5);
  world.start(source, { handler: () => Promise.reject(httpError(503)), outageGraceMs: 600_000, ...options });
  await world.clock.advance(5000);
  expect(source.dead).toHaveLength(5);
});

it.each([
  [undefined, 3],
  [600_000, 1],
])('under enforce with a grace of %s, %i of 3 jobs that have no retries are reported', async (outageGraceMs, count) => {
  const world = setUp();
  const source = world.queue({ hasRetries: () => false, postpone: async () => {} }).add(3);
  world.start(source, { mode: 'enforce', handler: () => Promise.reject(httpError(503)), outageGraceMs });
  await world.clock.advance(30_000);
  expect(source.reports).toHaveLength(count);
});

it.each([
  ['comes back last', (jobs, job) => jobs.push(job)],
  ['never comes back', () => {}],
])('under enforce, a dead endpoint whose job %s holds up healthy jobs for less than 30 s', async (_, putBack) => {
  const { clock, queue, start } = setUp();
  const postpone = async (job, ms) => void clock.after(ms, () => putBack(source.jobs, job), true);
  const source = queue({ postpone }, 1).add(200);
  const done = [];
  const handler = ({ id }) =>
    clock.sleep(50).then(() => (id < 150 ? Promise.reject(httpError(503)) : done.push(clock.now())));
  start(source, { mode: 'enforce', concurrency: 10, handler });
  await clock.advance(300_000);
  expect(done[49]).toBeLessThan(30_000);
});

it.each([1, 2, 3, 4, 5])('a sick replica leaves its postponed jobs to one that polls every 2 s (%i)', async (phase) => {
  const world = setUp();
  const { clock, start } = world;
  const source = retrying(world).add(250 + 20 * phase);
  const options = { mode: 'enforce', concurrency: 10, maxConcurrency: 10, standbyWaitMs: 0 };
  start(source, { ...options, pollIntervalMs: 2000, handler: () => clock.sleep(50) });
  start(source, { ...options, handler: () => clock.sleep(2).then(() => Promise.reject(httpError(503))) });
  await clock.advance(5000);
  expect(source.done).toHaveLength(source.serial);
});
