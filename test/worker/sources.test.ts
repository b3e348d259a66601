import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { gaps, never, setUp } from './support.ts';

describe('a source that misbehaves', () => {
  const faults = {
    throws: () => {
      throw new Error('down');
    },
    rejects: () => Promise.reject(new Error('down')),
    'returns nothing': async () => undefined,
    'returns a string': async () => 'jobs',
  };

  it.each(Object.keys(faults))('is backed off with jitter when its poll %s, and used again after', async (fault) => {
    const { clock, queue, start, codes } = setUp();
    const source = queue().add(20);
    const times = [];
    source.poll = () => (times.push(clock.now()), faults[fault]());
    const worker = start(source);
    await clock.advance(50_000);
    expect(gaps(times)[0]).toBeLessThanOrEqual(100);
    const late = gaps(times).slice(7);
    for (const gap of late) expect(gap).toSatisfy((ms) => ms >= 2500 && ms <= 5000);
    expect(new Set(late).size).toBe(late.length);
    expect(worker.snapshot()).toMatchObject({ reserved: 0, waiting: 0, polls: { failed: times.length } });
    expect(codes()).toEqual(['FLYBALL_POLL_FAILED']);
    delete source.poll;
    await clock.advance(5500);
    expect(source.reports).toHaveLength(20);
  });

  it('is polled again after a poll hangs, and what that brings late still runs', async () => {
    const { clock, queue, start } = setUp();
    const source = queue().add(3);
    let answer;
    source.poll = () => (delete source.poll, new Promise((resolve) => (answer = resolve)));
    start(source, { concurrency: 1, requestTimeoutMs: 2000, standbyWaitMs: 0 });
    await clock.advance(3000);
    expect(source.reports).toHaveLength(3);
    answer([{ id: 'late' }]);
    await clock.advance(200);
    expect(source.reports.at(-1).job.id).toBe('late');
  });

  it('does not block other queues when its polls hang', async () => {
    const { clock, queue, start } = setUp({ minCapacity: 4, maxCapacity: 4 });
    const options = { mode: 'enforce', concurrency: 4 };
    for (let index = 0; index < 4; index++) start(queue({ poll: never }), options);
    const source = queue().add(30);
    start(source, options);
    await clock.advance(6000);
    expect(source.reports).toHaveLength(30);
  });

  it('has its surplus run next, within the limit and before any further poll', async () => {
    const { clock, queue, start, codes } = setUp();
    const source = queue().add(10);
    source.poll = async () => (source.polls.push(clock.now()), source.jobs.splice(0));
    const worker = start(source, { concurrency: 2 });
    await clock.advance(50);
    expect(worker.snapshot()).toMatchObject({ inFlight: 2 });
    await clock.advance(460);
    expect(source.reports.map(({ job }) => job.id)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    expect(source.polls[1]).toBe(500);
    expect(codes()).toEqual(['FLYBALL_SURPLUS']);
  });

  it('has its surplus handed back if it can take it, and run if that fails', async () => {
    const { clock, queue, start } = setUp();
    const returned = [];
    const handBack = async ({ id }) => (id === 4 ? Promise.reject(new Error('no')) : returned.push(id));
    const source = queue({ handBack, poll: async () => source.jobs.splice(0) }).add(5);
    start(source, { concurrency: 2 });
    await clock.advance(300);
    expect(returned).toEqual([2, 3]);
    expect(source.reports.map(({ job }) => job.id)).toEqual([0, 1, 4]);
  });

  it('does no harm when every optional method throws', async () => {
    const { clock, queue, start, finish } = setUp();
    const methods = ['backlog', 'heartbeat', 'renew', 'isFinal', 'queuedAt', 'stopWaiting', 'afterClose'];
    const source = queue(Object.fromEntries(methods.map((method) => [method, faults.throws]))).add(2);
    const worker = start(source, { concurrency: 1, handler: () => clock.sleep(12_000) });
    await clock.advance(25_000);
    expect(source.reports.map(({ result }) => result.ok)).toEqual([true, true]);
    expect(await finish(worker.close())).toEqual({ running: 0, waiting: 0 });
  });

  it('may hand out any value as a job, even the same one twice', async () => {
    const { clock, queue, start } = setUp();
    const jobs = [undefined, null, 0, '', 7, 7];
    const source = queue({ jobs: [...jobs] });
    start(source, { handler: (job) => job });
    await clock.advance(10);
    expect(source.reports).toEqual(jobs.map((job) => ({ job, result: { ok: true, value: job } })));
  });
});

describe('in a real process', () => {
  const run = async (program) => {
    const entry = new URL('../../src/feeders/worker/index.ts', import.meta.url).href;
    const code = `import { createWorker } from '${entry}'; ${program}`;
    return (await promisify(execFile)(process.execPath, ['--import=tsx', '--input-type=module', '-e', code])).stdout;
  };

  it.concurrent('lets timers fire beside a source that answers at once, and exits once closed', async () => {
    const program = `
      const source = { poll: async ({ count }) => Array(count).fill(1), report: async () => {} };
      const worker = createWorker({ source, handler: () => {} });
      setTimeout(async () => console.log(JSON.stringify(await worker.close())), 50);`;
    expect(JSON.parse(await run(program))).toEqual({ running: 0, waiting: 0 });
  }, 60_000);

  it.concurrent('stays alive while idle', async () => {
    const program = `
      const worker = createWorker({ source: { poll: async () => [], report: async () => {} }, handler: () => {} });
      setTimeout(() => worker.close().then(() => console.log('alive')), 300).unref();`;
    expect(await run(program)).toBe('alive\n');
  }, 60_000);
});

describe('options', () => {
  const source = { poll: async () => [], report: async () => {} };
  const handler = () => {};
  it.each([
    [{ handler }, /source must be an object with poll\(\) and report\(\), but is undefined/],
    [{ source }, /handler must be a function/],
    [{ source, handler, pollInterval: 5 }, /no option 'pollInterval'.*pollIntervalMs/],
    [{ source, handler, pollIntervalMs: 0 }, /pollIntervalMs must be .* but is 0/],
    [{ source: { ...source, backlog: 5 }, handler }, /source.backlog must be a function, but is 5/],
    [{ source: { ...source, server: { maxStandby: -1 } }, handler }, /server.maxStandby must be .* but is -1/],
    [{ source, handler, minConcurrency: 5, maxConcurrency: 2 }, /minConcurrency \(5\) is above maxConcurrency/],
  ])('are refused by name (%#)', (options, message) => {
    const { controller, clock } = setUp();
    expect(() => createWorker({ ...options, controller })).toThrow(message);
    expect(controller.snapshot().lanes).toEqual([]);
    expect(clock.pending).toBe(0);
  });

  it("leaves a source's own queue and server members alone", async () => {
    const { clock, queue, start } = setUp();
    const own = queue({ queue: [], server: 'localhost' }).add();
    start(own);
    await clock.advance(200);
    expect(own.reports).toHaveLength(1);
  });
});
