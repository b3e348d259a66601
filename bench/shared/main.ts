// Calls a second through a limit that two processes share on a real Redis, beside Bottleneck's Redis mode.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { startRedis } from '../../servers/redis.ts';
import { npmPackage } from '../../servers/support/index.ts';
import { type Cell, printTable } from '../support/table.ts';
import type { Job } from './child.ts';

const PROCESSES = 2;
const WARM_UP_MS = 1000;
const RUN_MS = 4000;

const CASES: Record<string, Pick<Job, 'cap' | 'taskMs' | 'perSecond'>> = {
  'Empty calls, 100 at once': { cap: 100, taskMs: 0, perSecond: undefined },
  'The same, under a quota that is never reached': { cap: 100, taskMs: 0, perSecond: 10_000_000 },
  'Calls of 20 ms, 20 at once': { cap: 20, taskMs: 20, perSecond: undefined },
  'The same, 200 a second': { cap: 20, taskMs: 20, perSecond: 200 },
};

const bottleneck = await npmPackage('bottleneck', '2.19.5', ['ioredis@5.0.6']);
const server = await startRedis();
const admin = new Redis(server.connection);

/** The scripts that clients ran, and all commands, those inside scripts included. */
async function countCommands(): Promise<number[]> {
  const stats = [...(await admin.info('commandstats')).matchAll(/^cmdstat_(\S+):calls=(\d+)/gm)];
  const sum = (pattern: RegExp): number =>
    stats.reduce((all, [, name, calls]) => all + (pattern.test(name!) ? Number(calls) : 0), 0);
  return [sum(/^eval/), sum(/./)];
}

async function measure(job: Job): Promise<number[]> {
  const children = Array.from({ length: PROCESSES }, () =>
    fork(new URL('child.ts', import.meta.url), [JSON.stringify(job)]),
  );
  const hear = (): Promise<unknown[][]> => Promise.all(children.map((child) => once(child, 'message')));
  await hear();
  await sleep(WARM_UP_MS);
  await admin.config('RESETSTAT');
  for (const child of children) child.send('start');
  await sleep(RUN_MS);
  const commands = await countCommands();
  for (const child of children) child.send('stop');
  const calls = (await hear()).reduce((sum, [rate]) => sum + Number(rate), 0);
  return [calls, ...commands.map((count) => (1000 * count) / RUN_MS)].map((rate) => Math.round(rate / PROCESSES));
}

const rows: Cell[][] = [];
for (const [title, settings] of Object.entries(CASES)) {
  for (const contender of ['fixed', 'enforce', 'bottleneck'] as const) {
    const job = { ...settings, contender, name: `lane-${rows.length}`, connection: server.connection, bottleneck };
    rows.push([title, contender === 'bottleneck' ? 'Bottleneck' : `flyball, ${contender}`, ...(await measure(job))]);
  }
}
console.log(`Each figure is a second's worth, for each of ${PROCESSES} processes.\n`);
printTable(['Case', 'Limiter', 'Calls', 'Scripts sent', 'Commands run'], rows);
admin.disconnect();
await server.stop();
