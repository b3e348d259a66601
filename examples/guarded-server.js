// Sends a guarded server three times what it can serve. Paying customers get through, and the rest are told quickly.
// Run it after `npm ci`: node examples/guarded-server.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { shedLoad } from 'flyball/http';

// A stand-in for your database: it takes 100 ms a query and runs ten at once, so 100 a second.
const freeAt = Array(10).fill(0);
function query() {
  const first = freeAt.indexOf(Math.min(...freeAt));
  freeAt[first] = Math.max(freeAt[first], performance.now()) + 100;
  return sleep(freeAt[first] - performance.now());
}

const guard = shedLoad({
  mode: 'enforce',
  maxWaitMs: 200,
  // A real server would look this up, and not take the client's word for it.
  priority: (request) => (request.headers['x-plan'] === 'paying' ? 1 : 0),
  skip: (request) => request.url === '/health',
});

// With Express: app.use(guard). With Fastify: app.addHook('onRequest', guard).
const server = createServer((request, response) => {
  guard(request, response, () => query().then(() => response.end('ok')));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

const plans = { paying: { sent: 0, times: [] }, free: { sent: 0, times: [] } };

async function visit(plan) {
  const sentAt = performance.now();
  plans[plan].sent++;
  const response = await fetch(`http://127.0.0.1:${server.address().port}`, { headers: { 'x-plan': plan } });
  await response.text();
  if (response.ok) plans[plan].times.push(performance.now() - sentAt);
}

const visits = [];
for (const startedAt = performance.now(); visits.length < 1200; await sleep(10)) {
  const due = Math.min(1200, 0.3 * (performance.now() - startedAt));
  while (visits.length < due) visits.push(visit(visits.length % 10 === 0 ? 'paying' : 'free'));
}
await Promise.all(visits);

for (const [plan, { sent, times }] of Object.entries(plans)) {
  const medianMs = Math.round(times.toSorted((a, b) => a - b)[times.length >> 1]);
  console.log(`${plan}: served ${times.length} of ${sent}, in a median of ${medianMs} ms`);
}
const { limit, shed } = guard.limiter.snapshot();
console.log(`The limit is ${limit}, and ${shed.waitTooLong} requests got a 503.`);
server.close();
