// A Fastify server under steady overload on loopback: shedLoad beside @fastify/under-pressure and no guard.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Client } from 'undici';
import { type Cell, printTable } from '../support/table.ts';

const CAPACITY = 100;
const LOADS = [2, 10];
const GUARDS = ['none', 'under-pressure, delay', 'under-pressure, utilization', 'flyball'];
/** A client gives up after this long, and closes its connection. */
const DEADLINE_MS = 1000;
const WARM_MS = 2000;

const { values } = parseArgs({
  options: {
    workload: { type: 'string', multiple: true, default: ['cpu', 'io-then-cpu', 'pool'] },
    guard: { type: 'string', multiple: true, default: GUARDS },
    load: { type: 'string', multiple: true, default: LOADS.map(String) },
    seconds: { type: 'string', default: '4' },
  },
});
const measuredMs = 1000 * Number(values.seconds);

/** Connections that are kept open, as a proxy's are. A request that finds none free opens another. */
async function connect(url: string, count: number): Promise<{ get(): Promise<number>; close(): Promise<unknown> }> {
  const all: Client[] = [];
  const open = (): Client => all[all.push(new Client(url)) - 1]!;
  const free = Array.from({ length: count }, open);
  await Promise.all(free.map(async (client) => (await client.request({ path: '/open', method: 'GET' })).body.text()));
  return {
    async get() {
      const client = free.shift() ?? open();
      const timer = setTimeout(() => void client.destroy(), DEADLINE_MS);
      try {
        const { statusCode, body } = await client.request({ path: '/', method: 'GET' });
        await body.text();
        free.push(client);
        return statusCode;
      } catch {
        return 0;
      } finally {
        clearTimeout(timer);
      }
    },
    close: () => Promise.all(all.map((client) => client.destroy())),
  };
}

async function measure(workload: string, guard: string, perSecond: number): Promise<Cell[]> {
  const server = fork(new URL('server.ts', import.meta.url), [workload, guard]);
  const [url] = await once(server, 'message');
  const connections = await connect(url, Math.ceil(perSecond / 2));
  const served: number[] = [];
  const requests: Promise<void>[] = [];
  let [measured, timedOut] = [0, 0];
  const startedAt = performance.now();

  async function send(): Promise<void> {
    const sentAt = performance.now();
    const status = await connections.get();
    if (sentAt - startedAt < WARM_MS) return;
    measured++;
    if (status === 200) served.push(performance.now() - sentAt);
    else if (status === 0) timedOut++;
  }

  // Requests go out on time, whatever became of the earlier ones.
  for (let ms = 0; ms < WARM_MS + measuredMs; ms = await sleep(2).then(() => performance.now() - startedAt)) {
    while (requests.length < (ms * perSecond) / 1000) requests.push(send());
  }
  await Promise.all(requests);
  await connections.close();
  server.kill('SIGKILL');
  served.sort((a, b) => a - b);
  const at = (share: number): Cell => (served.length > 0 ? Math.round(served[Math.floor(share * served.length)]!) : '');
  const unanswered = `${((100 * timedOut) / measured).toFixed(1)}%`;
  return [guard, Math.round((1000 * served.length) / measuredMs), at(0.5), at(0.99), unanswered];
}

for (const workload of values.workload) {
  for (const load of values.load) {
    const rows: Cell[][] = [];
    for (const guard of values.guard) rows.push(await measure(workload, guard, Number(load) * CAPACITY));
    printTable([`${workload}, ${load} times capacity`, 'served a second', 'median ms', 'p99 ms', 'timed out'], rows);
  }
}
