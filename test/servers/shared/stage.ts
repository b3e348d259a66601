import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { LOOPBACK, startChild } from '../../../servers/support/index.ts';

let lanes = 0;

export const monotonic = () => Number(process.hrtime.bigint() / 1000n) / 1000;

/** A downstream that works on `servers` calls at once and records what it saw, and a way to start processes that call it. */
export async function createStage(redis, { ms = 50, servers = Infinity } = {}) {
  const seen = { running: new Set(), peak: 0, starts: [], retryAfter: undefined, refusedAt: undefined };
  const line = [];
  let busy = 0;
  const serve = () => {
    for (; busy < servers && line.length > 0; busy++) {
      const answer = line.shift();
      const done = () => {
        busy--;
        answer();
        serve();
      };
      setTimeout(done, ms * (0.7 + 0.6 * Math.random()));
    }
  };
  const server = createServer((request, response) => {
    const query = new URL(request.url, 'http://downstream').searchParams;
    const call = { pid: Number(query.get('pid')), at: Number(query.get('at')) };
    seen.starts.push(call);
    if (seen.retryAfter) {
      response.writeHead(429, { 'retry-after': seen.retryAfter }).end();
      [seen.retryAfter, seen.refusedAt] = [undefined, monotonic()];
      return;
    }
    seen.peak = Math.max(seen.peak, seen.running.add(call).size);
    line.push(() => {
      seen.running.delete(call);
      response.end();
    });
    serve();
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const children = [];
  onTestFinished(async () => {
    await Promise.all(children.map((child) => child.kill()));
    server.close().closeAllConnections();
  });

  const name = `{api} ${++lanes}`;
  const url = `http://${LOOPBACK}:${server.address().port}/`;
  return {
    name,
    seen,
    runningOf: ({ pid }) => [...seen.running].filter((call) => call.pid === pid).length,
    startsOf: ({ pid }) => seen.starts.filter((call) => call.pid === pid),
    start: async (terms, { lane, program = 'member.ts', ...more } = {}) => {
      const settings = JSON.stringify({ redis, terms, url, lane: { name, ...lane }, ...more });
      const child = await startChild(process.execPath, [
        '--import=tsx',
        fileURLToPath(new URL(program, import.meta.url)),
        settings,
      ]);
      children.push(child);
      await child.waitUntil('it has made a call', () => seen.starts.some(({ pid }) => pid === child.pid));
      return child;
    },
  };
}

export const until = (read) => expect.poll(read, { timeout: 30_000, interval: 5 });

/** Waits for so many more calls. */
export async function moreCalls(seen, count) {
  const before = seen.starts.length;
  await until(() => seen.starts.length - before).toBeGreaterThanOrEqual(count);
}
