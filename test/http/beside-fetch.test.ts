// Runs seeded scripts through plain `fetch` and through flyball, and expects the same to happen.
import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { Agent } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createFetch, limitRequests } from '../../src/integrations/http/index.ts';
import { FULL } from '../support/full.ts';
import { serve } from './support.ts';

setFlagsFromString('--expose-gc');
const collect: () => undefined = runInNewContext('gc');

function through(dispatcher) {
  onTestFinished(() => dispatcher.destroy());
  return (url, init) => fetch(url, { ...init, dispatcher });
}

const CLIENTS = {
  createFetch,
  limitRequests(options) {
    const limit = limitRequests(options);
    return Object.assign(through(limit.wrap(new Agent())), { limiter: limit.limiter });
  },
};

/** Sends `size` bytes, and then ends, stalls or breaks. `open` holds the responses that are not over. */
async function serveScripts() {
  const open = new Set();
  const url = await serve((request, response) => {
    const { status = 200, size, ending } = Object.fromEntries(new URL(request.url, 'http://x').searchParams);
    open.add(response.on('close', () => open.delete(response)));
    response.writeHead(Number(status)).flushHeaders();
    const body = Buffer.alloc(Number(size), 'abcdefg');
    if (ending === 'ends') response.end(body);
    else response.write(body, () => ending === 'breaks' && response.socket?.end());
  });
  return { open, urlOf: (script) => `${url}/?${new URLSearchParams(script)}` };
}

function collectOften() {
  const timer = setInterval(collect, 300);
  onTestFinished(() => clearInterval(timer));
}

const READS = {
  text: async (response) => (await response.text()).replaceAll('abcdefg', '.').length,
  clone: async (response) =>
    (await Promise.all([response.clone().text(), response.text()])).map(({ length }) => length),
  chunks: async ({ body }) => {
    let bytes = 0;
    for await (const chunk of body) bytes += chunk.length;
    return bytes;
  },
  cancel: (response) => response.body.cancel().catch(() => {}),
  never: () => {},
};

const SCRIPT = fc.record({
  status: fc.constantFrom(200, 200, 404, 403, 429, 503),
  size: fc.constantFrom(0, 10, 65_536, 200_000, 1_000_000),
  ending: fc.constantFrom('ends', 'ends', 'stalls', 'breaks'),
  read: fc.constantFrom(...Object.keys(READS)),
  lateMs: fc.constantFrom(0, 20, 1200),
  abort: fc.constantFrom('never', 'before', 'after the headers', 'while reading'),
});

async function play(send, url, { ending, read, lateMs, abort }) {
  const stop = new AbortController();
  const seen = [];
  if (abort === 'before') stop.abort();
  try {
    const response = await send(url, { signal: stop.signal });
    seen.push(response.status, response.ok, response.url, response.type, response.bodyUsed);
    // A broken body races with the abort.
    if (abort === 'after the headers' && ending !== 'breaks') stop.abort();
    if (lateMs > 0) await sleep(lateMs);
    if (ending === 'stalls') setTimeout(() => stop.abort(), abort === 'while reading' ? 0 : 400);
    seen.push(await READS[read](response));
  } catch (error) {
    seen.push(error.name);
  }
  return seen;
}

describe.each(Object.keys(CLIENTS))('%s', (kind) => {
  test.each(FULL ? [1, 2, 3, 4, 5] : [1])('does what fetch does (seed %d)', async (seed) => {
    const { urlOf } = await serveScripts();
    // Node's own clone of an aborted body throws where nothing can catch it.
    const isSound = ({ read, ending, abort }) => read !== 'clone' || (ending === 'ends' && abort === 'never');
    const scripts = fc.sample(SCRIPT.filter(isSound), { seed, numRuns: 80 });
    const limited = CLIENTS[kind]({ concurrency: 20 });
    const playAll = (send) =>
      Promise.all(
        scripts.map(async (script) => [
          script,
          await Promise.race([play(send, urlOf(script), script), sleep(10_000, 'hangs', { ref: false })]),
        ]),
      );
    collectOften();
    const [expected, actual] = await Promise.all([playAll(through(new Agent())), playAll(limited)]);
    expect(actual).toEqual(expected);
    await limited.limiter.idle();
  });

  test.each([
    ['a signal', {}, () => AbortSignal.timeout(1500)],
    ['timeoutMs', { timeoutMs: 1000 }, () => undefined],
  ])('%s ends a refusal whose body stalls', async (_, options, signal) => {
    const { urlOf } = await serveScripts();
    collectOften();
    const response = await CLIENTS[kind](options)(urlOf({ status: 503, size: 5, ending: 'stalls' }), {
      signal: signal(),
    });
    const error = await response.text().catch((thrown) => thrown.cause ?? thrown);
    expect([response.status, error.name]).toEqual([503, 'TimeoutError']);
  });

  test('bodies that nobody reads free their connections, and soon stop holding others up', async () => {
    const { urlOf, open } = await serveScripts();
    const { signal } = new AbortController();
    const send = CLIENTS[kind]({ concurrency: 10 });
    const statusOf = async () => (await send(urlOf({ size: 1e6, ending: 'stalls' }), { signal })).status;
    // At a second for each ten, this would outlast the test.
    for (let call = 0; call < 100; call++) await statusOf();
    await expect.poll(() => collect() ?? open.size, { timeout: 20_000 }).toBe(0);
  }, 9000);

  test('downloads that are read a little late keep to the limit', async () => {
    let [running, most] = [0, 0];
    const url = await serve((_request, response) => {
      most = Math.max(most, ++running);
      response.write(Buffer.alloc(150_000));
      setTimeout(() => response.end(Buffer.alloc(50_000), () => running--), 40);
    });
    const send = CLIENTS[kind]({ concurrency: 2 });
    const download = async () => (await sleep(20, await send(url))).arrayBuffer();
    await Promise.all(Array.from({ length: 12 }, download));
    expect(most).toBe(2);
  });
});

test('a long-lived signal keeps nothing of the calls that are over', async () => {
  const { urlOf } = await serveScripts();
  const { signal } = new AbortController();
  const symbols = Object.getOwnPropertySymbols(signal);
  const send = createFetch();
  for (const read of Object.values(READS)) await send(urlOf({ size: 10, ending: 'ends' }), { signal }).then(read);
  await expect.poll(() => collect() ?? getEventListeners(signal, 'abort'), { timeout: 20_000 }).toEqual([]);
  // AbortSignal.any would have added its list of dependants.
  expect(Object.getOwnPropertySymbols(signal)).toEqual(symbols);
});
