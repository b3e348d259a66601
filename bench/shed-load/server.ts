// A Fastify server with one workload and one guard. It sends its parent its URL.
import { setTimeout as sleep } from 'node:timers/promises';
import { shedLoad } from 'flyball/http';
import pLimit from 'p-limit';
import { load } from '../../servers/http-packages.ts';

const { default: fastify } = await load('fastify');
const { default: underPressure } = await load('@fastify/under-pressure');
const [workload = '', guard = ''] = process.argv.slice(2);

function compute(ms: number): string {
  for (const until = performance.now() + ms; performance.now() < until; );
  return 'done';
}

const pool = pLimit(10);

/** Each can serve about 100 requests a second. */
const WORKLOADS: Record<string, () => unknown> = {
  cpu: () => compute(10),
  'io-then-cpu': () => sleep(20).then(() => compute(10)),
  pool: () => pool(() => sleep(100, 'done')),
};

/** It cannot see a pool by itself, so it is also given a check of the pool's queue. */
const pressure = (thresholds: object): object => ({
  ...thresholds,
  healthCheck: async () => pool.pendingCount < 20,
  healthCheckInterval: 20,
});

const app = fastify();
const GUARDS: Record<string, () => unknown> = {
  none: () => {},
  'under-pressure, delay': () => app.register(underPressure, pressure({ maxEventLoopDelay: 50, sampleInterval: 50 })),
  'under-pressure, utilization': () =>
    app.register(
      underPressure,
      pressure({ maxEventLoopDelay: 200, maxEventLoopUtilization: 0.98, sampleInterval: 20 }),
    ),
  flyball: () =>
    app.addHook('onRequest', shedLoad({ mode: 'enforce', maxWaitMs: 50, skip: ({ url }) => url === '/open' })),
};

await GUARDS[guard]!();
app.get('/', async () => WORKLOADS[workload]!());
// Only for opening connections before the load begins.
app.get('/open', async () => 'open');
process.send?.(await app.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }));
process.on('disconnect', () => process.exit());
