import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientName } from '../../servers/kafka-clients.ts';
import { flyball, throughput } from './contenders.ts';

const [client, address = '', topic = '', records] = process.argv.slice(2);
let [seen, live, resident] = [0, 0, 0];

await throughput(
  flyball({ concurrency: 64 }),
  { client: client as ClientName, address, topic },
  Number(records),
  () => {
    if (++seen % 5000 === 0) {
      // The second collection waits for the first one's buffers to be freed.
      globalThis.gc?.();
      globalThis.gc?.();
      const { heapUsed, external, rss } = process.memoryUsage();
      live = Math.max(live, heapUsed + external);
      resident = Math.max(resident, rss);
    }
    return sleep(2);
  },
);
console.log(JSON.stringify([live, resident].map((bytes) => Math.round(bytes / 2 ** 20))));
