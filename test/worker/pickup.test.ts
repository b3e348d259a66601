import { describe, expect, it } from 'vitest';
import { gaps, poolOf, setUp } from './support.ts';

describe('a queue that holds jobs back', () => {
  function capped(world, cap) {
    const inner = world.queue({}, 1).add(10_000);
    const poll = ({ count }) =>
      inner.poll({ count, waitMs: 0 }).then((jobs) => {
        const over = jobs.splice(Math.max(0, cap.most - (inner.out - jobs.length)));
        inner.jobs.unshift(...over);
        inner.out -= over.length;
        return jobs;
      });
    return { inner, source: { holdsBack: true, poll, report: inner.report.bind(inner) } };
  }

  it.each(['fixed', 'enforce'])(
    'is kept at its cap, for about one claim a job, and followed when that lifts (%s)',
    async (mode) => {
      const world = setUp();
      const cap = { most: 6 };
      const { inner, source } = capped(world, cap);
      world.start(source, { mode, concurrency: 30, handler: ({ id }) => world.clock.sleep(95 + (id % 11)) });
      await world.clock.advance(20_000);
      expect(inner.reports.length).toBeGreaterThan(0.97 * 6 * 200);
      expect(inner.polls.reduce((sum, { count }) => sum + count, 0)).toBeLessThan(1.1 * inner.reports.length);
      cap.most = 20;
      await world.clock.advance(5500);
      expect(inner.out).toBeGreaterThan(17);
    },
  );

  it.each([5, 8, 15])('gets few empty polls, though it takes %i ms to answer and its jobs are short', async (ms) => {
    const { clock, start } = setUp();
    let [free, reports] = [6, 0];
    // As in BullMQ, the poll that follows a job's end takes that job's place.
    async function poll({ count }) {
      const jobs = Array.from({ length: Math.min(count, free) }, (_, index) => ({ id: reports + index }));
      free -= jobs.length;
      await clock.sleep(ms);
      return jobs;
    }
    async function report() {
      free++;
      reports++;
    }
    const source = { holdsBack: true, maxBatch: 8, poll, report, backlog: async () => 1000 };
    const polling = { gatherMs: 0, pollIntervalMs: 5, pollers: 128, standbyWaitMs: 0 };
    const worker = start(source, { ...polling, concurrency: 30, handler: ({ id }) => clock.sleep(1 + (id % 5)) });
    await clock.advance(1000);
    expect(reports).toBeGreaterThan((0.9 * 6 * 1000) / (ms + 3));
    expect(worker.snapshot().polls.empty).toBeLessThan(30);
  });

  it.each([1, 4])(
    'is seen to have a backlog, though a job ends during each of its polls (%i pollers)',
    async (pollers) => {
      const { clock, start, queue } = setUp();
      const source = queue({ holdsBack: true }, 40);
      start(source, { pollers, gatherMs: 0, pollIntervalMs: 10, concurrency: 30, handler: () => clock.sleep(2) });
      for (let arrival = 0; arrival < 100; arrival++)
        await clock.advance(10 + ((arrival * 7) % 41)).then(() => source.add());
      source.add(500);
      await clock.advance(2000);
      expect(source.jobs.length).toBe(0);
    },
  );
});

describe('an inbox', () => {
  it('brings a poll at the time asked for, whatever the pause', async () => {
    const { clock, queue, start } = setUp();
    const source = queue({ attachInbox: (inbox) => (source.inbox = inbox) });
    const worker = start(source, { standbyWaitMs: 0 });
    await clock.advance(30_000);
    source.add().inbox.pollIn(20);
    await clock.advance(20);
    expect(worker.snapshot().inFlight).toBe(1);
  });

  it('runs what finds a slot, and hands back the rest', async () => {
    const { clock, queue, start } = setUp();
    const returned = [];
    const source = queue({
      attachInbox: (inbox) => (source.inbox = inbox),
      handBack: async (job) => returned.push(job),
    });
    start(source, { concurrency: 2, standbyWaitMs: 0 });
    await clock.advance(1000);
    source.inbox.deliver(['a', 'b', 'c']);
    await clock.advance(200);
    expect([source.reports.map(({ job }) => job), returned]).toEqual([['a', 'b'], ['c']]);
  });
});

it('polls that are empty together lengthen the pause only once', async () => {
  const { clock, queue, start } = setUp();
  const source = queue({ maxBatch: 1, backlog: async () => 50 }, 5).add(1);
  start(source, { concurrency: 50, pollers: 50, standbyWaitMs: 0 });
  await clock.advance(50);
  source.add();
  await clock.advance(300);
  expect(source.reports).toHaveLength(2);
});

describe('idle polls', () => {
  it.each([
    ['an idle process', {}, 0],
    ['a process that is full', {}, 1e5],
    ['a small pool, once each has answered', { pool: poolOf(3), concurrency: 2 }, 0],
  ])('of 305 queues at a 100 ms round trip are not held up by %s', async (_, options, busyJobs) => {
    const { clock, queue, start } = setUp({ minCapacity: 4, maxCapacity: 4 });
    const busy = queue({}, 1).add(busyJobs);
    start(busy, { mode: 'enforce', concurrency: 4 });
    const sources = Array.from({ length: 305 }, () => queue({}, 100));
    for (const source of sources) start(source, { mode: 'enforce', concurrency: 4, ...options });
    const from = options.pool ? 35_000 : 0;
    await clock.advance(from + 30_000);
    const longest = sources.map(({ polls }) =>
      Math.max(...gaps([from, ...polls.map(({ at }) => at).filter((at) => at > from), clock.now()])),
    );
    expect(Math.max(...longest)).toBeLessThan(5200);
    expect(busy.reports.length).toBeGreaterThanOrEqual(Math.min(busyJobs, 0.9 * 4 * 300));
  });

  it('hand back what the process has no room for', async () => {
    const { clock, queue, start } = setUp({ minCapacity: 4, maxCapacity: 4 });
    const sources = Array.from({ length: 40 }, () => queue({}, 100).add(1));
    for (const source of sources) {
      source.handBack = async (job) => (source.out--, source.jobs.push(job));
      start(source, { mode: 'enforce', concurrency: 4, handler: () => clock.sleep(60_000) });
    }
    await clock.advance(20_000);
    expect(sources.reduce((sum, { out }) => sum + out, 0)).toBe(4);
  });
});
