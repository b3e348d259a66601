// A mock of SQS on a virtual clock, for what ElasticMQ does differently from AWS and for what takes hours.
import { expect, test } from 'vitest';
import { createSqsConsumer } from '../../src/queues/sqs/index.ts';
import { createWorld, never } from '../support/world.ts';

const queueUrl = 'https://sqs.invalid/1/orders';
const awsError = (name, status = 400) =>
  Object.assign(new Error(name), {
    name,
    $fault: status < 500 ? 'client' : 'server',
    $metadata: { httpStatusCode: status },
  });
const failing = (Code, SenderFault) => (input) => ({
  Failed: input.Entries.map(({ Id }) => ({ Id, Code, SenderFault })),
});

function setUp(messages, options = {}, answers = {}) {
  const world = createWorld();
  const { clock, controller } = world;
  const waiting = Array.from({ length: messages }, (_, id) => ({
    MessageId: `${id}`,
    ReceiptHandle: `${id}`,
    Attributes: { MessageGroupId: 'one' },
  }));
  const usual = {
    GetQueueAttributes: () => ({
      Attributes: { VisibilityTimeout: '30', ApproximateNumberOfMessages: `${waiting.length}` },
    }),
    async ReceiveMessage({ WaitTimeSeconds, MaxNumberOfMessages }) {
      await clock.sleep(waiting.length > 0 ? 1 : 1000 * WaitTimeSeconds);
      // On AWS a receive that does not wait may miss messages.
      return { Messages: WaitTimeSeconds > 0 ? waiting.splice(0, MaxNumberOfMessages) : [] };
    },
  };
  const calls = [];
  const sqs = {
    async send({ constructor, input }) {
      const name = constructor.name.replace('Command', '');
      calls.push({ name, at: clock.now(), ...input });
      return (answers[name] ?? usual[name])?.(input) ?? {};
    },
  };
  const handleMessage = (message) => clock.sleep(100).then(() => message);
  const consumer = createSqsConsumer({ queueUrl, sqs, controller, handleMessage, ...options });
  const events = [];
  for (const name of ['message_processed', 'error', 'processing_error', 'timeout_error', 'stopped']) {
    consumer.on(name, (...args) => events.push([name, ...args]));
  }
  consumer.start();
  const named = (name) => events.filter(([other]) => other === name).map(([, first]) => first);
  return { ...world, consumer, calls, named, sent: (name) => calls.filter((call) => call.name === name) };
}

test.for([
  [{}, 180],
  [{ mode: 'enforce', concurrency: 50 }, 180],
  [{ waitTimeSeconds: 5 }, 720],
  [{ pollingWaitTimeMs: 40_000 }, 60],
])(
  'an idle hour with %o costs the %i receives of sqs-consumer, and a reading a minute',
  async ([options, receives]) => {
    const { clock, calls, sent } = setUp(0, options);
    await clock.advance(3_599_000);
    expect([sent('ReceiveMessage').length, calls.length]).toEqual([receives, receives + 60]);
  },
);

test('pollingWaitTimeMs parts all receives, as a throttle would', async () => {
  const { clock, sent } = setUp(1000, { pollingWaitTimeMs: 1000, batchSize: 5 });
  await clock.advance(9900);
  expect(sent('ReceiveMessage')).toHaveLength(10);
});

test('deletes go in batches, and only an entry that failed is sent again', async () => {
  let isFirst = true;
  const DeleteMessageBatch = ({ Entries }) => {
    const Failed = Entries.filter(({ ReceiptHandle }) => ReceiptHandle === '7' && isFirst);
    if (Failed.length > 0) isFirst = false;
    return { Failed: Failed.map(({ Id }) => ({ Id, Code: 'InternalError', SenderFault: false })) };
  };
  const { clock, sent, named } = setUp(100, { batchSize: 10 }, { DeleteMessageBatch });
  await clock.advance(5000);
  const deleted = sent('DeleteMessageBatch').flatMap(({ Entries }) => Entries);
  expect([named('message_processed').length, deleted.length, named('error')]).toEqual([100, 101, []]);
  expect(sent('DeleteMessageBatch').length).toBeLessThan(25);
});

test('a delete that is refused is an error event, not a processed message', async () => {
  const { clock, named, sent } = setUp(1, {}, { DeleteMessageBatch: failing('ReceiptHandleIsInvalid', true) });
  await clock.advance(5000);
  expect(named('error')).toMatchObject([
    { name: 'SQSError', code: 'ReceiptHandleIsInvalid', messageIds: ['0'], queueUrl },
  ]);
  expect([named('message_processed'), sent('DeleteMessageBatch').length]).toEqual([[], 1]);
});

test('no extension asks for more than 12 hours from the receive', async () => {
  const { clock, sent } = setUp(1, { visibilityTimeout: 7200, handleMessage: never });
  await clock.advance(13 * 3_600_000);
  const ends = sent('ChangeMessageVisibilityBatch').map(({ at, Entries }) => at / 1000 + Entries[0].VisibilityTimeout);
  expect(Math.max(...ends)).toBeGreaterThan(43_100);
  expect(Math.max(...ends)).toBeLessThanOrEqual(43_200);
});

test.for([
  ['a late extension aborts', failing('AWS.SimpleQueueService.MessageNotInflight', true), true],
  ['an expired receipt aborts', failing('InvalidParameterValue', true), true],
  ['a missing permission does not abort', () => Promise.reject(awsError('AccessDenied', 403)), false],
  ['throttling does not abort', () => Promise.reject(awsError('RequestThrottled')), false],
])('%s the handler', async ([, ChangeMessageVisibilityBatch, aborted]) => {
  let signal;
  const handleMessage = (_, task) => ((signal = task.signal), never());
  const { clock } = setUp(1, { handleMessage }, { ChangeMessageVisibilityBatch });
  await clock.advance(25_000);
  expect(signal.aborted).toBe(aborted);
});

test('without the right to read attributes it asks once, says so, and works', async () => {
  const GetQueueAttributes = () => Promise.reject(awsError('AccessDenied', 403));
  const { clock, sent, named, warnings } = setUp(3, {}, { GetQueueAttributes });
  await clock.advance(300_000);
  expect([sent('GetQueueAttributes').length, named('message_processed').length]).toEqual([1, 3]);
  expect(warnings.map(({ message }) => message)).toEqual([expect.stringContaining('set visibilityTimeout')]);
});

test('OverLimit waits for authenticationErrorTimeout', async () => {
  const { clock, named } = setUp(0, {}, { ReceiveMessage: () => Promise.reject(awsError('OverLimit')) });
  await clock.advance(29_000);
  expect(named('error').map(({ code }) => code)).toEqual(['OverLimit', 'OverLimit', 'OverLimit']);
});

test('handleMessageTimeout frees the slot of a handler that never ends', async () => {
  const options = { handleMessage: never, handleMessageTimeout: 50, outageGraceMs: 0, terminateVisibilityTimeout: 7 };
  const { clock, named, sent } = setUp(3, options);
  await clock.advance(1000);
  expect(named('timeout_error').map(({ messageIds }) => messageIds[0])).toEqual(['0', '1', '2']);
  await clock.advance(600_000);
  const seconds = sent('ChangeMessageVisibilityBatch').map(({ Entries }) => Entries[0].VisibilityTimeout);
  expect([seconds.slice(-3), seconds.length < 30]).toEqual([[7, 7, 7], true]);
});

test('a message stays hidden while its handler runs on past handleMessageTimeout', async () => {
  const handleMessage = () => world.clock.sleep(45_000);
  const world = setUp(1, { handleMessage, handleMessageTimeout: 50, terminateVisibilityTimeout: true });
  await world.clock.advance(100_000);
  const changes = world.sent('ChangeMessageVisibilityBatch');
  expect(changes.map(({ at, Entries }) => [Math.round(at / 1000), Entries[0].VisibilityTimeout])).toEqual([
    ...[10, 20, 30, 40].map((second) => [second, 30]),
    [45, 0],
  ]);
});

test('messages that wait behind short ones of their FIFO group stay invisible', async () => {
  const handleMessage = (message) => world.clock.sleep(9000).then(() => message);
  const world = setUp(11, { queueUrl: `${queueUrl}.fifo`, batchSize: 10, handleMessage });
  await world.clock.advance(85_000);
  const hidden = world
    .sent('ChangeMessageVisibilityBatch')
    .filter(({ Entries }) => Entries.some(({ ReceiptHandle }) => ReceiptHandle === '4'));
  expect(hidden[0].at).toBeLessThan(20_000);
});

test('a failing postReceiveMessageCallback or listener discards nothing', async () => {
  const { clock, named, consumer } = setUp(2, { postReceiveMessageCallback: () => Promise.reject(new Error('no')) });
  consumer.on('message_received', () => JSON.parse('{'));
  await clock.advance(1000);
  expect(named('message_processed')).toHaveLength(2);
});

test('a quick stop and start keep to one limit, and updateOption takes effect', async () => {
  let [running, most] = [0, 0];
  const handleMessage = async (message) => {
    most = Math.max(most, ++running);
    await clock.sleep(100);
    running--;
    return message;
  };
  const { clock, consumer, named, warnings } = setUp(200, { batchSize: 3, handleMessage });
  for (let round = 0; round < 5; round++) {
    await clock.advance(130);
    consumer.stop();
    consumer.start();
  }
  expect([most, named('stopped').length]).toEqual([3, 5]);
  consumer.updateOption('batchSize', 8);
  await clock.advance(10_000);
  expect([most, named('message_processed').length, warnings]).toEqual([8, 200, []]);
});

test('consumers of one queue add up, as they did, unless they are given one name', () => {
  const { controller } = setUp(0, { batchSize: 10 });
  const sqs = { send: never };
  for (const name of [undefined, 'shared', 'shared']) {
    createSqsConsumer({ queueUrl, sqs, controller, name, batchSize: 10, handleMessage: never }).start();
  }
  expect(controller.snapshot().lanes.map(({ name, limit }) => `${name} ${limit}`)).toEqual([
    'orders 10',
    'orders-2 10',
    'shared 10',
  ]);
});

test("a controller's close stops it", async () => {
  const { clock, consumer, controller, named } = setUp(1);
  await clock.advance(50);
  void controller.close();
  await clock.advance(30_000);
  expect([consumer.status, named('stopped').length]).toEqual([{ isRunning: false, isPolling: false }, 1]);
});

test.for([
  [{ stopped: true }, "has no option 'stopped'"],
  [{ batchSize: 11 }, 'batchSize must be a whole number from 1 to 10, but is 11'],
  [{ handleMessage: undefined }, 'needs handleMessage or handleMessageBatch'],
  [{ heartbeatInterval: 30, visibilityTimeout: 30 }, 'heartbeatInterval (30) must be less than visibilityTimeout (30)'],
])('%o is refused', ([options, message]) => {
  expect(() => setUp(0, options)).toThrow(message);
});

test('a FIFO URL may end in a slash, and its group waits for a handler that has timed out', async () => {
  const [starts, signals] = [[], []];
  const handleMessage = (_, { signal }) => (
    starts.push(world.clock.now()), signals.push(signal), world.clock.sleep(5000)
  );
  const group = ['a', 'b', 'c'].map((id) => ({
    MessageId: id,
    ReceiptHandle: id,
    Attributes: { MessageGroupId: 'one' },
  }));
  const ReceiveMessage = () => world.clock.sleep(100).then(() => ({ Messages: group.splice(0) }));
  const options = { queueUrl: `${queueUrl}.fifo/`, batchSize: 3, handleMessage, handleMessageTimeout: 50 };
  const world = setUp(0, options, { ReceiveMessage });
  await world.clock.advance(4000);
  expect([starts.length, signals[0].aborted, world.named('timeout_error').length]).toEqual([1, true, 1]);
  expect(world.sent('ChangeMessageVisibilityBatch')).toEqual([]);
  await world.clock.advance(2000);
  expect(world.sent('ChangeMessageVisibilityBatch')).toMatchObject([{ Entries: { length: 2 } }]);
});

test('a message is extended though the first reading of the queue failed', async () => {
  let readings = 0;
  const GetQueueAttributes = () =>
    world.clock.now() < 1000
      ? (readings++, Promise.reject(awsError('InternalError', 500)))
      : { Attributes: { VisibilityTimeout: '30' } };
  const world = setUp(1, { handleMessage: never }, { GetQueueAttributes });
  await world.clock.advance(29_000);
  expect(readings).toBeGreaterThan(0);
  expect(world.sent('ChangeMessageVisibilityBatch').length).toSatisfy((count) => count >= 2 && count <= 6);
});

test('a handler is aborted, with a warning, when SQS can hide its message no longer', async () => {
  let signal;
  const { clock, warnings } = setUp(1, {
    visibilityTimeout: 7200,
    handleMessage: (_, task) => ((signal = task.signal), never()),
  });
  await clock.advance(11.9 * 3_600_000);
  expect(signal.aborted).toBe(false);
  await clock.advance(0.1 * 3_600_000);
  expect([signal.aborted, warnings.at(-1).message]).toEqual([true, expect.stringContaining('12 hours')]);
});

test('a delete is sent again after an expired token', async () => {
  let calls = 0;
  const DeleteMessageBatch = () => (calls++ === 0 ? Promise.reject(awsError('ExpiredToken', 403)) : {});
  const { clock, named } = setUp(1, {}, { DeleteMessageBatch });
  await clock.advance(5000);
  expect([named('message_processed').length, calls]).toEqual([1, 2]);
});

test('a FIFO receive that fails is repeated under its own attempt id', async () => {
  let calls = 0;
  const ReceiveMessage = () =>
    calls++ === 0 ? Promise.reject(awsError('InternalError', 500)) : world.clock.sleep(1000).then(() => ({}));
  const world = setUp(0, { queueUrl: `${queueUrl}.fifo` }, { ReceiveMessage });
  await world.clock.advance(10_000);
  const [first, second, third] = world
    .sent('ReceiveMessage')
    .map(({ ReceiveRequestAttemptId }) => ReceiveRequestAttemptId);
  expect([second === first, third === first]).toEqual([true, false]);
});
