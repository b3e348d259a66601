import { fileURLToPath } from 'node:url';
import { DelayedError, FlowProducer, Queue, UnrecoverableError, WaitingChildrenError, Worker } from 'bullmq';
import { describe, expect, it } from 'vitest';
import { untilAborted, useRedis } from './support.ts';

const setUp = useRedis();

describe.each(['fixed', 'enforce'])('an existing processor in %s mode', (mode) => {
  it('completes, fails, retries with backoff and reports progress', async () => {
    const { queue, start, events } = setUp();
    await queue.add('good', {});
    await queue.add('fatal', {}, { attempts: 5 });
    await queue.add('flaky', {}, { attempts: 3, backoff: 100 });
    const times = [];
    const worker = start(
      async (job) => {
        if (job.name === 'fatal') throw new UnrecoverableError('never');
        if (job.name === 'flaky' && times.push(Date.now()) < 3) throw new Error('again');
        await job.updateProgress(50);
        return 7;
      },
      { mode },
    );
    const progress = [];
    worker.on('progress', (_, value) => progress.push(value));
    await expect.poll(() => events).toHaveLength(5);
    expect(events.map(String).sort()).toEqual([
      'completed,flaky,7',
      'completed,good,7',
      'failed,fatal,never',
      'failed,flaky,again',
      'failed,flaky,again',
    ]);
    expect(times[2] - times[0]).toBeGreaterThanOrEqual(190);
    expect(progress).toEqual([50, 50]);
    expect(worker).toBeInstanceOf(Worker);
    expect(worker.snapshot()).toMatchObject({ name: queue.name, outcomes: { success: 2, failure: 3 } });
  });

  it('delays its job with DelayedError', async () => {
    const { queue, start, events } = setUp();
    await queue.add('job', {});
    const processor = async (job, token) => {
      if (job.data.until) return Date.now() >= job.data.until - 10;
      await job.updateData({ until: Date.now() + 300 });
      await job.moveToDelayed(job.data.until, token);
      throw new DelayedError();
    };
    const worker = start(processor, { mode });
    await expect.poll(() => events).toEqual([['completed', 'job', true]]);
    expect(worker.snapshot().outcomes).toMatchObject({ success: 1, ignore: 1, failure: 0 });
  });

  it('waits for children with WaitingChildrenError', async () => {
    const { queue, start, events } = setUp();
    await queue.add('parent', {});
    const processor = async (job, token) => {
      if (job.name === 'child') return 5;
      if (job.data.spawned) return Object.values(await job.getChildrenValues());
      await queue.add('child', {}, { parent: { id: job.id, queue: job.queueQualifiedName }, delay: 200 });
      await job.updateData({ spawned: true });
      if (await job.moveToWaitingChildren(token)) throw new WaitingChildrenError();
      return [5];
    };
    start(processor, { mode });
    await expect
      .poll(() => events)
      .toEqual([
        ['completed', 'child', 5],
        ['completed', 'parent', [5]],
      ]);
  });

  it('backs off with RateLimitError', async () => {
    const { start, add, completed, events } = setUp();
    await add(3);
    const times = [];
    const processor = async () => {
      if (times.push(Date.now()) > 1) return;
      await worker.rateLimit(400);
      throw Worker.RateLimitError();
    };
    const worker = start(processor, { mode, limiter: { max: 100, duration: 100 } });
    await completed(3);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(390);
    expect(events.filter(([name]) => name !== 'completed')).toEqual([]);
    expect(worker.snapshot().outcomes).toMatchObject({ success: 3, throttled: 1 });
  });
});

describe("BullMQ's features", () => {
  it('keep priorities, and count prioritised but not delayed jobs as backlog', async () => {
    const { queue, start, add } = setUp();
    await add(10);
    await add(5, { priority: 3 });
    await add(4, { delay: 3_600_000 });
    const worker = start(() => new Promise(() => {}));
    await expect.poll(() => worker.snapshot()).toMatchObject({ inFlight: 1, waiting: 14 });
    expect(await queue.getActiveCount()).toBe(1);
  });

  it("keep to the queue's rate limit", async () => {
    const { start, add, completed } = setUp();
    await add(20);
    const times = [];
    start(async () => void times.push(Date.now()), { concurrency: 50, limiter: { max: 5, duration: 300 } });
    await completed(20);
    expect(times.at(-1) - times[0]).toBeGreaterThan(600);
  });

  it('run flows, and fail a parent whose child failed', async () => {
    const { queue, connection, start, events } = setUp();
    const flows = new FlowProducer({ connection });
    const node = (name, more) => ({ name, queueName: queue.name, ...more });
    await flows.add(node('sum', { children: [node('one'), node('one')] }));
    await flows.add(node('orphan', { children: [node('bad', { opts: { failParentOnFailure: true } })] }));
    await flows.close();
    const processor = async (job) => {
      if (job.name === 'bad') throw new Error('bad');
      return Object.values(await job.getChildrenValues()).reduce((sum, value) => sum + value, 1);
    };
    const worker = start(processor, { concurrency: 4 });
    await expect.poll(() => queue.getJobCounts('completed', 'failed')).toEqual({ completed: 3, failed: 2 });
    await expect.poll(() => events).toContainEqual(['completed', 'sum', 3]);
    await worker.close();
    expect(worker.snapshot()).toMatchObject({ inFlight: 0, outcomes: { success: 3, failure: 1 } });
  });

  it.runIf('upsertJobScheduler' in Queue.prototype)('run job schedulers', async () => {
    const { queue, start, completed } = setUp();
    start(async () => {});
    await queue.upsertJobScheduler('tick', { every: 200, limit: 4 });
    await completed(4);
  });

  it('claim nothing from a paused queue', async () => {
    const { queue, start, add, completed, events } = setUp();
    await queue.pause();
    await add(5);
    const worker = start(async () => {}, { drainDelay: 0.1 });
    await expect.poll(() => worker.snapshot().polls.empty).toBeGreaterThan(2);
    expect([events, worker.snapshot().waiting]).toEqual([[], 0]);
    await queue.resume();
    await completed(5);
  });

  it('wake a long poll for a delayed job, and respect a prefix', async () => {
    const { queue: unprefixed, connection, start, events } = setUp();
    const queue = new Queue(unprefixed.name, { connection, prefix: 'other' });
    // With so long a wait, only a wake-up can bring the job in time.
    const worker = start(async () => 1, { drainDelay: 600, prefix: 'other' });
    await new Promise((resolve) => worker.once('drained', resolve));
    await queue.add('later', {}, { delay: 300 });
    await queue.close();
    await expect.poll(() => events).toEqual([['completed', 'later', 1]]);
    expect(await worker.close()).toEqual({ running: 0, waiting: 0 });
  });

  it('run a sandboxed processor', async () => {
    const { start, add, completed, events } = setUp();
    await add(1);
    const worker = start(fileURLToPath(new URL('sandboxed.cjs', import.meta.url)));
    await completed(1);
    await worker.close();
    expect(events[0][2]).toSatisfy((pid) => pid > 0 && pid !== process.pid);
  });

  it.runIf('cancelJob' in Worker.prototype)('cancel a job through its signal', async () => {
    const { start, add, events } = setUp();
    const [job] = await add(1);
    const worker = start(untilAborted);
    await expect.poll(() => worker.cancelJob(job.id)).toBe(true);
    await expect.poll(() => events).toEqual([['failed', 'job', 'aborted']]);
  });

  it('fail a job whose processor throws nothing, or returns what cannot be stored', async () => {
    const { queue, start, add } = setUp();
    await add(2);
    start(({ data }) => (data.index === 0 ? Promise.reject() : Promise.resolve(1n)));
    await expect.poll(() => queue.getFailedCount()).toBe(2);
  });
});
