import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientName } from '../../servers/kafka-clients.ts';
import { printTable } from '../support/table.ts';
import { type Contender, eachMessage, flyball, type Handler, type Source, throughput } from './contenders.ts';
import { filledTopic } from './topics.ts';

const ROUNDS = 3;
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] as number;

/** The median rate of each contender, which take turns so that a busy machine slows them alike. */
async function race(contenders: Contender[], source: Source, records: number, work: Handler): Promise<number[]> {
  const rates = contenders.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, contender] of contenders.entries())
      rates[index]?.push(await throughput(contender, source, records, work));
  }
  return rates.map(median);
}

const ADAPTERS = [flyball({ concurrency: 16 }), flyball({ mode: 'enforce' })];
const HEADER = ['Client', 'eachMessage, records/s', 'fixed 16', 'ratio', 'enforce', 'ratio'];
/** One slot for each key, which is the best number for a handler that only waits. */
const TUNED = flyball({ concurrency: 1000 });

const row = (client: string, bare: number, rates: number[]): (string | number)[] => [
  client,
  Math.round(bare),
  ...rates.flatMap((rate) => [Math.round(rate), `${(rate / bare).toFixed(rate > 5 * bare ? 1 : 2)}×`]),
];

export async function speedUp(address: string, clients: readonly ClientName[]): Promise<void> {
  const records = 10_000;
  const topic = await filledTopic(address, records, 100);
  async function work(): Promise<void> {
    const ms = Math.floor(Math.random() * 6);
    if (ms > 0) await sleep(ms);
  }
  const rows = [];
  for (const client of clients) {
    const source = { client, address, topic };
    rows.push(
      row(
        client,
        await throughput(eachMessage, source, records, work),
        await race([...ADAPTERS, TUNED], source, records, work),
      ),
    );
  }
  console.log('10,000 records of 1,000 keys in one partition; the handler waits 0 to 5 ms.\n');
  printTable([...HEADER, 'fixed 1,000', 'ratio'], rows);
}

export async function overhead(address: string, clients: readonly ClientName[]): Promise<void> {
  const records = 200_000;
  const topic = await filledTopic(address, records, 100);
  const rows = [];
  for (const client of clients) {
    const [bare = 0, ...rates] = await race(
      [eachMessage, ...ADAPTERS],
      { client, address, topic },
      records,
      async () => {},
    );
    rows.push(row(client, bare, rates));
  }
  console.log('200,000 records; the handler does nothing.\n');
  printTable(HEADER, rows);
}
