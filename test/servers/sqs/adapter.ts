import { Consumer } from 'sqs-consumer';
import { sqsClient } from '../../../servers/sqs.ts';
import { createSqsConsumer } from '../../../src/queues/sqs/index.ts';

export function startWorker({ endpoint, ...options }, handle, lane) {
  const handleMessage = (message) => handle(Number(message.Body)).then(() => message);
  const consumer = createSqsConsumer({
    sqs: sqsClient(endpoint),
    waitTimeSeconds: 2,
    handleMessage,
    ...options,
    ...lane,
  });
  consumer.start();
  return consumer;
}

export function startNative({ endpoint, queueUrl }, handle, { concurrency }) {
  const handleMessage = (message) => handle(Number(message.Body)).then(() => message);
  const options = { queueUrl, batchSize: concurrency, waitTimeSeconds: 2, suppressFifoWarning: true };
  const consumer = Consumer.create({ sqs: sqsClient(endpoint), handleMessage, ...options }).on('error', () => {});
  consumer.start();
  return { close: () => consumer.stop({ abort: true }) };
}
