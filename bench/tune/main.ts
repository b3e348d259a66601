// Runs `flyball tune`, with its defaults, against ten local HTTP services whose capacity is known.
// The services mostly sleep, so five runs go at once.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { createLimiter } from 'flyball';
import { seats } from './service.ts';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const SPREADS = { even: () => 0.7 + 0.6 * Math.random(), exponential: () => -Math.log(1 - Math.random()) };
const SERVICES: [capacity: number, meanMs: number, spread: keyof typeof SPREADS][] = [
  [2, 20, 'even'],
  [5, 40, 'exponential'],
  [8, 100, 'even'],
  [10, 50, 'even'],
  [13, 200, 'even'],
  [16, 60, 'exponential'],
  [20, 100, 'even'],
  [25, 100, 'exponential'],
  [32, 150, 'even'],
  [45, 150, 'even'],
];

async function trial([capacity, meanMs, spread]: (typeof SERVICES)[number]) {
  const serve = seats(capacity, () => sleep(meanMs * SPREADS[spread]()));
  const server = createServer((_, response) => void serve().then(() => response.end('ok')));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const startedAt = performance.now();
  const { stdout } = await promisify(execFile)(process.execPath, [CLI, 'tune', url, '--json']);
  server.close();
  const { concurrency: found, interval } = JSON.parse(stdout);
  const seconds = Math.round((performance.now() - startedAt) / 100) / 10;
  return { capacity, meanMs, spread, found, interval, seconds, within: Math.abs(found / capacity - 1) <= 0.2001 };
}

const { run } = createLimiter({ concurrency: 5 });
const rows = await Promise.all(SERVICES.map((service) => run(() => trial(service))));
console.table(rows);
console.log(`Within 20%: ${rows.filter(({ within }) => within).length} of ${rows.length}. The target is 9.`);
