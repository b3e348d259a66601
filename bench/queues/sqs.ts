import type { Message } from '@aws-sdk/client-sqs';
import { createSqsConsumer } from 'flyball/sqs';
import { Consumer } from 'sqs-consumer';
import { sqsClient, startSqs } from '../../servers/sqs.ts';
import { type Fill, type Handle, noOp, type Rig, range, steady, uneven } from './rig.ts';

export async function startRig(): Promise<Rig> {
  const server = await startSqs();
  let serial = 0;
  const fillWith =
    (groups?: number): Fill =>
    async (jobs) => {
      const queueUrl = await server.createQueue(`bench-${serial++}${groups ? '.fifo' : ''}`);
      await server.send(queueUrl, range(jobs).map(String), groups ? (id) => `${Number(id) % groups}` : undefined);
      const optionsOf = (handle: Handle) => ({
        queueUrl,
        sqs: sqsClient(server.endpoint),
        suppressFifoWarning: true,
        handleMessage: (message: Message) => handle().then(() => message),
      });
      return {
        async incumbent(concurrency, handle) {
          // Only consumers of one message keep a group in order. Otherwise the fewest that make up the number.
          const batchSize = groups ? 1 : (range(11).findLast((size) => concurrency % size === 0) as number);
          const options = { ...optionsOf(handle), batchSize };
          const consumers = range(concurrency / batchSize).map(() => Consumer.create(options).on('error', () => {}));
          for (const consumer of consumers) consumer.start();
          return async () => consumers.forEach((consumer) => consumer.stop({ abort: true }));
        },
        async ours(lane, handle) {
          const consumer = createSqsConsumer({ ...optionsOf(handle), ...lane });
          consumer.start();
          return () => (consumer.stop({ abort: true }), consumer.close());
        },
      };
    };
  const fill = fillWith();
  return {
    cases: {
      'no-op, 1 at once': { fill, jobs: 200, concurrency: 1, ms: noOp },
      'no-op, 10 at once': { fill, jobs: 600, concurrency: 10, ms: noOp },
      '50 ms, 10 at once': { fill, jobs: 200, concurrency: 10, ms: steady },
      'uneven, 10 at once': { fill, jobs: 150, concurrency: 10, ms: uneven },
      'FIFO, 4 groups, 50 ms, 10 at once': { fill: fillWith(4), jobs: 100, concurrency: 10, ms: steady },
      'FIFO, 50 groups, 50 ms, 10 at once': { fill: fillWith(50), jobs: 200, concurrency: 10, ms: steady },
    },
    changing: { fill, callMs: 250 },
    stop: () => server.stop(),
  };
}
