// Mounts the dashboard, /metrics and /healthz under /flyball in a server of your own, and calls that server for 20 s.
// Run it after `npm ci`: node examples/telemetry.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'flyball';
import { createTelemetryHandler } from 'flyball/telemetry';

const database = createLimiter({ name: 'database', mode: 'observe', concurrency: 4 });
const query = () => sleep(50);

const telemetry = createTelemetryHandler({ basePath: '/flyball' });
const server = createServer((request, response) => {
  // Every other path is yours.
  telemetry(request, response, () => void database.run(query).then(() => response.end('Hello')));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
console.log(`The dashboard is at ${url}/flyball/`);

const end = Date.now() + 20_000;
async function visitor() {
  while (Date.now() < end) await (await fetch(url)).text();
}
await Promise.all(Array.from({ length: 20 }, visitor));

const metrics = await (await fetch(`${url}/flyball/metrics`)).text();
console.log(metrics.match(/^flyball_(limit|advised_limit|tasks_total)\b.*/gm).join('\n'));
server.close();
