// consumeKafka against a real broker, beside each client's own eachMessage and Confluent's parallel-consumer.
import { Command, Option } from 'commander';
import { startKafka } from '../../servers/kafka.ts';
import { CLIENTS, type ClientName } from '../../servers/kafka-clients.ts';
import { memory } from './memory.ts';
import { residence } from './residence.ts';
import { rival } from './rival.ts';
import { overhead, speedUp } from './speed.ts';

const PARTS = { 'speed-up': speedUp, overhead, residence, memory, rival };
type Part = keyof typeof PARTS;

const { only, client } = new Command('npm run bench -- kafka')
  .addOption(new Option('--only <parts...>').choices(Object.keys(PARTS)).default(Object.keys(PARTS)))
  .addOption(new Option('--client <names...>').choices(CLIENTS).default(CLIENTS))
  .parse()
  .opts<{ only: Part[]; client: ClientName[] }>();

const broker = await startKafka();
try {
  for (const part of only) await PARTS[part](broker.address, client);
} finally {
  await broker.stop();
}
