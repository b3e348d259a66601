import { fileURLToPath } from 'node:url';
import type { ClientName } from '../../servers/kafka-clients.ts';
import { run } from '../../servers/support/index.ts';
import { printTable } from '../support/table.ts';
import { filledTopic } from './topics.ts';

const CHILD = fileURLToPath(new URL('memory-child.ts', import.meta.url));

export async function memory(address: string, clients: readonly ClientName[]): Promise<void> {
  const rows = [];
  for (const records of [30_000, 300_000]) {
    const topic = await filledTopic(address, records, 1000);
    for (const client of clients) {
      const printed = await run(process.execPath, [
        ...process.execArgv,
        CHILD,
        client,
        address,
        topic,
        String(records),
      ]);
      rows.push([client, records, ...(JSON.parse(printed) as number[])]);
    }
  }
  console.log('A backlog of 1 kB records, read to its end in a new process.\n');
  printTable(['Client', 'Backlog', 'Peak live heap and buffers, MiB', 'Peak resident, MiB'], rows);
}
