// One member of the group in chaos.test.ts. It appends the value of each record that it finishes to a shared file.
import { openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clientOptions } from '../../../servers/kafka-clients.ts';
import { consumeKafka } from '../../../src/queues/kafka/index.ts';

const [client, address, topic, journalPath] = process.argv.slice(2);
const journal = openSync(journalPath, 'a');

const consumer = consumeKafka({
  ...(await clientOptions(client, address, { sessionMs: 6000 })),
  groupId: topic,
  topics: [topic],
  concurrency: 32,
  commitIntervalMs: 250,
  retry: { baseMs: 10 },
  async handler({ value }, { signal }) {
    await sleep(Math.random() * 10);
    signal.throwIfAborted();
    if (Math.random() < 0.005) throw new Error('A planned failure.');
    writeSync(journal, `${String(value)} ${process.pid}\n`);
  },
});
process.once('SIGTERM', () => void consumer.close());
await consumer.closed;
