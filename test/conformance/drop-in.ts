// How each adapter treats failures and deadlines, beside the worker that it replaces. These run in the test's process.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { createController } from '../../src/index.ts';
import { httpError } from '../support/world.ts';

const PATIENT = { timeout: 45_000, interval: 50 };
const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);

async function setUp(driver, context, { attempts = 5, leaseSeconds = 120 }) {
  const { startWorker, startNative } = await import(driver.adapter.href);
  const queue = await driver.createQueue({ attempts, leaseSeconds });
  const [starts, ends] = [[], []];
  /** `mode` may be `native`. */
  async function start(work, { mode, ...lane }) {
    const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
    controller.on('warning', () => {});
    const handle = async (id) => {
      starts.push({ id, at: performance.now() });
      await work(id);
      ends.push({ id, at: performance.now() });
    };
    const worker = await (mode === 'native'
      ? startNative(queue.settings, handle, lane)
      : startWorker(queue.settings, handle, { controller, mode, ...lane }));
    context.onTestFinished(() => Promise.resolve(worker.close({ timeoutMs: 0 })).then(() => worker.disconnect?.()));
    return worker;
  }
  const ended = (count) =>
    context.expect.poll(() => new Set(ends.map(({ id }) => id)).size, PATIENT).toBeGreaterThanOrEqual(count);
  return {
    queue,
    start,
    ended,
    started: () => starts.map(({ id }) => id).sort((a, b) => a - b),
    /** From the first start until `count` jobs have succeeded. */
    msUntil: (count) => ended(count).then(() => Math.round(ends[count - 1].at - starts[0].at)),
    settles: (dead) => context.expect.poll(() => queue.state(), PATIENT).toEqual({ left: 0, dead }),
  };
}

/** Gives each mode's result of one trial. */
async function inModes(modes, trial) {
  return Object.fromEntries(await Promise.all(modes.map(async (mode) => [mode, await trial(mode)])));
}

/** The adapter's module also exports `startNative`, which takes only a `concurrency`. */
export function dropIn(driver) {
  const { sickReplicaMs = 30_000, shortLeaseSeconds = 2, jobScale = 1, sickShare = 1 } = driver;
  describe.concurrent('as a drop-in', () => {
    test('a job with one attempt runs once, though every job times out', async (context) => {
      const runs = await inModes(['native', 'fixed', 'observe', 'enforce'], async (mode) => {
        const stage = await setUp(driver, context, { attempts: 1, leaseSeconds: shortLeaseSeconds });
        await stage.queue.add(range(3));
        const timeout = Object.assign(new Error('No answer'), { name: 'TimeoutError' });
        await stage.start(() => sleep(20).then(() => Promise.reject(timeout)), { mode, concurrency: 1 });
        await stage.settles(3);
        return stage.started();
      });
      context.expect(Object.values(runs)).toEqual(Array(4).fill([0, 1, 2]));
    });

    test('a job that waits for its cost past its lease succeeds once', async (context) => {
      const stage = await setUp(driver, context, { leaseSeconds: shortLeaseSeconds, attempts: 20 });
      await stage.queue.add(range(3));
      const quotas = [{ limit: 10, perMs: 2000 * shortLeaseSeconds, unit: 'tokens' }];
      await stage.start(() => sleep(50), { concurrency: 3, quotas, cost: () => ({ tokens: 6 }) });
      await stage.ended(3);
      await stage.settles(0);
      context.expect(stage.started()).toEqual([0, 1, 2]);
    });

    test('a job that has timed out does not run beside itself', async (context) => {
      const stage = await setUp(driver, context, { leaseSeconds: 6 });
      await stage.queue.add([0]);
      let [running, most, calls] = [0, 0, 0];
      const work = async () => {
        most = Math.max(most, ++running);
        await sleep(++calls === 1 ? 3000 : 10);
        running--;
      };
      await stage.start(work, { concurrency: 4, timeoutMs: 300 });
      await context.expect.poll(() => calls, PATIENT).toBe(2);
      await stage.settles(0);
      context.expect(most).toBe(1);
    });

    test('a paused worker leaves a backlog alone until it resumes, and a size is asked of each job', async (context) => {
      const stage = await setUp(driver, context, {});
      await stage.queue.add(range(30));
      let sized = 0;
      const worker = await stage.start(() => sleep(100), { concurrency: 2, size: () => ++sized });
      await context.expect.poll(() => stage.started().length, PATIENT).toBeGreaterThan(3);
      await worker.pause();
      await sleep(1000);
      const before = stage.started().length;
      await sleep(1500);
      context.expect([stage.started().length, before < 30]).toEqual([before, true]);
      await worker.resume();
      await stage.ended(30);
      context.expect([stage.started(), sized >= 30]).toEqual([range(30), true]);
    });

    test('a dead endpoint does not block the healthy jobs behind it', async (context) => {
      const [bad, good] = [150 * jobScale, 50 * jobScale];
      const ms = await inModes(['native', 'fixed', 'enforce'], async (mode) => {
        const stage = await setUp(driver, context, { attempts: 2, leaseSeconds: 30 });
        await stage.queue.add(range(bad + good), (id) => id);
        const work = (id) => sleep(20).then(() => id < bad && Promise.reject(httpError(503)));
        await stage.start(work, { mode, concurrency: 10 });
        return stage.msUntil(good);
      });
      console.log('dead endpoint, ms:', ms);
      context.expect(ms.fixed).toBeLessThan(2 * ms.native + 3000);
      context.expect(ms.enforce).toBeLessThan(30_000);
    });

    test('a sick replica leaves the jobs to a healthy one', async (context) => {
      const jobs = 300 * jobScale;
      const ms = {};
      for (const mode of ['native', 'fixed', 'enforce']) {
        const stage = await setUp(driver, context, { attempts: 1000, leaseSeconds: shortLeaseSeconds });
        const refused = Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });
        await stage.queue.add(range(jobs), (id) => id);
        const workers = await Promise.all([
          stage.start(() => sleep(50), { mode, concurrency: 10 }),
          stage.start(() => sleep(2).then(() => Promise.reject(refused)), { mode, concurrency: 10 }),
        ]);
        ms[mode] = await stage.msUntil(sickShare * jobs);
        await Promise.all(workers.map((worker) => worker.close({ timeoutMs: 0 })));
      }
      console.log('sick replica, ms:', ms);
      context.expect(ms.fixed).toBeLessThan(2 * ms.native + sickReplicaMs / 2);
      context.expect(ms.enforce).toBeLessThan(ms.native + sickReplicaMs);
    });
  });
}
