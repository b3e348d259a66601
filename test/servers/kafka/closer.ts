// A consumer for faults.test.ts.
import { setTimeout as sleep } from 'node:timers/promises';
import { clientOptions } from '../../../servers/kafka-clients.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';
import { closeOnSignal } from '../closing.ts';

const { client, address, topic, groupId, exits } = JSON.parse(process.argv[2]);
const consumer = consumeKafka({
  ...(await clientOptions(client, address)),
  groupId,
  topics: [topic],
  concurrency: 1,
  commitIntervalMs: 100,
  handler: ({ offset }) => (offset === 5 ? console.log('ready') : sleep(20)),
});
closeOnSignal(async () => {
  const startedAt = performance.now();
  await consumer.close({ timeoutMs: 100 });
  if (exits) setTimeout(() => process.exit(0), 1000);
  return performance.now() - startedAt;
});
