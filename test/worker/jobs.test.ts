import { describe, expect, it } from 'vitest';
import { gaps, never, setUp, steerable } from './support.ts';

const untilAborted = (_, { signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

describe('reports', () => {
  it('ride out a server restart with the lease kept, and nothing more is claimed meanwhile', async () => {
    const { clock, queue, start, codes } = setUp();
    const renewals = [];
    const source = queue({ renew: async ({ id }) => id === 0 && renewals.push(clock.now()) }).add(10);
    source.report = () => Promise.reject(new Error('down'));
    start(source, { concurrency: 2 });
    await clock.advance(120_000);
    expect(source.out).toBe(2);
    expect(renewals).toHaveLength(12);
    delete source.report;
    await clock.advance(30_000);
    expect(source.reports).toHaveLength(10);
    expect(renewals).toHaveLength(12);
    expect(new Set(codes())).toEqual(new Set(['FLYBALL_REPORT_RETRIED']));
  });

  it.each([
    ['after reportRetryMs', { report: () => Promise.reject(new Error('down')) }, 300_000],
    ['when they hang', { report: never }, 300_000],
    ['at once if the error is final', { report: () => Promise.reject(404), isFinal: (error) => error === 404 }, 0],
  ])('are surfaced with their result %s', async (_, members, afterMs) => {
    const { clock, queue, start, warnings } = setUp();
    const failures = [];
    const onReportFailed = (failure) => failures.push({ ...failure, at: clock.now() });
    const worker = start(queue(members).add(), { handler: () => 42, onReportFailed, standbyWaitMs: 0 });
    await clock.advance(400_000);
    const lost = { job: { id: 0 }, result: { ok: true, value: 42 } };
    expect(failures).toMatchObject([lost]);
    expect(failures[0].at).toSatisfy((at) => at >= afterMs && at <= 1.1 * afterMs);
    expect(warnings.filter(({ code }) => code === 'FLYBALL_REPORT_FAILED')).toMatchObject([lost]);
    expect(worker.snapshot().reserved).toBe(0);
  });

  it('carry a timeout only once the handler has ended, however long that takes', async () => {
    const { clock, queue, start } = setUp();
    const source = queue().add(2);
    start(source, { timeoutMs: 100, handler: ({ id }) => (id === 0 ? clock.sleep(1000) : never()) });
    for (const [ms, count] of [
      [900, 0],
      [200, 1],
      [3_600_000, 1],
    ]) {
      await clock.advance(ms);
      expect(source.reports.map(({ result }) => result.error.code)).toEqual(Array(count).fill('FLYBALL_TIMEOUT'));
    }
  });

  it('that fail are not taken for failing polls', async () => {
    const { clock, queue, start } = setUp();
    const worker = start(queue({ report: never }).add(1), { concurrency: 1 });
    await clock.advance(20_000);
    expect(worker.snapshot().health).toBe('cannotReport');
  });

  it('carry a timeout at once for a job with no retries, while the slot stays with the handler', async () => {
    const { clock, queue, start } = setUp();
    const source = queue({ hasRetries: () => false }).add(2);
    const worker = start(source, { concurrency: 1, timeoutMs: 100, handler: () => clock.sleep(1000) });
    await clock.advance(900);
    expect(source.reports).toMatchObject([{ result: { error: { code: 'FLYBALL_TIMEOUT' } } }]);
    expect(source.jobs).toHaveLength(1);
    await clock.advance(300);
    expect(source.reports).toHaveLength(2);
    expect(await worker.close()).toEqual({ running: 1, waiting: 0 });
  });
});

describe('leases', () => {
  it('are renewed at an interval of each job, and sooner after a failure', async () => {
    const { clock, queue, start } = setUp();
    const renewals = [[], [], []];
    const renew = async ({ id }) => {
      if (renewals[id].push(clock.now()) === 1 && id === 1) throw new Error('blip');
    };
    start(queue({ renew, renewEveryMs: ({ id }) => [3000, 4000][id] }).add(3), { handler: () => clock.sleep(10_000) });
    await clock.advance(30_000);
    expect(renewals).toEqual([[3000, 6000, 9000], [4000, 5000, 9000], []]);
  });

  it('abort the task when they are lost for good', async () => {
    const { clock, queue, start } = setUp();
    const source = queue({ renew: () => Promise.reject(new Error('gone')), isFinal: () => true }).add();
    const worker = start(source, { handler: untilAborted });
    await clock.advance(10_000);
    expect(source.reports[0].result.error.code).toBe('FLYBALL_LEASE_LOST');
    expect(worker.snapshot().outcomes).toMatchObject({ ignore: 1, failure: 0 });
  });
});

describe('a running job', () => {
  it.each(['fixed', 'enforce'])('shows as wedged in %s mode, and heartbeats go on', async (mode) => {
    const { clock, queue, start, codes } = setUp();
    const beats = [0];
    const source = queue({ heartbeat: async () => beats.push(clock.now()) }).add(5);
    const bounds = mode === 'enforce' ? { maxConcurrency: 1 } : {};
    const worker = start(source, { mode, concurrency: 1, ...bounds, handler: never });
    await clock.advance(100_000);
    expect(codes()).toEqual(['FLYBALL_WEDGED']);
    expect(worker.snapshot().oldestSlotAgeMs).toBe(100_000);
    expect(gaps(beats)).toEqual(Array(20).fill(5000));
    expect(source.polls).toHaveLength(1);
  });

  it('counts its time in the queue as residence', async () => {
    const { clock, queue, start } = setUp();
    const worker = start(queue({ queuedAt: () => clock.wall() - 900 }).add());
    await clock.advance(200);
    expect(worker.snapshot()).toMatchObject({ serviceMs: 100, residenceMs: 1000 });
  });
});

describe('close', () => {
  it('before the first poll claims nothing', async () => {
    const { clock, controller, queue, start } = setUp();
    const source = queue().add(5);
    expect(await start(source).close()).toEqual({ running: 0, waiting: 0 });
    expect(source.polls).toEqual([]);
    expect(controller.snapshot().lanes).toEqual([]);
    expect(clock.pending).toBe(0);
  });

  it.each([false, true])('waits for a poll under way and deals with its job (handBack %s)', async (canHandBack) => {
    const { clock, queue, start, finish } = setUp();
    const events = [];
    const source = queue({ afterClose: async () => events.push('closed') });
    if (canHandBack) source.handBack = async () => events.push('handed back');
    const worker = start(source, { handler: () => events.push('ran') });
    await clock.advance(1000);
    const closing = worker.close();
    await clock.advance(1000);
    source.add(3);
    expect(await finish(closing)).toEqual({ running: 0, waiting: 0 });
    expect(events).toEqual([canHandBack ? 'handed back' : 'ran', 'closed']);
    expect(source.polls).toHaveLength(1);
  });

  it('says what was left at its timeout, hands back what it aborts and leaves no timer', async () => {
    const { clock, queue, start, finish } = setUp();
    const events = [];
    const handBack = async ({ id }) => events.push(id);
    const source = queue({ handBack, renew: async () => {}, afterClose: async () => events.push('closed') }).add(5);
    const worker = start(source, { concurrency: 2, handler: untilAborted });
    await clock.advance(10);
    void worker.close();
    expect(await finish(worker.close({ timeoutMs: 500 }))).toEqual({ running: 2, waiting: 0 });
    await clock.advance(0);
    expect(events).toEqual([0, 1, 'closed']);
    expect(source.reports).toEqual([]);
    expect(clock.pending).toBe(0);
  });

  it('surfaces at its timeout the results not reported and the jobs not started', async () => {
    const { clock, queue, start, finish, warnings } = setUp();
    const source = queue({ report: () => Promise.reject(new Error('down')), poll: async () => source.jobs.splice(0) });
    const worker = start(source.add(2), { concurrency: 1 });
    await clock.advance(200);
    expect(await finish(worker.close({ timeoutMs: 100 }))).toEqual({ running: 1, waiting: 1 });
    expect(warnings.slice(-2)).toMatchObject([
      { code: 'FLYBALL_JOB_LEFT', job: { id: 1 } },
      { code: 'FLYBALL_REPORT_FAILED', job: { id: 0 }, result: { ok: true } },
    ]);
    expect(clock.pending).toBe(0);
  });

  it('frees the slots of a poll that outlasts it, and hands back what that brings', async () => {
    const { clock, controller, queue, start, finish } = setUp();
    const returned = [];
    const source = queue({ handBack: async ({ id }) => returned.push(id) });
    const worker = start(source, { mode: 'enforce' });
    await clock.advance(10);
    await finish(worker.close({ timeoutMs: 0 }));
    expect(controller.snapshot().used).toBe(0);
    source.add();
    await clock.advance(10);
    expect(returned).toEqual([0]);
  });

  it('lifts a contracted limit for the jobs already fetched', async () => {
    const { clock, queue, start } = setUp();
    const knob = steerable(1);
    const source = queue().add(1);
    const worker = start(source, { mode: 'enforce', concurrency: 8, law: knob.law, standbyWaitMs: 0 });
    await clock.advance(200);
    source.poll = async () => source.jobs.splice(0);
    source.add(8);
    await clock.advance(150);
    expect(worker.snapshot()).toMatchObject({ limit: 1, inFlight: 1 });
    const closing = worker.close({ timeoutMs: 250 });
    await clock.advance(250);
    expect(await closing).toEqual({ running: 0, waiting: 0 });
    expect(source.reports).toHaveLength(9);
  });

  it('may be called by a handler, and by the controller', async () => {
    const { clock, controller, queue, start, finish } = setUp();
    const [first, second] = [queue().add(50), queue().add(50)];
    const worker = start(first, { handler: () => void worker.close() });
    start(second, { name: 'second' });
    await clock.advance(50);
    expect(first.reports).toHaveLength(1);
    const closing = controller.close();
    expect(() => start(second, { name: 'second' })).toThrow(/closed/);
    expect(await finish(closing)).toEqual({ running: 0, waiting: 0 });
    expect(second).toMatchObject({ out: 0, reports: { length: 16 } });
  });
});
