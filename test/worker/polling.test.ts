import { describe, expect, it } from 'vitest';
import { seededRandom } from '../../src/support/random.ts';
import { gaps, setUp } from './support.ts';

describe('polling', () => {
  it('runs every job once, reports results and errors, and never claims beyond its slots', async () => {
    const { clock, queue, start, finish } = setUp();
    const source = queue({}, 5).add(100);
    const error = new Error('odd');
    const handler = async ({ id }, task) => {
      await clock.sleep(50 + id);
      if (id % 2 === 1 || task.signal.aborted) throw error;
      return id;
    };
    const worker = start(source, { concurrency: 8, handler });
    await clock.advance(2000);
    expect(source.mostOut).toBe(8);
    expect(source.reports.map(({ result }) => result)).toEqual(
      Array.from({ length: 100 }, (_, id) => (id % 2 === 1 ? { ok: false, error } : { ok: true, value: id })),
    );
    expect(await finish(worker.close())).toEqual({ running: 0, waiting: 0 });
    expect(clock.pending).toBe(0);
  });

  it('picks up a job at once on standby, and keeps the wait out of the service time', async () => {
    const { clock, queue, start } = setUp();
    const source = queue();
    const worker = start(source);
    for (let round = 1; round <= 20; round++) {
      await clock.advance(1700 * round);
      source.add();
      await clock.advance(0);
      expect(worker.snapshot().inFlight).toBe(1);
    }
    expect(worker.snapshot().serviceMs).toBeCloseTo(100);
  });

  it('backs off from the poll interval to 5 s when a source ignores waitMs', async () => {
    const { clock, start } = setUp();
    const times = [];
    start({ poll: async () => (times.push(clock.now()), []), report: async () => {} }, { pollIntervalMs: 200 });
    await clock.advance(60_000);
    expect(gaps(times).slice(0, 5)).toEqual([200, 400, 800, 1600, 3200]);
    for (const gap of gaps(times).slice(5)) expect(gap).toSatisfy((ms) => ms > 4000 && ms <= 5000);
  });

  const arrivals = {
    even: () => 125,
    random: (random) => -125 * Math.log(1 - random()),
    bursts: (_, index) => (index % 8 === 0 ? 1000 : 0),
  };
  for (const [shape, gap] of Object.entries(arrivals)) {
    it.each([0, 100])(`makes at most one poll per job at 8 a second (${shape}, pollWaitMs %i)`, async (pollWaitMs) => {
      const { clock, queue, start } = setUp();
      const random = seededRandom(1);
      const source = queue({ backlog: async () => source.jobs.length }, 3);
      const pickups = [];
      const handler = ({ at }) => (pickups.push(clock.now() - at), clock.sleep(2000));
      start(source, { mode: 'enforce', concurrency: 64, pollWaitMs, handler });
      for (let index = 0; index < 480; index++) {
        await clock.advance(gap(random, index));
        source.add();
      }
      await clock.advance(500);
      expect(pickups).toHaveLength(480);
      expect(source.polls.length / 480).toBeLessThan(0.85);
      expect(Math.max(...pickups)).toBeLessThan(300);
    });
  }

  it('asks for no more than maxBatch at once, with no more than `pollers` polls under way', async () => {
    const { clock, queue, start } = setUp();
    const source = queue({ maxBatch: 10 }, 50).add(1000);
    const worker = start(source, { concurrency: 200, pollers: 3 });
    await clock.advance(1025);
    expect(worker.snapshot().reserved).toBe(30);
    expect(Math.max(...source.polls.map(({ count }) => count))).toBe(10);
  });

  it.each([1, 2, 10])('keeps up with a source that caps its batches at %i', async (cap) => {
    const { clock, queue, start } = setUp();
    const inner = queue({}, 2).add(1000);
    const poll = ({ count, waitMs }) => inner.poll({ count: Math.min(count, cap), waitMs });
    start({ poll, report: inner.report.bind(inner) }, { concurrency: 50 });
    await clock.advance(2400);
    expect(inner.reports).toHaveLength(1000);
  });
});
