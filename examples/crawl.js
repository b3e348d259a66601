// Crawls twelve hosts of different sizes, one of them dead, from a list that is sorted by host.
// Run it after `npm ci`: node examples/crawl.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createKeyedLimiter } from 'flyball';

// Stand-ins for the web: each host serves so many at once, and refuses the rest.
async function startHost(capacity) {
  let busy = 0;
  const server = createServer((request, response) => {
    if (busy >= capacity) return void response.writeHead(503).end();
    busy++;
    setTimeout(() => {
      busy--;
      response.end(`<h1>${request.url}</h1>`);
    }, 100);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { server, capacity, origin: `http://127.0.0.1:${server.address().port}`, fetched: 0, failed: 0 };
}

const sites = await Promise.all([1, 2, 2, 3, 4, 4, 6, 8, 8, 12, 16, 24].map(startHost));
sites[0].server.close();
const urls = sites.flatMap(({ origin, capacity }) =>
  Array.from({ length: 20 * capacity }, (_, page) => `${origin}/page/${page}`),
);

const hosts = createKeyedLimiter({
  mode: 'enforce',
  concurrency: 4,
  maxTotal: 200,
  timeoutMs: 10_000,
  retry: { attempts: 10 },
  // Short, so that the example ends soon. The default is 30 s.
  giveUpAfterMs: 3000,
});

async function download(url, task) {
  const response = await fetch(url, { signal: task.signal });
  return { status: response.status, headers: response.headers, body: await response.text() };
}

const originOf = (url) => new URL(url).origin;

for await (const { item, value } of hosts.map(urls, download, { key: originOf, settle: true })) {
  const site = sites.find(({ origin }) => origin === originOf(item));
  site[value?.status === 200 ? 'fetched' : 'failed']++;
}

for (const { server, origin, capacity, fetched, failed } of sites) {
  const { limit, outageMs } = hosts.keySnapshot(origin);
  const state = outageMs === undefined ? `serves ${capacity} at once, limit ${limit}` : 'down';
  console.log(`${origin}: ${fetched} fetched, ${failed} failed (${state})`);
  server.close();
}
console.log(`Fetched ${sites.reduce((sum, { fetched }) => sum + fetched, 0)} of ${urls.length} pages.`);
