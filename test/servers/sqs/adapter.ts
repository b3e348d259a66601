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
