// What many idle queues cost the server, and how soon a task that arrives on one of them is picked up.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConductorApi } from '../../servers/conductor-api.ts';
import { waitUntil } from '../../servers/support/index.ts';
import { type Cell, printTable } from '../support/table.ts';
import type { Plan } from './contender.ts';
import { launch, quantile } from './launch.ts';

const QUEUES = 305;
const SETTLE_MS = 15_000;
const MEASURE_MS = 20_000;
const PROBES = 20;
/** Shares no period with any client's polling. */
const PROBE_GAP_MS = 370;

async function pickupMs(api: ConductorApi, taskType: string): Promise<number> {
  const id = await api.start(taskType);
  const started = async () => (await api.workflow(id)).tasks.find(({ startTime }) => startTime > 0);
  const { startTime, scheduledTime } = await waitUntil(`${taskType} is picked up`, started, { intervalMs: 500 });
  return startTime - scheduledTime;
}

async function probe(api: ConductorApi, taskTypes: readonly string[]): Promise<string> {
  const times = await Promise.all(
    taskTypes.map((taskType, index) => sleep(index * PROBE_GAP_MS).then(() => pickupMs(api, taskType))),
  );
  return `${quantile(times, 0.5)} / ${quantile(times, 1)}`;
}

async function measure(api: ConductorApi, title: string, plan: Pick<Plan, 'library' | 'connections'>): Promise<Cell[]> {
  const prefix = `idle_${Date.now()}`;
  const taskTypes = Array.from({ length: QUEUES }, (_, index) => `${prefix}_${index}`);
  const cold = taskTypes.slice(-PROBES);
  for (const taskType of cold) await api.define(taskType);
  const taskMs = Object.fromEntries(taskTypes.map((taskType) => [taskType, 0]));
  const contender = await launch({ ...plan, serverUrl: api.url, taskMs });
  await sleep(SETTLE_MS);
  const before = await contender.read();
  await sleep(MEASURE_MS);
  const after = await contender.read();
  const longIdle = await probe(api, cold);
  // Having just had work, some of the same queues now hold a standby poll.
  const recent: number[] = [];
  for (let count = 0; count < PROBES; count++) {
    await sleep(PROBE_GAP_MS);
    recent.push(await pickupMs(api, cold.at(-1) ?? ''));
  }
  const { errors } = await contender.read();
  await contender.stop();
  return [
    title,
    Math.round((1000 * (after.requests - before.requests)) / MEASURE_MS),
    `${((100 * (after.cpuMs - before.cpuMs)) / MEASURE_MS).toFixed(0)}%`,
    `${quantile(recent, 0.5)} / ${quantile(recent, 1)}`,
    longIdle,
    errors,
  ];
}

export async function idle(api: ConductorApi): Promise<void> {
  const rows = [
    await measure(api, 'flyball, enforce', { library: 'flyball' }),
    await measure(api, 'SDK, 10 connections (default)', { library: 'sdk' }),
    await measure(api, 'SDK, a connection per queue', { library: 'sdk', connections: QUEUES }),
  ];
  console.log(`${QUEUES} idle queues. Pickup is in ms, median / worst of ${PROBES}.\n`);
  printTable(['Client', 'Requests a second', 'Client CPU', 'Pickup, lately used', 'Pickup, long idle', 'Errors'], rows);
}
