// The test plays the SDK's part, on a virtual clock.
import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test } from 'vitest';
import { createTemporalTuner } from '../../src/queues/temporal/index.ts';
import { createFleet } from '../shared/fleet.ts';
import { createWorld, httpError, never } from '../support/world.ts';
import { poolOf } from '../worker/support.ts';

function setUp(options) {
  const world = createWorld();
  return { ...world, ...playSdk(createTemporalTuner({ controller: world.controller, ...options })) };
}

function playSdk(tuner) {
  const supplier = tuner.workerOptions.tuner.activityTaskSlotSupplier;
  const reserve = (signal = new AbortController().signal) => supplier.reserveSlot({}, signal);
  async function execute(permit, activity, info = {}) {
    supplier.markSlotUsed({ permit });
    const { inbound } = tuner.interceptor({ info, cancellationSignal: new AbortController().signal });
    return inbound.execute({}, activity).finally(() => supplier.releaseSlot({ permit }));
  }
  return { tuner, supplier, reserve, execute };
}

test('permits stop at the limit, and an aborted reservation takes none', async () => {
  const { tuner, supplier, reserve } = setUp({ concurrency: 2 });
  const [permit] = [await reserve(), await reserve()];
  const aborter = new AbortController();
  const third = reserve(aborter.signal);
  expect(supplier.tryReserveSlot()).toBe(null);
  aborter.abort('stop');
  await expect(third).rejects.toBe('stop');
  supplier.releaseSlot({ permit });
  supplier.releaseSlot({ permit });
  expect(tuner.snapshot().reserved).toBe(1);
});

test('the lane hears outcomes, and the SDK gets each result as it was', async () => {
  const { tuner, reserve, execute } = setUp();
  const cancelled = Object.assign(new Error(), { name: 'CancelledFailure' });
  expect(await execute(await reserve(), async () => 7)).toBe(7);
  for (const error of [new Error('failed', { cause: httpError(503) }), cancelled]) {
    await expect(execute(await reserve(), () => Promise.reject(error))).rejects.toBe(error);
  }
  expect(tuner.snapshot()).toMatchObject({ limit: 100, reserved: 0, outcomes: { success: 1, overload: 1, ignore: 1 } });
});

test('idle polls leave a pool to other lanes, and their activities still keep to it, each in its own context', async () => {
  const pool = poolOf(2);
  const { clock, reserve, execute, limiter } = setUp({ pool });
  const permits = [await reserve(), await reserve()];
  const other = limiter({ pool }).run(() => clock.sleep(5000));
  await clock.advance(1000);
  const [storage, started] = [new AsyncLocalStorage(), []];
  const activity = () => (started.push(storage.getStore()), clock.sleep(100));
  const both = permits.map((permit, index) => storage.run(index, () => execute(permit, activity)));
  await clock.advance(50);
  expect(started).toEqual([0]);
  await clock.advance(5000);
  await Promise.all([other, ...both]);
  expect([started, pool.snapshot().reserved]).toEqual([[0, 1], 0]);
});

test.each([{}, { quotas: [{ limit: 1000, perMs: 1000 }] }])(
  "an activity waits out another process's Retry-After, and does not run if it has timed out by then (%j)",
  async (terms) => {
    const { time, join } = createFleet();
    const told = join(terms).limiter;
    const { tuner, reserve, execute } = playSdk(join(terms, {}, createTemporalTuner).limiter);
    await time.advance(1000);
    const [permits] = await Promise.all([Promise.all([reserve(), reserve(), reserve()]), time.advance(100)]);
    told.run(() => Promise.reject(httpError(429, { 'retry-after': '5' }))).catch(() => {});
    await time.advance(300);
    const started = [];
    const ended = Promise.allSettled(
      [60_000, 2000, 0].map((startToCloseTimeoutMs, index) =>
        execute(permits[index], async () => started.push(index), { startToCloseTimeoutMs }),
      ),
    );
    await time.advance(4500);
    expect(started).toEqual([]);
    await time.advance(600);
    expect([started, (await ended)[1].reason.code, tuner.snapshot().reserved]).toEqual([[0, 2], 'FLYBALL_TIMEOUT', 0]);
  },
);

test('a permit that the SDK forgets is reclaimed when the worker ends', async () => {
  const pool = poolOf(4);
  const { tuner, reserve, controller } = setUp({ pool });
  await tuner.run({ run: reserve, shutdown() {}, getState: () => 'STOPPED' });
  expect([pool.snapshot().reserved, controller.snapshot().lanes]).toEqual([0, []]);
});

test('a close shuts the worker down only after its activities, or at its timeout', async () => {
  const { tuner, clock, reserve, execute, supplier } = setUp();
  const shutdowns = [];
  void tuner.run({ run: never, shutdown: () => shutdowns.push(clock.now()), getState: () => 'RUNNING' });
  const startedAt = clock.now();
  void execute(await reserve(), never);
  const closed = tuner.close({ timeoutMs: 3000 });
  expect(supplier.tryReserveSlot()).toBe(null);
  await clock.advance(5000);
  expect([await closed, shutdowns]).toEqual([{ running: 1, waiting: 0 }, [startedAt + 3000]]);
});

test('a close waits for an activity that has run past timeoutMs, and no longer', async () => {
  const { tuner, clock, reserve, execute } = setUp({ timeoutMs: 100 });
  const failed = execute(await reserve(), () => clock.sleep(1000)).catch(({ code }) => code);
  const closed = tuner.close();
  await clock.advance(1100);
  expect([await failed, await closed]).toEqual(['FLYBALL_TIMEOUT', { running: 0, waiting: 0 }]);
});

test('a missing interceptor is warned of, and the limit still holds', async () => {
  const { tuner, supplier, reserve, warnings } = setUp({ concurrency: 1 });
  const permit = await reserve();
  supplier.markSlotUsed({ permit });
  expect(supplier.tryReserveSlot()).toBe(null);
  supplier.releaseSlot({ permit });
  expect([warnings.map(({ code }) => code), tuner.snapshot().reserved]).toEqual([
    ['FLYBALL_TEMPORAL_NO_INTERCEPTOR'],
    0,
  ]);
});

test('an unknown option is refused by name', () => {
  expect(() => setUp({ targetCpuUsage: 0.5 })).toThrow("has no option 'targetCpuUsage'");
});
