// An ordinary sqs-consumer handler that finds its own concurrency. It needs `npm install @aws-sdk/client-sqs`, and
// a local server that speaks SQS, such as ElasticMQ.
//
//   node examples/sqs.js                       with the server on 127.0.0.1:9324
//   SQS_ENDPOINT=http://127.0.0.1:4566 node examples/sqs.js
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateQueueCommand, DeleteQueueCommand, SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import { createSqsConsumer } from 'flyball/sqs';

const MESSAGES = 500;
const sqs = new SQSClient({
  endpoint: process.env.SQS_ENDPOINT ?? 'http://127.0.0.1:9324',
  region: 'us-east-1',
  credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
});

const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: `flyball-example-${randomUUID()}` }));
for (let sent = 0; sent < MESSAGES; sent += 10) {
  const Entries = Array.from({ length: 10 }, (_, id) => ({ Id: `${id}`, MessageBody: `${sent + id}` }));
  await sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries }));
}

async function handleMessage(message) {
  await sleep(100 + (Number(message.Body) % 50));
  return message;
}

// Was: Consumer.create({ queueUrl, sqs, handleMessage, batchSize: 10 })
const consumer = createSqsConsumer({ queueUrl: QueueUrl, sqs, handleMessage, batchSize: 10, mode: 'enforce' });
let processed = 0;
consumer.on('message_processed', () => processed++);
consumer.start();

while (processed < MESSAGES) {
  await sleep(500);
  const { limit, boundBy } = consumer.snapshot();
  console.log(`${processed} processed, limit ${limit}, bound by ${boundBy}`);
}

await consumer.close({ timeoutMs: 1000 });
await sqs.send(new DeleteQueueCommand({ QueueUrl }));
