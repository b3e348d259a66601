import { setTimeout as sleep } from 'node:timers/promises';
import { ChangeMessageVisibilityCommand, DeleteMessageCommand } from '@aws-sdk/client-sqs';
import { Consumer } from 'sqs-consumer';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { startSqs } from '../../../servers/sqs.ts';
import { npmPackage, runSuiteWith } from '../../../servers/support/index.ts';
import { createController } from '../../../src/index.ts';
import { createSqsConsumer } from '../../../src/queues/sqs/index.ts';
import { range } from '../../conformance/suite.ts';
import { FULL } from '../../support/full.ts';
import { runExample } from '../support.ts';

let server;
let serial = 0;
beforeAll(async () => {
  server = await startSqs();
});
afterAll(() => server?.stop());

async function queueOf(count, { groups, ...attributes } = {}) {
  const queueUrl = await server.createQueue(`queue-${serial++}${groups ? '.fifo' : ''}`, attributes);
  await server.send(queueUrl, range(count).map(String), groups && ((id) => `${Math.floor((id * groups) / count)}`));
  return queueUrl;
}

function consume({ onTestFinished }, options) {
  const controller = createController();
  controller.on('warning', () => {});
  const consumer = createSqsConsumer({ sqs: server.sqs, controller, ...options });
  onTestFinished(() => consumer.close({ timeoutMs: 0 }));
  consumer.start();
  return consumer;
}

describe.concurrent('the consumer', () => {
  const handlers = {
    acknowledges: { handleMessage: async (message) => message },
    'returns nothing': { handleMessage: async () => {} },
    'is always acknowledged': { handleMessage: async () => {}, alwaysAcknowledge: true },
    'deletes by itself': { handleMessage: async (message) => message, shouldDeleteMessages: false },
    throws: { handleMessage: () => Promise.reject(new Error('no')) },
    'times out': { handleMessage: () => new Promise(() => {}), handleMessageTimeout: 20 },
    'takes batches': { handleMessageBatch: async (messages) => messages, batchSize: 5 },
    'throws on a batch': { handleMessageBatch: () => Promise.reject(new Error('no')), batchSize: 5 },
  };
  const EVENTS = ['started', 'message_received', 'message_processed', 'processing_error', 'timeout_error', 'error'];

  test.for(Object.keys(handlers))("emits sqs-consumer's events for a handler that %s", async (name, { expect }) => {
    async function story(create) {
      const queueUrl = await queueOf(1);
      const consumer = create({ queueUrl, sqs: server.sqs, waitTimeSeconds: 1, ...handlers[name] });
      const events = [];
      const describeArgument = (value) =>
        value instanceof Error
          ? [value.name, value.message, value.messageIds.length]
          : Array.isArray(value)
            ? value.map(describeArgument)
            : (value.Body ?? value.queueUrl === queueUrl);
      for (const event of [...EVENTS, 'response_processed', 'stopped']) {
        consumer.on(event, (...args) => events.push([event, ...args.map(describeArgument)]));
      }
      consumer.start();
      await expect.poll(() => events.at(-1)[0]).toBe('response_processed');
      await new Promise((resolve) => consumer.once('empty', resolve));
      consumer.stop();
      return { events, left: await server.count(queueUrl) };
    }
    const [ours, theirs] = await Promise.all([story(createSqsConsumer), story((options) => Consumer.create(options))]);
    expect(ours).toEqual(theirs);
  });

  test('keeps slots full beside a message that is slow', async (context) => {
    const queueUrl = await queueOf(40);
    let isFirst = true;
    const handleMessage = async (message) => (isFirst ? ((isFirst = false), new Promise(() => {})) : message);
    consume(context, { queueUrl, handleMessage, batchSize: 4 });
    await context.expect.poll(() => server.count(queueUrl)).toBe(1);
  });

  test.for([1, 10])('keeps FIFO groups in order across a failure, at batchSize %i', async (batchSize, context) => {
    const queueUrl = await queueOf(60, { groups: 4 });
    const [done, running] = [[], new Set()];
    let [most, overlaps, hasFailed] = [0, 0, false];
    const allRun = context.expect
      .poll(() => most)
      .toBe(4)
      .then(() => {});
    async function handleMessage(message) {
      const group = message.Attributes.MessageGroupId;
      if (running.has(group)) overlaps++;
      most = Math.max(most, running.add(group).size);
      await allRun;
      await sleep(50);
      running.delete(group);
      if (message.Body === '17' && !hasFailed) throw ((hasFailed = true), new Error('Once.'));
      done.push(Number(message.Body));
      return message;
    }
    consume(context, { queueUrl, handleMessage, batchSize, concurrency: 8, terminateVisibilityTimeout: true });
    await context.expect.poll(() => server.count(queueUrl), { interval: 300 }).toBe(0);
    const byGroup = done.toSorted((a, b) => Math.floor(a / 15) - Math.floor(b / 15));
    context.expect([byGroup, overlaps, most]).toEqual([range(60), 0, 4]);
  });

  test('sends no message to the dead letters with the poison one before it in its group', async (context) => {
    const dead = await server.createQueue('dead.fifo');
    const deadLetterTargetArn = 'arn:aws:sqs:elasticmq:000000000000:dead.fifo';
    const RedrivePolicy = JSON.stringify({ deadLetterTargetArn, maxReceiveCount: 3 });
    const queueUrl = await queueOf(10, { groups: 1, RedrivePolicy });
    const handleMessage = async (message) => (message.Body === '2' ? Promise.reject(new Error('no')) : message);
    consume(context, { queueUrl, handleMessage, batchSize: 10, terminateVisibilityTimeout: true });
    await context.expect.poll(() => server.count(queueUrl), { interval: 300 }).toBe(0);
    await context.expect.poll(() => server.count(dead)).toBe(1);
  });

  test.for(['sqs-consumer', 'flyball'])("%s leaves a handler's own back-off alone", async (which, context) => {
    const queueUrl = await queueOf(1, { VisibilityTimeout: '2' });
    let runs = 0;
    async function handleMessage({ ReceiptHandle }) {
      runs++;
      await server.sqs.send(
        new ChangeMessageVisibilityCommand({ QueueUrl: queueUrl, ReceiptHandle, VisibilityTimeout: 600 }),
      );
      await sleep(1500);
    }
    const options = { queueUrl, handleMessage, waitTimeSeconds: 1 };
    if (which === 'flyball') consume(context, options);
    else {
      const consumer = Consumer.create({ sqs: server.sqs, ...options });
      context.onTestFinished(() => consumer.stop({ abort: true }));
      consumer.start();
    }
    await sleep(7000);
    context.expect(runs).toBe(1);
  });

  test('keeps the rest of a batch whose handler deletes as it goes', async (context) => {
    const queueUrl = await queueOf(6, { VisibilityTimeout: '3' });
    const seen = [];
    async function handleMessageBatch(messages) {
      for (const { Body, ReceiptHandle } of messages) {
        seen.push(Body);
        await sleep(1000);
        await server.sqs.send(new DeleteMessageCommand({ QueueUrl: queueUrl, ReceiptHandle }));
      }
    }
    consume(context, { queueUrl, handleMessageBatch, batchSize: 10, concurrency: 2, waitTimeSeconds: 1 });
    await context.expect.poll(() => server.count(queueUrl)).toBe(0);
    context.expect(seen.toSorted((a, b) => a - b)).toEqual(range(6).map(String));
  });

  test('stop with abort ends the long poll, and still deletes what a running handler finishes', async (context) => {
    const queueUrl = await queueOf(1);
    const handleMessage = async (message) => {
      await sleep(1500);
      consumer.stop({ abort: true });
      return message;
    };
    const consumer = consume(context, { queueUrl, handleMessage, concurrency: 2, pollingCompleteWaitTimeMs: 15_000 });
    await new Promise((resolve) => consumer.once('stopped', resolve));
    context.expect([consumer.status.isPolling, await server.count(queueUrl)]).toEqual([false, 0]);
  });
});

test('runs the example', async ({ expect }) => {
  const env = { SQS_ENDPOINT: server.endpoint, AWS_EC2_METADATA_DISABLED: 'true' };
  expect(await runExample('sqs.js', env)).toContain('500 processed');
});

// sqs-consumer itself needs a later one, so the comparisons with it are left out.
test.runIf(FULL)('works with the oldest SDK that is admitted', async ({ expect }) => {
  const name = '@aws-sdk/client-sqs';
  const output = await runSuiteWith(name, await npmPackage(name, '3.600.0'), [
    'sqs',
    '-f',
    'consumer.test',
    '-t',
    '^the consumer (?!emits|sqs-consumer)',
  ]);
  expect(output).toMatch(/Tests.*\d+ passed/);
});
