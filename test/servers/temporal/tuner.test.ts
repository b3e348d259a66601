import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { installTemporal, loadTemporal, startTemporal } from '../../../servers/temporal.ts';
import { createController } from '../../../src/index.ts';
import { createTemporalTuner } from '../../../src/queues/temporal/index.ts';
import { range } from '../../conformance/suite.ts';
import { compile } from '../../support/compile.ts';
import { FULL } from '../../support/full.ts';
import { httpError } from '../../support/world.ts';
import { poolOf, steerable } from '../../worker/support.ts';
import { runExample, startProgram } from '../support.ts';

let server;
let serial = 0;
beforeAll(async () => {
  server = await startTemporal();
});
afterAll(() => server?.stop());

const ONCE = { startToCloseTimeout: 120_000, retry: { maximumAttempts: 1 } };

async function start({ onTestFinished }, lane, work, workerOptions) {
  const { NativeConnection, Worker } = loadTemporal(server.folder, 'worker');
  const connection = await NativeConnection.connect({ address: server.address });
  const controller = createController({ sampler: () => ({ cpu: 0.1, heap: 0.1 }) });
  const tuner = createTemporalTuner({ controller, ...lane });
  const taskQueue = `queue-${serial++}`;
  const options = { connection, taskQueue, activities: { work }, ...workerOptions, ...tuner.workerOptions };
  const worker = await Worker.create(options);
  const running = tuner.run(worker);
  onTestFinished(() => tuner.close().then(() => running.then(() => connection.close())));
  return { tuner, worker, running, taskQueue, controller };
}

describe.concurrent('the tuner', () => {
  test("follows the law's limit, and tells it each latency and outcome", async (context) => {
    const { expect } = context;
    const law = steerable(12);
    const levels = [];
    const { tuner, taskQueue } = await start(
      context,
      { mode: 'enforce', concurrency: 12, law: law.law },
      async (id) => {
        if (levels.push(tuner.snapshot().inFlight) === 30) law.limit = 3;
        await sleep(400);
        if (id === 5) throw httpError(503);
      },
    );
    expect(await (await server.fanOut(range(66), { taskQueue, ...ONCE })).failed()).toEqual([5]);
    expect([Math.max(...levels) > 3, Math.max(...levels) <= 12, Math.max(...levels.slice(-10))]).toEqual([
      true,
      true,
      3,
    ]);
    expect(tuner.snapshot().outcomes).toMatchObject({ success: 65, overload: 1 });
    expect(Math.min(...law.samples.map(({ latencyMs }) => latencyMs))).toBeGreaterThan(390);
  });

  test('governs eager activities, and leaves local ones alone', async (context) => {
    let most = 0;
    const work = () => sleep(50).then(() => (most = Math.max(most, tuner.snapshot().inFlight)));
    const { workflowBundle } = server;
    const { tuner, taskQueue } = await start(context, { concurrency: 14 }, work, { workflowBundle });
    for (const local of [false, true]) await (await server.fanOut(range(30), { local, ...ONCE }, taskQueue)).failed();
    context.expect(tuner.snapshot().outcomes.success).toBe(30);
    context.expect(most).toBeLessThanOrEqual(14);
  });

  test.for(['idle', 'busy'])("leaks no permit at the SDK's own shutdown, when %s", async (state, context) => {
    const pool = poolOf(3);
    const { tuner, worker, running, taskQueue, controller } = await start(context, { pool }, () => sleep(300));
    if (state === 'busy') await server.fanOut(range(30), { taskQueue, ...ONCE });
    await context.expect
      .poll(() => (state === 'busy' ? tuner.snapshot().inFlight === 3 : worker.getState() === 'RUNNING'))
      .toBe(true);
    worker.shutdown();
    await running;
    context.expect([pool.snapshot().reserved, controller.snapshot().lanes]).toEqual([0, []]);
  });

  test('fails no activity by a close, even one that heeds cancellation and has one attempt', async (context) => {
    const activity = loadTemporal(server.folder, 'activity');
    const { tuner, taskQueue } = await start(context, { concurrency: 4 }, () => activity.sleep(1000));
    const workflow = await server.fanOut(range(4), { taskQueue, ...ONCE });
    await context.expect
      .poll(() => tuner.snapshot())
      .toSatisfy(({ inFlight, outcomes }) => inFlight + outcomes.success === 4);
    await tuner.close();
    context.expect(await workflow.failed()).toEqual([]);
  });

  test('keeps an activity alive that waits for its cost past its heartbeatTimeout', async (context) => {
    const lane = { quotas: [{ limit: 10, perMs: 5000, unit: 'tokens' }], cost: ({ args }) => ({ tokens: args[0] }) };
    const ran = [];
    const { taskQueue } = await start(context, lane, async () => ran.push(performance.now()));
    const workflow = await server.fanOut([6, 7], { taskQueue, ...ONCE, heartbeatTimeout: 2000 });
    context.expect(await workflow.failed()).toEqual([]);
    context.expect(ran[1] - ran[0]).toBeGreaterThan(4900);
  });

  test.runIf(FULL).for(['1.12.1', '1.20.3'])(
    'works with SDK %s',
    { concurrent: false },
    async (version, { expect }) => {
      const queue = { folder: await installTemporal(version), address: server.address, taskQueue: `old-${version}` };
      const adapter = new URL('adapter.ts', import.meta.url).href;
      const settings = { adapter, queue, lane: { mode: 'enforce', concurrency: 3 } };
      const program = await startProgram(new URL('../../conformance/program.js', import.meta.url), settings);
      expect(await (await server.fanOut(range(20), { taskQueue: queue.taskQueue, ...ONCE })).failed()).toEqual([]);
      expect(await program.close()).toEqual({ running: 0, waiting: 0 });
      expect(program.log()).not.toContain('FLYBALL_');
    },
  );
});

test("fits the SDK's types", ({ expect }) => {
  const sdk = createRequire(`${server.folder}/`).resolve('@temporalio/worker');
  const program = `import { Worker } from '${sdk}';
    import { createTemporalTuner } from 'flyball/temporal';
    const tuner = createTemporalTuner();
    await tuner.run(await Worker.create({ taskQueue: 'images', ...tuner.workerOptions }));`;
  expect(compile({ 'worker.ts': program })).toEqual([]);
});

test('runs the example', async ({ expect }) => {
  const output = await runExample('temporal/worker.js', { TEMPORAL_ADDRESS: server.address }, server.folder);
  expect(output).toContain('Resized 100 images.');
});
