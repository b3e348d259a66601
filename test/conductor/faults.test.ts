import { once } from 'node:events';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { FakeServer } from './fake-server.ts';
import { completes, fakeStage, gate } from './stage.ts';

const isPoll = ({ path }) => path.includes('/poll/');
const isUpdate = ({ path }) => path === '/api/tasks';
const idleWorkers = (count) =>
  Array.from({ length: count }, (_, n) => ({ taskDefName: `a_long_task_type_name_${n}`, execute() {} }));

describe('polling', () => {
  test.for([
    ['reads zero', { body: {} }],
    ['fails', { status: 500 }],
  ])('goes on when the depth %s', async ([, reply], context) => {
    const stage = await fakeStage(context);
    stage.server.intercept = ({ path }) => (path.endsWith('/sizes') ? reply : undefined);
    const taskDefName = await stage.define();
    stage.run([{ taskDefName, execute() {} }], { mode: 'enforce', maxStandby: 0 });
    await stage.pass(20_000);
    const id = await stage.api.start(taskDefName);
    await stage.pass(5000);
    expect((await stage.taskOf(id)).status).toBe('COMPLETED');
  });

  test('does not run a task beside itself when the server delivers it twice', async (context) => {
    const stage = await fakeStage(context, { store: 'redis' });
    const taskDefName = await stage.define();
    const id = await stage.api.start(taskDefName);
    const [held, ran] = [gate(), []];
    stage.run([{ taskDefName, concurrency: 4, execute: ({ taskId }) => (ran.push(taskId), held.opened) }]);
    await stage.until(() => ran.length > 0);
    stage.server.engine.queueAgain(ran[0]);
    await stage.until(async () => (await stage.taskOf(id)).pollCount === 2);
    await stage.pass(1000);
    held.open();
    expect([(await stage.ended(id)).status, ran.length]).toEqual(['COMPLETED', 1]);
  });

  test('neither drops nor runs above the limit what comes beyond the count', async (context) => {
    const stage = await fakeStage(context, { store: 'redis' });
    stage.server.intercept = (request) => {
      const count = Number(request.query.get('count'));
      if (isPoll(request) && count > 0) request.query.set('count', count + 3);
    };
    const taskDefName = await stage.define();
    const ids = await stage.startMany(taskDefName, 9);
    const seen = { running: 0, most: 0, runs: 0 };
    async function execute() {
      seen.runs++;
      seen.most = Math.max(seen.most, ++seen.running);
      await stage.clock.sleep(300);
      seen.running--;
    }
    stage.run([{ taskDefName, execute, concurrency: 2 }]);
    for (const id of ids) expect((await stage.ended(id)).status).toBe('COMPLETED');
    expect(seen).toEqual({ running: 0, most: 2, runs: 9 });
    expect(stage.codes()).toEqual(['FLYBALL_SURPLUS']);
  });

  test('does not let a SQL store sit on a partial batch, whatever the pollTimeout', async (context) => {
    const stage = await fakeStage(context, { store: 'sql' });
    const taskDefName = await stage.define();
    stage.run([{ taskDefName, execute() {}, concurrency: 50, pollTimeout: 30_000 }]);
    await stage.pass(7000);
    const ids = await stage.startMany(taskDefName, 3);
    await stage.pass(400);
    for (const id of ids) expect((await stage.taskOf(id)).status).toBe('COMPLETED');
    expect(stage.warnings).toEqual([]);
  });

  test('305 idle queues cost a heartbeat each in 5 s, a few threads and one batch of sizes a second', async (context) => {
    const { server, run, pass, warnings } = await fakeStage(context);
    run(idleWorkers(305), { mode: 'enforce' });
    await pass(10_000);
    server.requests = [];
    await pass(10_000);
    const sizes = server.requestsTo('/sizes');
    expect(sizes).toHaveLength(30);
    expect(sizes.flatMap(({ query }) => query.getAll('taskType'))).toHaveLength(3050);
    expect(new Set(server.requestsTo('/poll/').map(({ path }) => path)).size).toBe(305);
    expect(server.requests.length).toBeLessThan(800);
    expect(server.held).toBeLessThanOrEqual(16);
    expect(warnings).toEqual([]);
  });

  test('an update gets through while every long-poll connection is held', async (context) => {
    const stage = await fakeStage(context);
    const taskDefName = await stage.define();
    const id = await stage.api.start(taskDefName);
    const { opened, open } = gate();
    stage.run([{ taskDefName, execute: () => opened }, ...idleWorkers(70)], { maxStandby: 64 });
    await stage.until(() => stage.server.held >= 64);
    open();
    await stage.pass(0);
    expect((await stage.taskOf(id)).status).toBe('COMPLETED');
  });

  test('one hung renewal or heartbeat does not take the later ones with it', async (context) => {
    const stage = await fakeStage(context);
    const { server, clock } = stage;
    const taskDefName = await stage.define({ responseTimeoutSeconds: 30 });
    const id = await stage.api.start(taskDefName);
    const workers = stage.run([{ taskDefName, execute: () => gate().opened, concurrency: 1 }]);
    await stage.until(() => workers.snapshot()[0].inFlight === 1);
    const hung = new Set();
    server.intercept = (request) => {
      if (hung.has(request.path) || !(isPoll(request) || isUpdate(request))) return undefined;
      hung.add(request.path);
      return server.hang(request);
    };
    await stage.pass(35_000);
    server.engine.decide(id);
    expect([hung.size, (await stage.taskOf(id)).status]).toEqual([2, 'IN_PROGRESS']);
    expect(clock.wall() - server.engine.polls.get(taskDefName).lastPollTime).toBeLessThanOrEqual(5000);
  });

  // A real server undoes about one in twenty of the results that a renewal crosses.
  test.for([9900, 10_100])('no renewal crosses the result of a task that takes %i ms', async (ms, context) => {
    const stage = await fakeStage(context);
    const { server, clock } = stage;
    const taskDefName = await stage.define({ responseTimeoutSeconds: 30 });
    const id = await stage.api.start(taskDefName);
    server.intercept = (request) => (isUpdate(request) ? server.hold(1000) : undefined);
    stage.run([{ taskDefName, execute: () => clock.sleep(ms) }]);
    await stage.ended(id);
    await stage.pass(2000);
    const updates = server.requests.filter(isUpdate);
    expect(updates.map(({ body }) => body.status)).toEqual([...(ms > 10_000 ? ['IN_PROGRESS'] : []), 'COMPLETED']);
    expect(updates.at(-1).at - updates[0].at).toBe(ms > 10_000 ? 1000 : 0);
  });

  test.for([
    [{ responseTimeoutSeconds: 10 }, { leaseExtendEnabled: false }],
    [{ timeoutSeconds: 10 }, {}],
  ])('a task that waits for its cost goes back before its %j', async ([taskDef, options], context) => {
    const stage = await fakeStage(context);
    const taskDefName = await stage.define(taskDef);
    const ids = await stage.startMany(taskDefName, 2);
    const quotas = [{ limit: 10, perMs: 15_000, unit: 'tokens' }];
    const waits = [];
    const execute = ({ updateTime }) => void waits.push(stage.clock.wall() - updateTime);
    stage.run([{ taskDefName, execute, concurrency: 2, quotas, cost: () => ({ tokens: 6 }) }], options);
    for (const id of ids) expect((await stage.ended(id)).status).toBe('COMPLETED');
    expect(waits).toEqual([0, expect.toSatisfy((ms) => ms <= 1000)]);
  });

  test.for([
    [0, 'FAILED'],
    [1, 'SCHEDULED'],
  ])('a task with %i retries that a close cuts short is %s', async ([retryCount, status], context) => {
    const stage = await fakeStage(context);
    const taskDefName = await stage.define({ retryCount });
    const id = await stage.api.start(taskDefName);
    const execute = (_, { signal }) => once(signal, 'abort').then(() => Promise.reject(signal.reason));
    const workers = stage.run([{ taskDefName, execute }]);
    await stage.until(() => workers.snapshot()[0].inFlight === 1);
    await stage.awaited(workers.close({ timeoutMs: 100 }));
    expect((await stage.taskOf(id)).status).toBe(status);
  });

  test('sends nothing for a worker that is closed while it prepares', async (context) => {
    const { server, run, pass, awaited, warnings } = await fakeStage(context);
    server.intercept = ({ path }) => (path.endsWith('/taskdefs') ? server.hold(1000) : undefined);
    const workers = run(idleWorkers(1), { registerTaskDef: true });
    await pass(500);
    await awaited(workers.close());
    expect([server.requestsTo('/poll/'), warnings]).toEqual([[], []]);
  });

  test('names a server that is not Conductor', async (context) => {
    const { server, run, pass, warnings } = await fakeStage(context);
    server.intercept = () => ({ body: '<!doctype html>' });
    run(idleWorkers(1));
    await pass(100);
    expect(warnings.find(({ code }) => code === 'FLYBALL_POLL_FAILED').message).toMatch(
      /not what Conductor sends.*URL/,
    );
  });
});

describe('updates', () => {
  test.for([
    { status: 503 },
    { status: 500, body: { message: 'deadlock' } },
    { status: 404, body: { message: 'no route' } },
  ])('are sent again after $status', async (reply, context) => {
    const stage = await fakeStage(context);
    stage.server.intercept = (request) => (isUpdate(request) && request.at < 3000 ? reply : undefined);
    const taskDefName = await stage.define();
    stage.run([{ taskDefName, execute: () => completes({ a: 1 }) }]);
    expect(await stage.ended(await stage.api.start(taskDefName))).toMatchObject(completes({ a: 1 }));
    expect(stage.server.requestsTo('update-v2')).toEqual([]);
  });

  test("for a task that the server does not know are surfaced at once, without the task's input", async (context) => {
    const stage = await fakeStage(context);
    const taskDefName = await stage.define();
    await stage.api.start(taskDefName, 'hunter2');
    const lost = [];
    const execute = () => (stage.server.engine.tasks.clear(), completes({ a: 1 }));
    stage.run([{ taskDefName, execute }], { onReportFailed: (failure) => lost.push(failure) });
    await stage.pass(2000);
    expect(lost).toMatchObject([{ task: { inputData: { value: 'hunter2' } }, error: { status: 404 } }]);
    expect(stage.server.requests.filter(isUpdate)).toHaveLength(1);
    expect(inspect(stage.warnings, { depth: null }) + JSON.stringify(stage.warnings)).not.toContain('hunter2');
  });

  test.for([
    ['landed', true],
    ['did not land', false],
  ])('that ask for a callback take effect once, if the first %s', async ([, lands], context) => {
    const stage = await fakeStage(context);
    const { server } = stage;
    const taskDefName = await stage.define();
    server.intercept = (request) => {
      if (!isUpdate(request)) return undefined;
      server.intercept = undefined;
      if (lands) server.engine.update(request.body);
      return server.hold(1000).then(() => ({ status: 504 }));
    };
    const execute = ({ pollCount }) => (pollCount === 1 ? { callbackAfterSeconds: 0 } : stage.clock.sleep(5000));
    stage.run([{ taskDefName, execute }]);
    expect(await stage.ended(await stage.api.start(taskDefName))).toMatchObject({ status: 'COMPLETED', pollCount: 2 });
  });

  test('that a proxy finds too large fail the task, and are surfaced', async (context) => {
    const stage = await fakeStage(context);
    stage.server.intercept = (request) => (request.body?.outputData?.large ? { status: 413 } : undefined);
    const taskDefName = await stage.define();
    stage.run([{ taskDefName, execute: () => completes({ large: true }) }]);
    const task = await stage.ended(await stage.api.start(taskDefName));
    expect([task.status, stage.codes()]).toEqual(['FAILED', ['FLYBALL_REPORT_FAILED']]);
    expect(task.reasonForIncompletion).toContain('got status 413');
  });

  test('that hand a task back keep the output of its earlier deliveries', async (context) => {
    const stage = await fakeStage(context);
    const taskDefName = await stage.define();
    const id = await stage.api.start(taskDefName);
    const workers = stage.run([{ taskDefName, execute: () => ({ outputData: { step: 1 }, callbackAfterSeconds: 2 }) }]);
    await stage.pass(1500);
    await stage.awaited(workers.close());
    expect(await stage.taskOf(id)).toMatchObject({ status: 'SCHEDULED', pollCount: 2, outputData: { step: 1 } });
  });

  test('still reach the server when a task ends after close has timed out', async (context) => {
    const stage = await fakeStage(context);
    const taskDefName = await stage.define();
    const id = await stage.api.start(taskDefName);
    const { opened, open } = gate();
    let signal;
    const workers = stage.run([{ taskDefName, execute: (_, task) => ((signal = task.signal), opened) }]);
    await stage.until(() => signal);
    expect(await stage.awaited(workers.close({ timeoutMs: 500 }))).toEqual({ running: 1, waiting: 0 });
    expect(signal.aborted).toBe(true);
    open();
    expect((await stage.ended(id)).status).toBe('COMPLETED');
  });
});

describe('stored input on another host', () => {
  async function runWithStore(context, reply) {
    const stage = await fakeStage(context);
    const store = await new FakeServer(stage.clock).start();
    context.onTestFinished(() => store.kill());
    store.intercept = () => reply;
    stage.server.payloadUrl = `${store.url}/bucket?signature=s3cret&key=`;
    stage.server.intercept = ({ path }) => (path === '/api/token' ? { body: { token: 'ours' } } : undefined);
    const taskDefName = await stage.define();
    const id = await stage.api.start(taskDefName, 'x'.repeat(3.2 * 2 ** 20));
    stage.run([{ taskDefName, execute: ({ inputData }) => completes(inputData) }], { keyId: 'k', keySecret: 's' });
    return { store, task: await stage.ended(id) };
  }

  test('is fetched without our token', async (context) => {
    const { store, task } = await runWithStore(context, { body: { big: true } });
    expect(task).toMatchObject(completes({ big: true }));
    expect(store.requests[0].headers).not.toHaveProperty('x-authorization');
  });

  test('fails the task, without quoting the signed address, when it cannot be read', async (context) => {
    const { task } = await runWithStore(context, { status: 403, body: { message: 'bad signature s3cret' } });
    expect(task.reasonForIncompletion).toMatch(/stored externally.*got status 403\.$/);
    expect(JSON.stringify(task)).not.toContain('s3cret');
  });
});
