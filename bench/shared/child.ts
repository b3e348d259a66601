// One process of a fleet. It makes calls between two messages from its parent, and answers with how many.
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { Mode } from '../../src/index.ts';

// These come from the build, since the TypeScript loader slows closures down.
const built = (path: string): string => new URL(`../../dist/${path}`, import.meta.url).href;
const { createLimiter }: typeof import('../../src/index.ts') = await import(built('index.js'));
const { shareThrough }: typeof import('../../src/integrations/redis/index.ts') = await import(
  built('integrations/redis/index.js')
);

export interface Job {
  readonly contender: Mode | 'bottleneck';
  readonly name: string;
  readonly cap: number;
  readonly taskMs: number;
  readonly perSecond: number | undefined;
  readonly connection: { host: string; port: number };
  /** The folder of the package. */
  readonly bottleneck: string;
}

type Run = (task: () => Promise<unknown>) => Promise<unknown>;

const { contender, name, cap, taskMs, perSecond, connection, bottleneck } = JSON.parse(process.argv[2]!) as Job;

function withFlyball(mode: Mode): Run {
  const quotas = perSecond ? [{ limit: perSecond, perMs: 1000 }] : [];
  const shared = shareThrough(new Redis(connection), { maxConcurrency: cap, quotas });
  return createLimiter({ name, mode, concurrency: cap, shared }).run;
}

function withBottleneck(): Run {
  const Bottleneck = createRequire(import.meta.url)(bottleneck) as new (options: object) => { schedule: Run };
  const quota = perSecond && {
    reservoir: perSecond,
    reservoirRefreshAmount: perSecond,
    reservoirRefreshInterval: 1000,
  };
  // Its default of 5 s between heartbeats would delay each refill.
  const store = { datastore: 'ioredis', clientOptions: connection, heartbeatInterval: 250 };
  const limiter = new Bottleneck({ id: name, maxConcurrent: cap, ...store, ...quota });
  return (task) => limiter.schedule(task);
}

const run = contender === 'bottleneck' ? withBottleneck() : withFlyball(contender);
const task = taskMs === 0 ? () => turn() : () => sleep(taskMs);
let calls = 0;

async function keepCalling(): Promise<never> {
  for (; ; calls++) await run(task);
}

await run(task);
for (let caller = 0; caller < 2 * cap; caller++) void keepCalling();
process.send!('ready');
await once(process, 'message');
const [before, from] = [calls, performance.now()];
await once(process, 'message');
process.send!((1000 * (calls - before)) / (performance.now() - from), () => process.exit());
