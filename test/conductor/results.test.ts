import { createRequire } from 'node:module';
import { getRegisteredWorkers, getTaskContext, worker } from '@io-orkes/conductor-javascript';
import { expect, test } from 'vitest';
import { completes, fakeStage } from './stage.ts';

const commonJs = createRequire(import.meta.url)('@io-orkes/conductor-javascript');
const failed = (reason, status = 'FAILED') => ({ status, reasonForIncompletion: expect.stringMatching(reason) });
const throws = (error) => () => Promise.reject(error);

class OutOfStock extends commonJs.NonRetryableException {
  name = 'OutOfStock';
}
const circular = {};
circular.self = circular;

test.for([
  ['nothing', () => {}, completes({})],
  ['output alone', () => ({ outputData: { a: 1 } }), completes({ a: 1 })],
  ['a BigInt', () => completes({ id: 2n ** 64n }), completes({ id: '18446744073709551616' })],
  ['ids of its own', () => ({ ...completes({}), taskId: 'other' }), completes({})],
  ['a failure', () => ({ status: 'FAILED', reasonForIncompletion: 'no' }), failed('^no$')],
  ['bare output', () => ({ total: 3 }), failed('no status.*outputData')],
  ['a string', () => 'done', failed('no status')],
  ['a wrong status', () => ({ status: 'completed' }), failed("status must be one of 'COMPLETED'.*'completed'")],
  ['an array as output', () => completes([1]), failed('outputData must be an object')],
  ['circular output', () => completes(circular), failed('cannot be sent as JSON')],
  ['a thrown string', throws('plain'), failed('^plain$')],
  ['a thrown undefined', throws(undefined), failed('undefined')],
  ['a thrown object', throws({ message: 'from an API' }), failed('^from an API$')],
  [
    'a renamed subclass from the other build',
    throws(new OutOfStock('none')),
    failed('none', 'FAILED_WITH_TERMINAL_ERROR'),
  ],
  ['a bad callback', (_, context) => context.callbackAfter(-1), failed('callbackAfter must be')],
])('a worker that gives %s', async ([, execute, expected], context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  stage.run([{ taskDefName, execute }]);
  expect(await stage.ended(await stage.api.start(taskDefName))).toMatchObject(expected);
});

test('callbackAfter frees the slot and brings the task back on time', async (context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  const times = [];
  function execute({ pollCount }, { callbackAfter }) {
    times.push(stage.clock.now());
    if (pollCount === 1) callbackAfter(7.5);
  }
  const workers = stage.run([{ taskDefName, execute }]);
  const id = await stage.api.start(taskDefName);
  await stage.pass(3000);
  expect(workers.snapshot()).toMatchObject([{ name: taskDefName, inFlight: 0 }]);
  expect((await stage.ended(id)).status).toBe('COMPLETED');
  expect(times[1] - times[0]).toBeCloseTo(8000, -3);
});

test("timeoutMs aborts the context's signal and fails the task", async (context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  let aborted = false;
  const execute = (_, { signal }) => new Promise((resolve) => (signal.onabort = () => resolve(void (aborted = true))));
  stage.run([{ taskDefName, execute, timeoutMs: 1000 }]);
  expect(await stage.ended(await stage.api.start(taskDefName))).toMatchObject(failed('timeoutMs of 1000'));
  expect(aborted).toBe(true);
});

test("the law sees a returned failure as one, and the user's classify comes first", async (context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  const ids = await stage.startMany(taskDefName, 3);
  const replies = [completes({}), { status: 'FAILED' }, { status: 'FAILED', reasonForIncompletion: 'busy' }];
  const classify = ({ value }) => (value.reasonForIncompletion === 'busy' ? 'overload' : undefined);
  const workers = stage.run([{ taskDefName, execute: ({ inputData }) => replies[inputData.value] }], { classify });
  for (const id of ids) await stage.ended(id);
  expect(workers.snapshot()[0].outcomes).toMatchObject({ success: 1, failure: 1, overload: 1 });
});

test('@worker functions keep their settings, and concurrent tasks their own contexts', async (context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  worker({ taskDefName, concurrency: 3, domain: 'eu', workerId: 'decorated' })(async ({ inputData }) => {
    await stage.clock.sleep(500 - 100 * inputData.value);
    return completes({ seen: getTaskContext().getInput().value });
  });
  const ids = await Promise.all([0, 1, 2].map((value) => stage.api.start(taskDefName, value, { [taskDefName]: 'eu' })));
  const workers = stage.run(getRegisteredWorkers());
  for (const [seen, id] of ids.entries()) {
    expect(await stage.ended(id)).toMatchObject({ ...completes({ seen }), workerId: 'decorated' });
  }
  expect(workers.snapshot()[0].limit).toBe(3);
});

test('a worker that is an instance of a class keeps its this', async (context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  class Greeter {
    taskDefName = taskDefName;
    name = 'not a lane option';
    #greeting = 'hello';
    execute() {
      return completes({ greeting: this.#greeting });
    }
  }
  stage.run([new Greeter()]);
  expect(await stage.ended(await stage.api.start(taskDefName))).toMatchObject(completes({ greeting: 'hello' }));
});
