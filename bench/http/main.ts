// CPU time for each request on loopback: the clients beside plain fetch, and shedLoad beside under-pressure.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createFetch, limitRequests } from 'flyball/http';
import { Agent, type Dispatcher, request } from 'undici';
import { median } from '../support/median.ts';
import { printTable } from '../support/table.ts';

const ROUNDS = 7;

type Get = (size: string) => Promise<unknown>;

const server = fork(new URL('server.ts', import.meta.url));
const [urls] = (await once(server, 'message')) as [Record<string, string>];

const inMicroseconds = ({ user, system }: NodeJS.CpuUsage): number => user + system;
const ownCpu = async (): Promise<number> => inMicroseconds(process.cpuUsage());
async function serverCpu(): Promise<number> {
  server.send('cpu');
  return inMicroseconds((await once(server, 'message'))[0]);
}

/** The contenders take turns, and the first is the one to compare with. */
async function compare(
  title: string,
  contenders: Record<string, Get>,
  cpu: () => Promise<number>,
  [size, calls, atOnce]: [string, number, number],
): Promise<void> {
  const costs = Object.values(contenders).map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, get] of Object.values(contenders).entries()) {
      let left = calls;
      const before = await cpu();
      const loop = async (): Promise<void> => {
        while (left-- > 0) await get(size);
      };
      await Promise.all(Array.from({ length: atOnce }, loop));
      costs[index]!.push(((await cpu()) - before) / calls);
    }
  }
  const medians = costs.map(median);
  printTable(
    [`${title}, ${size} bodies, ${atOnce} at once`, 'µs of CPU', 'ratio'],
    Object.keys(contenders).map((name, i) => [name, Math.round(medians[i]!), (medians[i]! / medians[0]!).toFixed(2)]),
  );
}

const byFetch =
  (send: (url: string) => Promise<Response>): Get =>
  async (size) =>
    (await send(`${urls.none}/${size}`)).arrayBuffer();
const byRequest =
  (dispatcher: Dispatcher, url = urls.none): Get =>
  async (size) =>
    (await request(`${url}/${size}`, { dispatcher })).body.arrayBuffer();

const fetches = {
  fetch: byFetch(fetch),
  'createFetch, fixed': byFetch(createFetch()),
  'createFetch, enforce': byFetch(createFetch({ mode: 'enforce' })),
};
const agent = new Agent();
const requests = { request: byRequest(agent), limitRequests: byRequest(agent.compose(limitRequests())) };
const guards = Object.fromEntries(Object.entries(urls).map(([name, url]) => [name, byRequest(agent, url)]));

for (const [size, calls] of [
  ['small', 1500],
  ['large', 30],
] as const) {
  await compare('Client', fetches, ownCpu, [size, calls, 16]);
  await compare('Client', requests, ownCpu, [size, calls, 16]);
}
for (const atOnce of [8, 200]) await compare('Server', guards, serverCpu, ['small', 3000, atOnce]);
server.disconnect();
await agent.close();
