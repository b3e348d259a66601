import { subscribe } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import * as sdk from '@io-orkes/conductor-javascript';
import { ConductorApi } from '../../servers/conductor-api.ts';
import { runConductorWorkers } from '../../src/queues/conductor/index.ts';
import { createController } from '../../src/index.ts';
import { settle, VirtualClock } from '../support/virtual-clock.ts';
import { FakeServer } from './fake-server.ts';

const STEP_MS = 100;
const PATIENCE_MS = 90_000;
let serial = 0;
/** Definitions are written one at a time, since SQLite fails some of a crowd. */
let defining = Promise.resolve();

export const completes = (outputData) => ({ status: 'COMPLETED', outputData });

/** A promise that handlers wait on until the test opens it. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

/** Workers on a server, real or fake. `pass(ms)` lets time go by for both. */
function createStage({ url, clock, pass }, onTestFinished) {
  const reading = { cpu: 0.1, heap: 0.1 };
  const controller = createController({ clock, sampler: () => reading });
  const warnings = [];
  controller.on('warning', (warning) => warnings.push(warning));
  const api = new ConductorApi(url);

  async function until(condition) {
    for (let waitedMs = 0; waitedMs < PATIENCE_MS; waitedMs += STEP_MS) {
      const result = await condition();
      if (result) return result;
      await pass(STEP_MS);
    }
    throw new Error(`Never true: ${condition}\n${warnings.map(({ message }) => message).join('\n')}`);
  }

  onTestFinished(async () => {
    const closed = controller.close({ timeoutMs: 0 });
    await pass(1);
    await closed;
  });
  return {
    api,
    controller,
    reading,
    warnings,
    pass,
    until,
    /** The warnings that a busy machine does not explain. */
    faults: () => warnings.filter(({ message }) => !message.includes('no answer came within')),
    codes: () => [...new Set(warnings.map(({ code }) => code))],
    run: (workers, options) => runConductorWorkers({ serverUrl: url, workers, controller, sdk, ...options }),
    /** A workflow of one task, both under a new name. */
    async define(taskDef) {
      const name = `task_${process.pid}_${++serial}`;
      await (defining = defining.catch(() => {}).then(() => api.define(name, [name], taskDef)));
      return name;
    },
    async startMany(name, count) {
      const ids = [];
      for (let value = 0; value < count; value++) ids.push(await api.start(name, value));
      return ids;
    },
    taskOf: async (id) => (await api.workflow(id)).tasks.at(-1),
    /** The workflow's last task, once the workflow has ended. */
    ended: (id) => until(() => api.workflow(id).then(({ status, tasks }) => status !== 'RUNNING' && tasks.at(-1))),
    awaited: async (promise) => {
      let done = false;
      const watched = promise.finally(() => (done = true));
      await until(() => done);
      return watched;
    },
  };
}

export const realStage = (url, { onTestFinished }) => createStage({ url, pass: sleep }, onTestFinished);

const underWay = new Set();
subscribe('undici:request:create', ({ request }) => underWay.add(request));
subscribe('undici:request:trailers', ({ request }) => underWay.delete(request));
subscribe('undici:request:error', ({ request }) => underWay.delete(request));

/** Real HTTP in virtual time: the clock moves only while no request is on the wire. */
export async function fakeStage({ onTestFinished }, options) {
  const clock = new VirtualClock();
  const server = await new FakeServer(clock, options).start();
  async function quiet() {
    for (let calm = 0; calm < 2; calm = underWay.size > server.held ? 0 : calm + 1) await settle();
  }
  async function pass(ms) {
    await quiet();
    for (let left = ms; left > 0; left -= STEP_MS) {
      await clock.advance(Math.min(left, STEP_MS));
      await quiet();
    }
  }
  onTestFinished(async () => {
    await server.kill();
    await quiet();
  });
  return { ...createStage({ url: server.url, clock, pass }, onTestFinished), server, clock };
}
