// What must hold on every Conductor server. `test:slow` runs it on the fake, and `test:servers` on real ones.
import { getTaskContext, NonRetryableException } from '@io-orkes/conductor-javascript';
import { test } from 'vitest';
import { completes, gate } from './stage.ts';

const LARGE = 'x'.repeat(3.2 * 2 ** 20);

/** `open(testContext)` gives a stage. Only some servers keep logs, or serve stored payloads. */
export function contract(open, { keepsLogs, servesPayloads }) {
  const checker = (options) => (title, body) =>
    test(title, options, async (context) => body(await open(context), context.expect));
  const check = checker({});
  // These find a real server cold or load it heavily, which would spoil the timing of tests beside them.
  const alone = checker({ concurrent: false });
  protocol(alone);
  results(check, keepsLogs);
  reportedFailures(check);

  alone('an outage uses up no retries, but a terminal failure stays one', async (stage, expect) => {
    const taskDefName = await stage.define({ retryCount: 1, retryDelaySeconds: 0 });
    const [fatal, ...ids] = await stage.startMany(taskDefName, 4);
    let calls = 0;
    const execute = ({ inputData }) => {
      if (inputData.value === 0) throw new NonRetryableException('never');
      if (++calls <= 7) throw new Error('unavailable');
    };
    stage.run([{ taskDefName, execute, concurrency: 1, classify: ({ ok }) => (ok ? undefined : 'overload') }], {
      outageGraceMs: 600_000,
    });
    for (const id of ids) expect((await stage.ended(id)).status).toBe('COMPLETED');
    expect((await stage.ended(fatal)).status).toBe('FAILED_WITH_TERMINAL_ERROR');
  });

  check('registers a definition, and leaves one alone when told to', async (stage, expect) => {
    const kept = await stage.define({ retryCount: 7 });
    const fresh = `${kept}_new`;
    const options = { registerTaskDef: true, overwriteTaskDef: false };
    const workers = [kept, fresh].map((taskDefName) => ({ taskDefName, execute() {}, taskDef: { retryCount: 2 } }));
    stage.run(workers, options);
    const definition = (name) => stage.api.call('GET', `/metadata/taskdefs/${name}`).catch(() => undefined);
    expect(await stage.until(() => definition(fresh))).toMatchObject({ retryCount: 2 });
    await stage.ended(await stage.api.start(kept));
    expect(await definition(kept)).toMatchObject({ retryCount: 7 });
  });

  alone('externally stored input is read, or the task fails with the fix', async (stage, expect) => {
    const taskDefName = await stage.define();
    const id = await stage.api.start(taskDefName, LARGE);
    stage.run([{ taskDefName, execute: ({ inputData }) => completes({ length: inputData.value.length }) }]);
    const task = await stage.ended(id);
    expect(task.externalInputPayloadStoragePath).toBeTruthy();
    if (servesPayloads) expect(task).toMatchObject(completes({ length: LARGE.length }));
    else expect(task.reasonForIncompletion).toMatch(/stored externally.*external-payload-storage\.type/);
  });

  alone('none of 305 task types goes unpolled', async (stage, expect) => {
    const last = await stage.define();
    const names = [...Array.from({ length: 304 }, (_, index) => `${last}_with_a_long_name_${index}`), last];
    const workers = stage.run(
      names.map((taskDefName) => ({ taskDefName, execute() {} })),
      { mode: 'enforce' },
    );
    await stage.until(() => workers.snapshot().every(({ polls }) => polls.empty > 0));
    expect((await stage.ended(await stage.api.start(last))).status).toBe('COMPLETED');
    expect(stage.faults()).toEqual([]);
  });
}

function protocol(check) {
  check('a poll for no tasks marks the poller active and claims nothing', async ({ api, define, taskOf }, expect) => {
    const name = await define();
    const id = await api.start(name);
    expect(await api.call('GET', `/tasks/poll/batch/${name}?count=0&timeout=0&workerid=me`)).toEqual([]);
    expect(await api.call('GET', `/tasks/queue/polldata?taskType=${name}`)).toMatchObject([{ workerId: 'me' }]);
    expect(await taskOf(id)).toMatchObject({ status: 'SCHEDULED', pollCount: 0 });
  });

  check('sizes takes raw queue names, but not 305 of them at once', async ({ api, define }, expect) => {
    const name = await define();
    await api.start(name, 1, { [name]: 'eu' });
    const sizes = (names) => api.call('GET', `/tasks/queue/sizes?${names.map((n) => `taskType=${n}`).join('&')}`);
    expect(await sizes([name, `eu:${name}`])).toEqual({ [name]: 0, [`eu:${name}`]: 1 });
    await expect(sizes(Array(305).fill('q'.repeat(24)))).rejects.toThrow('got 400');
  });

  check('refuses a wait over 5 s, an unknown task and a result without a status', async ({ api, define }, expect) => {
    const name = await define();
    const workflowInstanceId = await api.start(name);
    const [{ taskId }] = (await api.workflow(workflowInstanceId)).tasks;
    const update = (fields) => api.call('POST', '/tasks', { workflowInstanceId, ...fields });
    await expect(api.call('GET', `/tasks/poll/batch/${name}?timeout=5001`)).rejects.toThrow('got 400');
    await expect(update({ taskId: 'none', status: 'COMPLETED' })).rejects.toThrow('got 404');
    await expect(update({ taskId })).rejects.toThrow('got 500');
  });
}

function results(check, keepsLogs) {
  const logsOf = async ({ api, until }, { taskId }) => {
    const read = () => api.call('GET', `/tasks/${taskId}/log`).then((logs) => logs.length > 0 && logs);
    return (await until(read)).map(({ log }) => log.split('\n')[0]).sort();
  };

  for (const mode of ['fixed', 'observe', 'enforce']) {
    check(`runs workflows of two tasks in ${mode} mode`, async (stage, expect) => {
      const [first, second] = [await stage.define(), await stage.define()];
      await stage.api.define(`${first}_both`, [first, second]);
      const ids = await stage.startMany(`${first}_both`, 5);
      const execute = ({ inputData }) => completes({ doubled: inputData.value * 2 });
      const workers = [first, second].map((taskDefName) => ({ taskDefName, execute }));
      stage.run(workers, { mode, workerId: 'box 7' });
      for (const [value, id] of ids.entries()) {
        const expected = { ...completes({ doubled: value * 2 }), taskType: second, workerId: 'box 7', pollCount: 1 };
        expect(await stage.ended(id)).toMatchObject(expected);
      }
      expect(stage.faults()).toEqual([]);
    });
  }

  check("a throw fails the task, and the SDK's NonRetryableException ends it", async (stage, expect) => {
    const taskDefName = await stage.define();
    const [plain, terminal] = await stage.startMany(taskDefName, 2);
    function execute({ inputData }, { log }) {
      log('about to throw');
      throw inputData.value === 0 ? new Error('déjà vu') : new NonRetryableException('no such order');
    }
    stage.run([{ taskDefName, execute }]);
    const failed = await stage.ended(plain);
    expect(failed).toMatchObject({ status: 'FAILED', reasonForIncompletion: 'déjà vu' });
    const ended = { status: 'FAILED_WITH_TERMINAL_ERROR', reasonForIncompletion: 'no such order' };
    expect(await stage.ended(terminal)).toMatchObject(ended);
    if (keepsLogs) expect(await logsOf(stage, failed)).toEqual(['Error: déjà vu', 'about to throw']);
  });

  check('getTaskContext() carries logs, output and a callback', async (stage, expect) => {
    const taskDefName = await stage.define();
    const id = await stage.api.start(taskDefName);
    async function execute({ outputData }) {
      await Promise.resolve();
      const context = getTaskContext();
      if (context.getPollCount() === 1) {
        context.setCallbackAfter(1);
        context.setOutput({ step: 1 });
        return { status: 'IN_PROGRESS' };
      }
      context.addLog('second delivery');
      context.setOutput({ before: outputData.step, both: 'context' });
      return completes({ both: 'result' });
    }
    stage.run([{ taskDefName, execute }]);
    const task = await stage.ended(id);
    expect(task).toMatchObject({ ...completes({ before: 1, both: 'result' }), pollCount: 2 });
    if (keepsLogs) expect(await logsOf(stage, task)).toEqual(['second delivery']);
  });

  check('a task that a poll brings during close goes back to the queue', async (stage, expect) => {
    const taskDefName = await stage.define();
    const ran = [];
    const execute = ({ taskId }) => void ran.push(taskId);
    const workers = stage.run([{ taskDefName, execute }]);
    await stage.pass(500);
    const closed = workers.close();
    const id = await stage.api.start(taskDefName);
    expect(await stage.awaited(closed)).toEqual({ running: 0, waiting: 0 });
    expect([ran, (await stage.taskOf(id)).status]).toEqual([[], 'SCHEDULED']);
    stage.run([{ taskDefName, execute }]);
    expect((await stage.ended(id)).status).toBe('COMPLETED');
  });
}

/** Failures that users of other clients have reported. faults.test.ts has those that need a server to misbehave. */
function reportedFailures(check) {
  function busyWorker(stage, taskDefName, settings) {
    const { opened, open } = gate();
    const started = [];
    const execute = ({ taskId }) => (started.push(taskId), opened.then(() => completes({})));
    return { started, open, workers: stage.run([{ taskDefName, execute, ...settings }]) };
  }
  const statuses = async (stage, ids) =>
    (await Promise.all(ids.map(stage.taskOf))).map(({ status }) => String(status)).sort();

  check('a busy worker claims nothing that it cannot start', async (stage, expect) => {
    const name = await stage.define();
    const ids = await stage.startMany(name, 5);
    const { started, open } = busyWorker(stage, name, { concurrency: 2 });
    await stage.until(() => started.length === 2);
    await stage.pass(6000);
    expect(await statuses(stage, ids)).toEqual(['IN_PROGRESS', 'IN_PROGRESS', 'SCHEDULED', 'SCHEDULED', 'SCHEDULED']);
    open();
    for (const id of ids) expect((await stage.ended(id)).status).toBe('COMPLETED');
  });

  check('a deep queue that the server will not deliver is not hammered', async (stage, expect) => {
    const name = await stage.define({ concurrentExecLimit: 1 });
    await stage.startMany(name, 12);
    const { started, workers } = busyWorker(stage, name, { mode: 'enforce' });
    await stage.until(() => started.length > 0);
    await stage.pass(10_000);
    const [{ polls, reserved }] = workers.snapshot();
    expect(polls.empty + polls.delivered).toBeLessThan(25);
    expect(reserved).toBeLessThanOrEqual(1);
  });

  check('a renewed lease outlasts the response timeout and gives the task to nobody else', async (stage, expect) => {
    const name = await stage.define({ responseTimeoutSeconds: 12 });
    const id = await stage.api.start(name);
    const { started, open } = busyWorker(stage, name);
    await stage.until(() => started.length === 1);
    await stage.pass(15_000);
    await stage.api.call('PUT', `/workflow/decide/${id}`);
    open();
    expect(await stage.ended(id)).toMatchObject({ status: 'COMPLETED', pollCount: 1 });
    expect([started.length, stage.faults()]).toEqual([1, []]);
  });

  check('a result that comes after the timeout is surfaced, not lost in silence', async (stage, expect) => {
    const taskDefName = await stage.define({ responseTimeoutSeconds: 2 });
    const id = await stage.api.start(taskDefName);
    const { opened, open } = gate();
    const lost = [];
    const execute = () => opened.then(() => completes({ total: 42 }));
    stage.run([{ taskDefName, execute }], {
      leaseExtendEnabled: false,
      onReportFailed: (failure) => lost.push(failure),
    });
    await stage.until(async () => {
      await stage.api.call('PUT', `/workflow/decide/${id}`);
      return (await stage.taskOf(id)).status === 'TIMED_OUT';
    });
    open();
    await stage.until(() => lost.length > 0);
    const error = { code: 'FLYBALL_CONDUCTOR_TOO_LATE' };
    expect(lost).toMatchObject([
      { task: { workflowInstanceId: id }, result: { value: completes({ total: 42 }) }, error },
    ]);
  });

  const states = {
    idle: {},
    'idle without a long poll': { pollTimeout: 0 },
    saturated: { concurrency: 1 },
    paused: { paused: true },
    'paused for memory': { mode: 'enforce' },
  };
  for (const [state, settings] of Object.entries(states)) {
    check(`a worker that is ${state} keeps its domain`, async (stage, expect) => {
      const name = await stage.define();
      if (state === 'paused for memory') stage.reading.heap = 0.99;
      if (state === 'saturated') await stage.api.start(name, 0, { [name]: 'eu' });
      busyWorker(stage, name, { domain: 'eu', ...settings });
      await stage.pass(17_000);
      expect(stage.controller.snapshot().paused).toBe(state === 'paused for memory');
      const routed = async (domains) =>
        (await stage.taskOf(await stage.api.start(name, 1, { [name]: domains }))).domain;
      expect([await routed('eu,fallback'), await routed('us,fallback')]).toEqual(['eu', 'fallback']);
    });
  }

  check('an empty domain is no domain', async (stage, expect) => {
    const taskDefName = await stage.define();
    stage.run([{ taskDefName, execute() {}, domain: '' }]);
    expect((await stage.ended(await stage.api.start(taskDefName))).status).toBe('COMPLETED');
  });

  check('close lets running tasks finish and report, and takes no more', async (stage, expect) => {
    const name = await stage.define();
    const ids = await stage.startMany(name, 3);
    const { started, open, workers } = busyWorker(stage, name, { concurrency: 2 });
    await stage.until(() => started.length === 2);
    const closed = workers.close();
    await stage.pass(500);
    open();
    expect(await stage.awaited(closed)).toEqual({ running: 0, waiting: 0 });
    expect(await statuses(stage, ids)).toEqual(['COMPLETED', 'COMPLETED', 'SCHEDULED']);
  });
}

/** `server` has `kill()` and `restart()`. Tasks end while it is down. */
export async function survivesRestart(stage, server, expect) {
  const taskDefName = await stage.define();
  const ids = await stage.startMany(taskDefName, 12);
  const { opened, open } = gate();
  const ran = [];
  const execute = ({ inputData }) => (ran.push(inputData.value), opened.then(() => completes(inputData)));
  stage.run([{ taskDefName, execute }], { concurrency: 8 });
  await stage.until(() => ran.length === 8);
  await server.kill();
  open();
  await stage.until(() => stage.codes().includes('FLYBALL_REPORT_RETRIED'));
  await server.restart();
  for (const [value, id] of ids.entries()) expect(await stage.ended(id)).toMatchObject(completes({ value }));
  expect(ran).toHaveLength(12);
  expect(stage.codes()).not.toContain('FLYBALL_REPORT_FAILED');
}
