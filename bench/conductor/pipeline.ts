// Workflows of three tasks in sequence, started at a steady rate. All clients run at once, on task types of their own.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'flyball';
import type { ConductorApi } from '../../servers/conductor-api.ts';
import { type Cell, printTable } from '../support/table.ts';
import type { Plan, Reading } from './contender.ts';
import { type Contender, launch, quantile } from './launch.ts';

const STEPS_MS = [2000, 5000, 16_000];
const PER_SECOND = 8;
/** A common guess, and a quarter more than the slowest step needs at this rate. */
const SDK_CONCURRENCIES = [10, 160];
const WARM_UP_WORKFLOWS = 200;

interface Entrant {
  readonly title: string;
  readonly workflow: string;
  readonly contender: Contender;
  readonly ids: Promise<string>[];
  readonly readings: Reading[];
}

async function enter(api: ConductorApi, title: string, library: Plan['library'], concurrency = 0): Promise<Entrant> {
  const workflow = `${library}_${concurrency}_${Date.now()}`;
  const taskMs = Object.fromEntries(STEPS_MS.map((ms) => [`${workflow}_${ms}`, ms]));
  await api.define(workflow, Object.keys(taskMs));
  const contender = await launch({ library, serverUrl: api.url, taskMs, concurrency });
  return { title, workflow, contender, ids: [], readings: [] };
}

/** So that neither client is timed against a server that is still loading classes. */
async function warmUp(api: ConductorApi): Promise<void> {
  await api.define('warm_up');
  for (let count = 0; count < WARM_UP_WORKFLOWS; count++) {
    await api.start('warm_up');
    const tasks = await api.call<object[]>('GET', '/tasks/poll/batch/warm_up');
    for (const task of tasks) await api.call('POST', '/tasks', { ...task, status: 'COMPLETED' });
  }
}

const megabytes = (reading: Reading | undefined): string => ((reading?.heapBytes ?? Number.NaN) / 2 ** 20).toFixed(1);

async function takeReadings(entrants: readonly Entrant[], minute: number): Promise<void> {
  const lines = entrants.map(async ({ title, contender, readings }) => {
    const reading = await contender.read();
    readings.push(reading);
    return `${title}: ${reading.tasks} tasks, ${reading.polls} polls, ${megabytes(reading)} MB, ${reading.limits}`;
  });
  console.error(`minute ${minute}  ${(await Promise.all(lines)).join('  |  ')}`);
}

/** Completion is judged by the server's own record of each workflow. */
async function score(api: ConductorApi, { title, ids, readings }: Entrant, cutOff: number): Promise<Cell[]> {
  const times: number[] = [];
  for await (const record of createLimiter({ concurrency: 4 }).map(await Promise.all(ids), (id) =>
    api.workflow(id, false),
  )) {
    if (record.status === 'COMPLETED' && record.endTime <= cutOff) times.push(record.endTime - record.createTime);
  }
  const { polls, tasks, errors } = readings.at(-1) as Reading;
  const thirds = [1, 2, 3].map((third) => megabytes(readings[Math.ceil((readings.length * third) / 3) - 1]));
  return [
    title,
    times.length,
    `${((100 * times.length) / ids.length).toFixed(2)}%`,
    `${(quantile(times, 0.5) / 1000).toFixed(1)} s`,
    `${(quantile(times, 1) / 1000).toFixed(1)} s`,
    (polls / tasks).toFixed(2),
    errors,
    thirds.join(', '),
  ];
}

export async function pipeline(api: ConductorApi, minutes: number): Promise<void> {
  await warmUp(api);
  const entrants = await Promise.all([
    enter(api, 'flyball, enforce', 'flyball'),
    ...SDK_CONCURRENCIES.map((number) => enter(api, `SDK, ${number} per worker`, 'sdk', number)),
  ]);
  const total = minutes * 60 * PER_SECOND;
  const start = Date.now();
  const dueAt = (count: number): number => start + (count * 1000) / PER_SECOND;
  const reading: Promise<void>[] = [];
  for (let count = 1; count <= total; count++) {
    for (const { workflow, ids } of entrants) ids.push(api.start(workflow));
    await sleep(dueAt(count) - Date.now());
    if (count % (60 * PER_SECOND) === 0) reading.push(takeReadings(entrants, count / 60 / PER_SECOND));
  }
  await Promise.all(reading);
  await Promise.all(entrants.map(({ contender }) => contender.stop()));

  const possible = 1 - STEPS_MS.reduce((sum, ms) => sum + ms) / (minutes * 60_000);
  console.log(`${total} workflows in ${minutes} minutes; at most ${(100 * possible).toFixed(2)}% can finish.\n`);
  const rows: Cell[][] = [];
  for (const entrant of entrants) rows.push(await score(api, entrant, dueAt(total)));
  const header = ['Client', 'Complete', 'Share', 'Median', 'Slowest', 'Polls per task', 'Errors', 'Live MB by thirds'];
  printTable(header, rows);
}
