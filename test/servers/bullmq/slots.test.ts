import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Job } from 'bullmq';
import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startChild } from '../../../servers/support/index.ts';
import { gate, untilAborted, useRedis } from './support.ts';

const setUp = useRedis();

describe('slots', () => {
  it('bound the jobs that are active in Redis, through successes and failures', async () => {
    const { queue, start, add } = setUp();
    await add(400);
    let most = 0;
    const processor = async ({ data }) => {
      const active = await queue.getActiveCount();
      most = Math.max(most, active);
      if (data.index % 3 === 0) throw new Error('no');
    };
    start(processor, { concurrency: 5 });
    await expect.poll(() => queue.getJobCounts('completed', 'failed')).toEqual({ completed: 266, failed: 134 });
    expect(most).toBe(5);
  });

  it('follow a raised limit with no job finishing, and a lowered one with none cancelled', async () => {
    const { queue, start, add, completed } = setUp();
    await add(40);
    const dial = { limit: 2, reason: 'dialled' };
    const law = () => ({ record: () => ({ ...dial }), pulse: () => ({ ...dial }) });
    const [first, second] = [gate(), gate()];
    const processor = ({ data }) => (data.index < 12 ? first : second).wait();
    const worker = start(processor, { mode: 'enforce', concurrency: 2, law });
    await expect.poll(() => queue.getActiveCount()).toBe(2);
    dial.limit = 12;
    await expect.poll(() => worker.snapshot().inFlight).toBe(12);
    dial.limit = 3;
    await expect.poll(() => worker.concurrency).toBe(3);
    first.open();
    await expect.poll(() => queue.getJobCounts('completed', 'active')).toEqual({ completed: 12, active: 3 });
    second.open();
    await completed(40);
  });

  it('grow under the default law', async () => {
    const { start, add } = setUp();
    await add(10_000);
    const worker = start(() => sleep(200), { mode: 'enforce', concurrency: 4 });
    await expect.poll(() => worker.snapshot().inFlight).toBeGreaterThan(16);
  });

  it('fail a job at timeoutMs', async () => {
    const { start, add, events } = setUp();
    await add(1);
    start(untilAborted, { timeoutMs: 50 });
    await expect.poll(() => events).toEqual([['failed', 'job', expect.stringContaining('timeoutMs of 50')]]);
  });
});

describe('locks', () => {
  it('are renewed for a job that outlasts them', async () => {
    const { start, add, events } = setUp();
    await add(1);
    let runs = 0;
    start(() => sleep(6000, ++runs), { concurrency: 2, lockDuration: 4000, lockRenewTime: 200, stalledInterval: 200 });
    await expect.poll(() => events).toEqual([['completed', 'job', 1]]);
    expect(runs).toBe(1);
  });

  it('abort the signal when they are lost', async () => {
    const { queue, connection, start, add, warnings } = setUp();
    const [job] = await add(1);
    const worker = start(untilAborted, { lockRenewTime: 50 });
    await expect.poll(() => worker.snapshot().inFlight).toBe(1);
    const client = new Redis(connection);
    await client.del(`${queue.toKey(job.id)}:lock`);
    client.disconnect();
    await expect.poll(() => worker.snapshot().inFlight).toBe(0);
    expect(warnings).toContain('FLYBALL_LEASE_LOST');
  });

  it('let nothing be lost when a worker is killed mid-run', async () => {
    const { queue, connection, start, add, completed } = setUp();
    await add(100);
    const options = { connection, concurrency: 8, lockDuration: 3000, stalledInterval: 300, maxStalledCount: 10 };
    const program = fileURLToPath(new URL('doomed.ts', import.meta.url));
    const child = await startChild(process.execPath, ['--import=tsx', program, JSON.stringify([queue.name, options])]);
    onTestFinished(() => child.kill());
    await expect.poll(() => queue.getJobCounts('completed', 'active')).toEqual({ completed: 20, active: 8 });
    await child.kill();
    const ran = new Set();
    start(async ({ data }) => void ran.add(data.index), { ...options, mode: 'enforce' });
    await completed(100);
    expect(ran.size).toBe(80);
  });

  it('let nothing be lost when Redis restarts mid-run', async () => {
    const { redis, start, add, completed } = setUp();
    await add(50);
    const held = gate();
    const ran = [];
    const worker = start(({ data }) => (ran.push(data.index), held.wait()), { concurrency: 5, runRetryDelay: 100 });
    await expect.poll(() => ran).toHaveLength(5);
    await redis.restart(async () => {
      held.open();
      await expect.poll(() => worker.snapshot().inFlight).toBe(0);
    });
    await completed(50);
    expect(ran).toHaveLength(50);
  });
});

describe('the life of a worker', () => {
  it('starts on run(), pauses after its active jobs, resumes, and closes with all recorded', async () => {
    const { queue, start, add, warnings } = setUp();
    await add(6);
    const held = gate();
    const worker = start(held.wait, { concurrency: 2, autorun: false });
    await worker.waitUntilReady();
    expect([worker.isRunning(), await queue.getActiveCount()]).toEqual([false, 0]);
    const running = worker.run();
    await expect.poll(() => worker.snapshot().inFlight).toBe(2);
    const pausing = worker.pause();
    held.open();
    await pausing;
    expect(await queue.getJobCounts('completed', 'active')).toEqual({ completed: 2, active: 0 });
    expect(worker.isPaused()).toBe(true);
    worker.concurrency = 9;
    expect([worker.concurrency, warnings]).toEqual([2, ['FLYBALL_OPTION_IGNORED']]);
    await worker.resume();
    await expect.poll(() => worker.snapshot().outcomes.success).toBe(6);
    expect(await worker.close()).toEqual({ running: 0, waiting: 0 });
    expect(await queue.getCompletedCount()).toBe(6);
    await running;
  });

  it('claims nothing with a long poll that a pause overtook', async () => {
    const { queue, start, add, completed } = setUp();
    const worker = start(async () => {}, { drainDelay: 600 });
    await new Promise((resolve) => worker.once('drained', resolve));
    await worker.pause();
    await add(1);
    await expect.poll(() => worker.snapshot().reserved).toBe(0);
    expect(await queue.getWaitingCount()).toBe(1);
    await worker.resume();
    await completed(1);
  });

  it.runIf('moveToWait' in Job.prototype)('hands back what a close aborts, with no attempt used', async () => {
    const { queue, start, add } = setUp();
    await add(3);
    const worker = start(untilAborted, { concurrency: 2 });
    await expect.poll(() => worker.snapshot().inFlight).toBe(2);
    expect(await worker.close({ timeoutMs: 50 })).toEqual({ running: 2, waiting: 0 });
    await expect.poll(() => queue.getWaitingCount()).toBe(3);
    expect((await queue.getWaiting()).map(({ attemptsMade }) => attemptsMade)).toEqual([0, 0, 0]);
  });

  it("leaves a shared connection open, and closes its own with the controller's close", async () => {
    const { connection, controller, start, add, completed } = setUp();
    await add(1);
    const client = new Redis({ ...connection, maxRetriesPerRequest: null });
    onTestFinished(() => client.disconnect());
    const connections = async () => (await client.client('LIST')).trim().split('\n').length;
    await expect.poll(connections).toBe(2);
    start(async () => {}, { connection: client });
    start(async () => {});
    await completed(1);
    await controller.close();
    await expect.poll(connections).toBe(2);
  });

  it('refuses bad options by name', () => {
    const { start, controller } = setUp();
    expect(() => start(undefined)).toThrow(/processor must be a function or a file/);
    expect(() => start(() => {}, { connection: undefined })).toThrow(/connection must be/);
    expect(() => start(() => {}, { mode: 'auto' })).toThrow(/mode must be one of/);
    expect(() => start(() => {}, { concurrency: 9, maxConcurrency: 2 })).toThrow(/above maxConcurrency/);
    expect(controller.snapshot().lanes).toEqual([]);
  });
});
