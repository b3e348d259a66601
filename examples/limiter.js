// Downloads 3,000 pages as fast as the server can give them, without being told how many it can take at once.
// Run it after `npm ci`: node examples/limiter.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, defaultController } from 'flyball';

// A stand-in for your downstream: 40 pages at a time, 100 ms each. The headers come at once, and the body later.
const seats = createLimiter({ name: 'server', mode: 'fixed', concurrency: 40 });
const server = createServer((request, response) => {
  response.flushHeaders();
  void seats.run(() => sleep(100)).then(() => response.end(`This is ${request.url}`));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const urls = Array.from({ length: 3000 }, (_, i) => `http://127.0.0.1:${server.address().port}/pages/${i}`);

async function download(url, task) {
  const response = await fetch(url, { signal: task.signal });
  // Read the body inside the slot. `fetch` resolves on the headers, when the server's work has barely begun.
  const text = await response.text();
  // The status and headers tell flyball of overload (503) and of quotas (429, Retry-After).
  return { status: response.status, headers: response.headers, text };
}

const limiter = createLimiter({ name: 'pages', mode: 'enforce', timeoutMs: 10_000, retry: true });
defaultController().on('decision', ({ lane, from, to, reason }) => {
  if (lane === 'pages' && from !== to) console.log(`limit ${from} -> ${to}: ${reason}`);
});

const startedAt = performance.now();
let saved = 0;
for await (const page of limiter.map(urls, download)) {
  if (page.status === 200) saved++;
}
const seconds = (performance.now() - startedAt) / 1000;
console.log(
  `Got ${saved} of ${urls.length} pages in ${seconds.toFixed(1)} s, ending at a limit of ${limiter.snapshot().limit}.`,
);

await limiter.close();
server.close();
