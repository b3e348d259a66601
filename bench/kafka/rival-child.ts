// The same as ParallelConsumer.java, with flyball.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientName } from '../../servers/kafka-clients.ts';
import { flyball, throughput } from './contenders.ts';

const [client, address = '', topic = '', records, concurrency, mostMs] = process.argv.slice(2);

async function work(): Promise<void> {
  const ms = Math.floor(Math.random() * (Number(mostMs) + 1));
  if (ms > 0) await sleep(ms);
}

const source = { client: client as ClientName, address, topic };
const perSecond = await throughput(flyball({ concurrency: Number(concurrency) }), source, Number(records), work);
console.log(JSON.stringify([perSecond, process.resourceUsage().maxRSS / 1024]));
